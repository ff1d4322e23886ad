"""Features of each step: the paper's extractors (section 4.2), and any backbone for steps."""

import math
from typing import Any

import keras
import numpy as np

from fusionzoo import layers
from fusionzoo.backbones.parts import average
from fusionzoo.backbones.registry import BACKBONES, PIXELS, TIME, TRIPLE, Weights, backbone_named
from fusionzoo.errors import SpecError
from fusionzoo.layers.base import Tensor
from fusionzoo.models.parts import Owner
from fusionzoo.models.stems import Stem

PLAIN = "plain"
# Nine joints of the upper body, by the skeleton's joint count: Kinect 1 and 2, and COCO.
UPPER_BODY = {20: range(3, 12), 25: range(3, 12), 17: (0, *range(5, 13))}


def _mfcc(own: Owner, stream: Any, raw: Tensor) -> Tensor:
    return layers.MFCC(stream.sample_rate, name=own("mfcc"))(raw)


def _joint_pairs(own: Owner, stream: Any, raw: Tensor) -> Tensor:
    mask = layers.Presence(name=own("frame-presence"))(raw)
    spread = np.unique(np.linspace(0, stream.joints - 1, 9).astype(int)).tolist()
    return layers.JointPairs(UPPER_BODY.get(stream.joints, spread), name=own("pairs"))([raw, mask])


# With the kind that each takes. The paper classifies these with SVMs.
SHALLOW = {"mfcc": ("audio", _mfcc), "joint_pairs": ("skeleton", _joint_pairs)}


def triple_encoder(stem: Stem, features: str, weights: Weights) -> keras.Model | None:
    """None if the features are of another sort."""
    entry = BACKBONES.get(features)
    if not entry or entry.per != TRIPLE:
        return None
    if not getattr(stem.stream, "vectors", False):
        raise _unfit(stem, features, ["signals of x, y, z triples (vectors=True)"])
    # It never trains, so it would be of no use without weights. They come with the package.
    return entry.build(entry.shape, entry.read(weights or "default")[0])


def extracted(
    stem: Stem, raw: Tensor, features: str, weights: Weights, width: float, steps: int | None
) -> tuple[Tensor, Tensor]:
    """Vectors for a linear classifier, and a vector a step, both with NaN where it is missing.

    The two differ where a backbone gives tokens over time, and a clip of `steps` has few windows.
    """
    own, stream = stem.own, stem.stream
    if features in SHALLOW:
        kind, extract = SHALLOW[features]
        if stream.kind != kind:
            raise _unfit(stem, features, [kind])
        return (values := extract(own, stream, raw)), values
    entry = backbone_named(features, per="frame")
    mask = layers.Presence(name=own("frame-presence"))(raw)
    if stream.kind not in entry.kinds:
        raw = stem.as_pictures(raw) if entry.units == PIXELS else None
    if raw is None:
        raise _unfit(stem, features, entry.kinds)
    if entry.rate not in (None, getattr(stream, "sample_rate", None)):
        raise SpecError(f"{features} needs sample_rate={entry.rate}. Give {own.name} that.")
    if entry.units == PIXELS:
        scale = layers.BackboneInput(stream.kind, **vars(entry.preprocessing), name=own("input"))
        values = scale([raw, mask])
    else:
        values = layers.Filled(dtype="float32", name=own("input"))(raw)
    network = entry.build(raw.shape[2:], entry.read(weights)[0], width)
    parts = math.ceil(steps / raw.shape[1]) if steps else 1
    if entry.tokens:
        summary = layers.TokenSummary(parts * (entry.tokens == TIME), name="summary")
        network = keras.Model(network.input, summary(network.output))
    elif len(network.output.shape) > 2:
        network = keras.Model(network.input, average(network.output, "average"))
    each = layers.EachFrame(network, name=own("backbone"))
    each.set_learning(False)
    values = each([values, mask])
    if entry.tokens == TIME:
        return tuple(layers.Unfold(parts, name=own("unfold"))(values))
    return values, values


def least_spread(features: str) -> float:
    """A transformer's idle units vary by rounding alone, which differs from runtime to runtime."""
    return 0.05 if features in BACKBONES and BACKBONES[features].tokens else 0.0


def _unfit(stem: Stem, features: str, kinds: Any) -> SpecError:
    return SpecError(
        f"{stem.own.name} is a {stem.stream.kind} stream, which has no {features!r} features. "
        f"They are for: {', '.join(kinds)}."
    )


def through_fc7(stem: Stem, features: Tensor, units: int) -> list[Tensor]:
    """The paper's narrower fc7. It lies outside the frozen backbone, so plain `fit` trains it."""
    mask = layers.Presence(name=stem.own("presence"))(features)
    values = layers.Filled(name=stem.own("filled"))(features)
    values = keras.layers.Dropout(stem.frame_dropout, name=stem.own("fc6-dropout"))(values)
    return [keras.layers.Dense(units, "relu", name=stem.own("fc7"))(values), mask]


def standardized(stem: Stem, raw: Tensor) -> list[Tensor]:
    """Normalised values of each step alone."""
    mask, values = layers.Presence(name=stem.own("presence"))(raw), stem.bare(raw)
    if values is None:
        raise SpecError(
            f"without stems, GeThR-Net needs features of {stem.own.name}, which is "
            f"{stem.stream.kind}. Use the default recipe, or name an extractor with features=."
        )
    return [stem.standardized(values), mask]
