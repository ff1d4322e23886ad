"""The two networks, under LiteRT."""

import functools
import os
import queue
import threading
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from fusionzoo.downloads import Checkpoint
from fusionzoo.errors import PresetError, failing_as
from fusionzoo.files import cache_folder

LANDMARKER = Checkpoint(
    "full",
    "https://storage.googleapis.com/mediapipe-models/pose_landmarker/pose_landmarker_full/"
    "float16/1/pose_landmarker_full.task",
    "5134a3aad27a58b93da0088d431f366da362b44e3ccfbe3462b3827a839011b1",
    "Apache-2.0",
)
# The outputs that are used, by the number of values that each has.
DETECTOR_OUTPUTS, LANDMARK_OUTPUTS = (2254 * 12, 2254), (39 * 5, 1, 39 * 3)

_lock = threading.Lock()


class Network:
    """Threads may share it: each call borrows an interpreter."""

    def __init__(self, content: bytes, sizes: tuple[int, ...]) -> None:
        self._content, self._input, self._outputs = _cut_to(content, sizes)
        self._idle = queue.SimpleQueue[Interpreter]()

    def __call__(self, picture: np.ndarray) -> list[np.ndarray]:
        try:
            interpreter = self._idle.get_nowait()
        except queue.Empty:
            interpreter = Interpreter(model_content=self._content, num_threads=1)
            interpreter.allocate_tensors()
        interpreter.set_tensor(self._input, picture[None])
        interpreter.invoke()
        found = [interpreter.get_tensor(index) for index in self._outputs]
        self._idle.put(interpreter)
        return found


def _cut_to(content: bytes, sizes: tuple[int, ...]) -> tuple[bytes, int, list[int]]:
    """The model without what only other outputs need, and its input and outputs. The mask and the
    heat maps would take a third of the time.
    """
    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    outputs = {np.prod(graph.tensors[index].shape): index for index in graph.outputs}
    graph.outputs = [outputs[size] for size in sizes]
    needed, kept = set(graph.outputs), []
    for operator in reversed(graph.operators):
        if not needed.isdisjoint(operator.outputs):
            needed.update(operator.inputs)
            kept.append(operator)
    graph.operators, model.signatureDefs = kept[::-1], None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output()), int(graph.inputs[0]), list(map(int, graph.outputs))


@functools.lru_cache(1)
def _opened(*folders: object) -> tuple[Network, Network]:
    path = LANDMARKER.fetch()
    cause, remedy = f"{path} is not MediaPipe's pose model", "Download it again."
    with failing_as(PresetError, cause, remedy), zipfile.ZipFile(path) as archive:
        return (
            Network(archive.read("pose_detector.tflite"), DETECTOR_OUTPUTS),
            Network(archive.read("pose_landmarks_detector.tflite"), LANDMARK_OUTPUTS),
        )


def networks() -> tuple[Network, Network]:
    """The one that finds people, and the one that finds a person's joints."""
    with _lock:  # so that it is downloaded once
        return _opened(os.environ.get("FUSIONZOO_MODELS"), cache_folder())
