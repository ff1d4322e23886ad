"""Keras models for multimodal temporal fusion.

    import fusionzoo as fz

    model = fz.load("gethr.utd_skeleton_inertial")
    fz.predict(model, {"skeleton": "s.mat", "inertial": "i.mat"})

Names are imported on first use, so that reading data never starts TensorFlow.
"""

import importlib
import os
from typing import Any

from fusionzoo import keras_hook, streams

__version__ = "0.3.0"

_MODULES = {
    "errors": "DataError FusionZooError OutputError PresetError SpecError",
    "streams": " ".join(kind.__name__ for kind in streams.KINDS.values()),
    "spec": "Spec",
    "diagnose.check": "check",
    "kinds.common.geometry": "homography",
    "pipeline.sequence": "MultimodalSequence",
    "datasets.catalog": "make_manifest",
    "backbones": "build_backbone list_backbones register_backbone",
    "models": "FusionModel build_gethr build_c3d build_c3d_latefusion build_c3d_midfusion "
    "build_c3d_stitch",
    "zoo.catalog": "list_presets",
    "zoo.load": "load",
    "zoo.save": "save",
    "models.gethr.configurations": "paper_data",
    "training.fit": "fit",
    "training.adding": "add_classes",
    "training.calibration": "calibrate",
    "training.unfreezing": "unfreeze",
    "inference.predict": "predict prepare",
    "evaluation.evaluate": "evaluate",
    "inference.continuous.detect": "detect",
    "inference.continuous.live": "Live",
    "metrics": "mean_over_splits",
    "evaluation.compare": "compare",
    "evaluation.search": "search",
    "evaluation.plots": "plot_stitches plot_timeline",
    "serving.export": "export",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fusionzoo' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"fusionzoo.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__


# OpenCV's idle threads would spin between frames, which adds a fifth to the time of pose.
os.environ.setdefault("OPENCV_THREAD_POOL_ACTIVE_WAIT_WORKER", "0")
keras_hook.install()
