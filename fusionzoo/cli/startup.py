"""Starts TensorFlow without the notices that it prints."""

import importlib
import logging
import os
import sys


def start_tensorflow() -> None:
    if "tensorflow" in sys.modules or "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    # Some notices are written before that setting is read, and below Python's sys.stderr.
    terminal, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(sink, 2)
        importlib.import_module("tensorflow").config.list_physical_devices()
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
        os.close(sink)
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
