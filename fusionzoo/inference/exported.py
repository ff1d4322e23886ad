"""An export, opened so that it answers as a model does."""

from pathlib import Path
from typing import Any

import numpy as np

from fusionzoo.errors import PresetError
from fusionzoo.files import PathLike
from fusionzoo.spec import Spec

GRAPH_FILE, SPEC_FILE = "saved_model.pb", "spec.json"


def is_export(path: PathLike) -> bool:
    return (Path(path).expanduser() / GRAPH_FILE).exists()


def exported_spec(path: PathLike) -> Spec:
    asset = Path(path).expanduser() / "assets" / SPEC_FILE
    try:
        return Spec.from_json(asset.read_text(encoding="utf-8"))
    except (OSError, ValueError, KeyError, TypeError):
        raise PresetError(
            f"{asset} is missing or damaged. Export the model with fz.export."
        ) from None


class Export:
    def __init__(self, path: PathLike) -> None:
        import tensorflow as tf

        self.spec = exported_spec(path)
        try:
            self._loaded = tf.saved_model.load(str(Path(path).expanduser()))
        except Exception as error:  # protobuf and TensorFlow raise many kinds
            raise PresetError(
                f"{path} is damaged ({str(error)[:200]}). Export it again."
            ) from error

    def serve(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        outputs = self._loaded.signatures["serving_default"](**inputs)
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    def predict_on_batch(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        return self.serve(inputs)["probabilities"]


def open_model(model: Any) -> Any:
    """A model or export as it is, or whatever a name or a path stands for."""
    if hasattr(model, "predict_on_batch") and hasattr(model, "spec"):
        return model
    if not isinstance(model, str | Path):
        raise PresetError(
            f"give a fusionzoo model, or its name or path, not {type(model).__name__}."
        )
    if is_export(model):
        return Export(model)
    from fusionzoo.zoo.load import load

    return load(model)
