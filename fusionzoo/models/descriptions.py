"""Fixed features of a whole clip, for the linear classifier of a stream without a backbone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras

from fusionzoo import layers
from fusionzoo.layers.base import Tensor
from fusionzoo.models.parts import Owner

# The order of a movement is noise in an exercise that goes on, and is what tells gestures apart.
MOVEMENT_EMPHASES, WAVES = ((0.5, 0.35, 0.15, 0.0), (0.22, 0.16, 0.07, 0.55)), 2048


class Described(NamedTuple):
    """Features, and the options of the `Probe` that takes them."""

    features: Tensor
    options: dict[str, Any]


def of_pose(own: Owner, raw: Tensor) -> Described:
    options = {"widths": layers.Movement.WIDTHS, "emphases": MOVEMENT_EMPHASES, "waves": WAVES}
    return Described(layers.Movement(name=own("movement"))(raw), options)


def of_signal(own: Owner, raw: Tensor, vectors: bool, encoder: keras.Model | None) -> Described:
    values, group = raw, 3 if vectors else 1
    if vectors:
        values = layers.WithInvariants(name=own("invariants"))(raw)
    channels = list(layers.LevelAndSwing(group, name=own("swing"))(values))
    # With their weights for activities, and for gestures.
    parts = [
        (layers.RandomKernels(192, group, name=own("kernels"))(channels), 3, 2),
        (layers.RandomKernels(128, group, True, 3, name=own("shapes"))(channels), 0.5, 3),
        (layers.Statistics(name=own("statistics"))(channels), 1, 0.5),
        (layers.Correlations(name=own("correlations"))(channels), 1, 1),
    ]
    if encoder:
        parts.append(
            (layers.EachTriple(encoder, dtype="float32", name=own("encoder"))(raw), 1.5, 1.5)
        )
    return _joined(own, parts)


def of_skeleton(own: Owner, raw: Tensor) -> Described:
    body = places = layers.Body(name=own("body"))(raw)
    if raw.shape[-1] == 3:
        places = layers.Facing(name=own("facing"))(body)

    def channels(name: str, values: Tensor) -> list[Tensor]:
        width = values.shape[-1]
        return list(layers.LevelAndSwing(width, name=own(f"{name}-swing"))(values))

    def kernels(name: str, count: int, given: list[Tensor], shape_alone: bool) -> Tensor:
        width = given[0].shape[-1]
        return layers.RandomKernels(count, width, shape_alone, 3, name=own(name))(given)

    lines = channels("lines", layers.Lines(name=own("lines"))(body))
    speeds = channels("speeds", layers.Speeds(name=own("speeds"))(body))
    places = channels("places", layers.FlattenSteps(dtype="float32", name=own("places"))(places))
    parts = [
        (kernels("lines-kernels", 256, lines, False), 2, 1),
        (layers.Statistics(name=own("statistics"))(lines), 1, 0.3),
        (kernels("places-kernels", 128, places, False), 1, 0.7),
        (kernels("places-shapes", 160, places, True), 1.5, 3),
        (kernels("speeds-shapes", 96, speeds, True), 0.7, 0.5),
    ]
    return _joined(own, parts)


def _joined(own: Owner, parts: Sequence[tuple[Tensor, float, float]]) -> Described:
    tensors, *weights = zip(*parts, strict=True)
    options = {
        "widths": [each.shape[-1] for each in tensors],
        "emphases": [tuple(weight / sum(row) for weight in row) for row in weights],
        "rests": True,
    }
    joined = keras.layers.Concatenate(dtype="float32", name=own("described"))(list(tensors))
    return Described(joined, options)
