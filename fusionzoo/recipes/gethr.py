"""GeThR-Net's recipes: the paper's, and one for a few hundred recordings."""

import math
from typing import Any

import keras

from fusionzoo.recipes.optimizers import TwoRateAdamW
from fusionzoo.recipes.training import Training, warm_cosine
from fusionzoo.spec import Spec

CNN_FEATURES = 1024


def _paper_schedule(progress: float, epoch: int) -> float:
    """Reduced by a factor of 0.9 in every epoch from the sixth (section 4.4)."""
    return 0.9 ** max(0, epoch - 4)


TRAINING = {
    "default": Training(
        optimizer=lambda rate: keras.optimizers.AdamW(rate, weight_decay=0.05),
        rate=3e-3,
        fine_tuning_rate=1e-3,
        schedule=warm_cosine,
        updates=1700,
        epochs=(15, 120),
        label_smoothing=0.1,
    ),
    "paper": Training(
        # The non-temporal classifiers start at 0.01, as fc8 does in section 4.2.
        optimizer=lambda rate: TwoRateAdamW(
            rate, weight_decay=0.0, faster="(?<!Hybrid)-scores/", factor=50.0
        ),
        rate=2e-4,
        fine_tuning_rate=2e-4,
        schedule=_paper_schedule,
        updates=0,
        epochs=(30, 30),
        augment=False,
    ),
}


def sizes(recipe: str, spec: Spec) -> dict[str, Any]:
    """Every option of `build_gethr`, as the recipe sets it for this spec."""
    if recipe == "default":
        return {
            "units": dict.fromkeys(spec.streams, 64),
            "fusion_units": 128,
            "joint_units": 96,
            "depth": 1,
            "stem_filters": 96,
            "lstm_steps": 16,
            "dropout": 0.2,
            "stream_dropout": 0.15,
            "pooling": "geometric",
        }
    units, fusion_units, joint_units = _paper_widths(spec)
    return {
        "units": units,
        "fusion_units": fusion_units,
        "joint_units": joint_units,
        "depth": 1,
        "stem_filters": 0,
        "lstm_steps": 0,
        "dropout": 0.3,
        "stream_dropout": 0.0,
        "pooling": "linear",
    }


def _paper_widths(spec: Spec) -> tuple[dict[str, int], int, int]:
    """The sizes of section 4.4, from the paper's data set that is most like this one."""
    streams = spec.streams
    if any(math.prod(stream.shape) >= CNN_FEATURES for stream in streams.values()):
        if len(streams) > 2:  # CCV
            return dict.fromkeys(streams, 512), 896, 640
        return dict.fromkeys(streams, 576), 768, 448  # UCF-101
    gesture = {name: 256 if stream.kind == "skeleton" else 192 for name, stream in streams.items()}
    return gesture, 384, 256
