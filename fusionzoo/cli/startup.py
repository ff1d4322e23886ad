"""Starts TensorFlow without the notices that it prints."""

import gc
import importlib
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext


@contextmanager
def native_notices_hidden() -> Iterator[None]:
    """Some notices ignore every setting, and are written below Python's sys.stderr."""
    terminal, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(sink, 2)
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
        os.close(sink)


def start_tensorflow() -> None:
    if "tensorflow" in sys.modules:
        return
    wanted = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3"
    # The import makes millions of objects that all stay, so looking for garbage is time lost.
    gc.disable()
    with nullcontext() if wanted else native_notices_hidden():
        importlib.import_module("tensorflow").config.list_physical_devices()
    gc.freeze()
    gc.enable()
    if not wanted:
        for name in ("tensorflow", "absl", "tf2onnx"):
            logging.getLogger(name).setLevel(logging.ERROR)


def start_for(model: str) -> None:
    """LiteRT and ONNX files run without TensorFlow."""
    from fusionzoo.inference.description import export_format

    if export_format(model) in (None, "saved_model"):
        start_tensorflow()
