"""GeThR-Net's recipes: the paper's, and one for a few hundred recordings."""

import math
from typing import Any

from fusionzoo.models.gethr.configurations import CONFIGURATIONS
from fusionzoo.models.gethr.stages import paper_stages
from fusionzoo.models.keras_internals import FusedAdamW
from fusionzoo.models.optimizers import TwoRateAdamW
from fusionzoo.models.recipe import Recipe, warm_cosine
from fusionzoo.models.stems import stem_of
from fusionzoo.spec import Spec

CNN_FEATURES = 1024
# The options that do not depend on the spec: by default, and in the paper.
FIXED = {
    "depth": (1, 1),
    "stem_filters": (96, 0),
    "lstm_steps": (16, 0),
    "fc7_units": (0, CNN_FEATURES),
    "dropout": (0.2, 0.3),
    "stream_dropout": (0.15, 0.0),
    "probes": (True, False),
    "pooling": ("geometric", "linear"),
}


def _paper_schedule(progress: float, epoch: int, update: int) -> float:
    """Reduced by a factor of 0.9 in every epoch from the sixth (section 4.4)."""
    return 0.9 ** max(0, epoch - 4)


RECIPES = {
    "default": Recipe(
        optimizer=lambda rate, fast: FusedAdamW(rate, weight_decay=0.05),
        rate=3e-3,
        fine_tuning_rate=1e-3,
        schedule=warm_cosine,
        updates=1700,
        epochs=(15, 120),
        label_smoothing=0.1,
    ),
    "paper": Recipe(
        # The non-temporal classifiers start at 0.01, as fc8 does in section 4.2.
        optimizer=lambda rate, fast: TwoRateAdamW.favouring(fast, 50.0, rate, weight_decay=0.0),
        rate=2e-4,
        fine_tuning_rate=2e-4,
        schedule=_paper_schedule,
        updates=0,
        epochs=(30, 30),
        augment=False,
        around=paper_stages,
    ),
}
RECIPES.update(dict.fromkeys(CONFIGURATIONS, RECIPES["paper"]))


def sizes(recipe: str, spec: Spec) -> dict[str, Any]:
    """Every option of `build_gethr`, as the recipe sets it for this spec."""
    if recipe == "default":
        return {
            **{name: values[0] for name, values in FIXED.items()},
            "units": dict.fromkeys(spec.streams, 64),
            "fusion_units": 128,
            "joint_units": 96,
            "look_ahead": 1.5 if spec.task == "continuous" else 0.0,
            "features": {name: each.encoder or "plain" for name, each in spec.streams.items()},
        }
    features = {name: stem_of(stream).paper_features for name, stream in spec.streams.items()}
    paper = CONFIGURATIONS[_most_alike(spec, features) if recipe == "paper" else recipe]
    units = {"joint_pairs": paper.skeleton_units}
    return {
        **{name: values[1] for name, values in FIXED.items()},
        "units": {name: units.get(each, paper.units) for name, each in features.items()},
        "fusion_units": paper.fusion_units,
        "joint_units": paper.joint_units,
        "look_ahead": 0.0,
        "features": features,
    }


def search_space(recipe: str, spec: Spec) -> range:
    """Layer sizes to try. The paper's are larger for its CNN features (section 4.4)."""
    if recipe == "default":
        return range(32, 193, 32)
    return range(256, 769, 32) if sizes(recipe, spec)["fusion_units"] > 512 else range(64, 513, 32)


def _most_alike(spec: Spec, features: dict[str, str]) -> str:
    wide = any(
        (features[name] != "mfcc" and math.prod(stream.shape) >= CNN_FEATURES)
        or features[name] == "vgg16"
        for name, stream in spec.streams.items()
    )
    return "chalearn2013" if not wide else "ccv" if len(spec.streams) > 2 else "ucf101"
