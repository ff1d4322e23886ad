"""`Predictor`, and exports that are opened as one, so that they answer as a model does."""

import os
import threading
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from fusionzoo.calibration import Calibration
from fusionzoo.errors import PresetError, failing_as, require
from fusionzoo.files import PathLike
from fusionzoo.inference.answers import Answers
from fusionzoo.inference.description import Description, export_format
from fusionzoo.pipeline.views import Batch
from fusionzoo.spec import Spec

NO_STATE = "this export carries no state. Export the model as a SavedModel for that."

type Stepped = tuple[Batch, np.ndarray]  # outputs, and the next state


class Predictor(Protocol):
    """`FusionModel` says what each of these means."""

    spec: Spec
    calibration: Calibration
    look_ahead: int

    @property
    def state_size(self) -> int: ...

    def answer(self, inputs: Batch) -> Batch: ...

    def step(self, inputs: Batch, state: np.ndarray, single: bool = False) -> Stepped: ...


def answers_of(model: Predictor, inputs: Batch) -> Answers:
    return Answers.of(model.answer(inputs), len(model.spec.streams))


def state_name(spec: Spec) -> str:
    """The state's name in the `step` signature. No stream's name ends in an underscore."""
    return "state_" if "state" in spec.streams else "state"


class Export(Description):
    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        with failing_as(PresetError, f"{path} is damaged", "Export it again."):
            self._runtime = self._open(Path(path).expanduser())

    def _open(self, path: Path) -> Any:
        raise NotImplementedError

    def answer(self, inputs: Batch) -> Batch:
        raise NotImplementedError

    def scores(self, inputs: Batch) -> np.ndarray:
        return self.answer(inputs)["probabilities"]

    @property
    def state_size(self) -> int:
        raise PresetError(NO_STATE)

    def step(self, inputs: Batch, state: np.ndarray, single: bool = False) -> Stepped:
        raise PresetError(NO_STATE)


class SavedModel(Export):
    def _open(self, path: Path) -> Any:
        import tensorflow as tf

        return tf.saved_model.load(str(path))

    def answer(self, inputs: Batch, signature: str = "serving_default") -> Batch:
        outputs = self._runtime.signatures[signature](**inputs)
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    @property
    def state_size(self) -> int:
        if "step" not in self._runtime.signatures:
            return super().state_size
        return int(self._runtime.signatures["step"].structured_outputs["state"].shape[1])

    def step(self, inputs: Batch, state: np.ndarray, single: bool = False) -> Stepped:
        outputs = self.answer({**inputs, state_name(self.spec): state}, "step")
        return outputs, outputs["state"]


class LiteRT(Export):
    def _open(self, path: Path) -> Any:
        from ai_edge_litert import interpreter as runtime

        self._lock = threading.Lock()  # an interpreter has one set of input and output buffers
        cores = os.process_cpu_count()
        opened = runtime.Interpreter(model_content=path.read_bytes(), num_threads=cores)
        return opened.get_signature_runner()

    def answer(self, inputs: Batch) -> Batch:
        with self._lock:
            return {name: np.array(values) for name, values in self._runtime(**inputs).items()}


class Onnx(Export):
    def _open(self, path: Path) -> Any:
        runtime = require("onnxruntime", "onnx")
        return runtime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])

    def answer(self, inputs: Batch) -> Batch:
        names = [output.name for output in self._runtime.get_outputs()]
        return dict(zip(names, self._runtime.run(None, inputs), strict=True))


RUNTIMES: dict[str, Any] = {"saved_model": SavedModel, "litert": LiteRT, "onnx": Onnx}


def open_model(model: Predictor | PathLike) -> Predictor:
    """A model or export as it is, or whatever a name or a path stands for."""
    if not isinstance(model, str | os.PathLike):
        if hasattr(model, "answer") and hasattr(model, "spec"):
            return model
        raise PresetError(
            f"give a fusionzoo model, or its name or path, not {type(model).__name__}."
        )
    if format := export_format(model):
        return RUNTIMES[format](model)
    from fusionzoo.zoo.load import load

    return load(model)
