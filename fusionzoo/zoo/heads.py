"""Copies what a head knows of the classes that stay."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from fusionzoo.layers import Probe

# Of a label that has yet to be learned, where a sample may have several.
ABSENT_ODDS = -4.0

# For each class, its place among the old ones, or None if it is new.
type Places = Sequence[int | None]


def places_of(new: Sequence[str], old: Sequence[str]) -> Places:
    known = {name: place for place, name in enumerate(old)}
    return [known.get(name) for name in new]


def mostly_stay(places: Places) -> bool:
    return 2 * sum(place is None for place in places) <= len(places)


def copy_head(old: Any, new: Any, places: Places, multi_label: bool, mixes_classes: bool) -> bool:
    """A new class never wins until it has been learned. Returns whether the two layers fit."""
    stay = np.flatnonzero([place is not None for place in places])
    were, weights = np.array([place for place in places if place is not None]), new.get_weights()
    for index, (weight, source) in enumerate(zip(new.weights, old.get_weights(), strict=True)):
        axes = _class_axes(new, weight, mixes_classes)
        sizes = [len(places) if axis in axes else size for axis, size in enumerate(source.shape)]
        if tuple(sizes) != weight.shape:
            return False
        if isinstance(new, keras.layers.Dense) and not mixes_classes:
            absent = ABSENT_ODDS * (weight.name == "bias")
            weights[index][...] = (
                absent if multi_label else source[..., were].mean(-1, keepdims=True)
            )
        target, taken = (
            np.ix_(*(own if axis in axes else range(size) for axis, size in enumerate(sizes)))
            for own in (stay, were)
        )
        weights[index] = np.array(weights[index])
        weights[index][target] = source[taken]
    new.set_weights(weights)
    return True


def _class_axes(layer: Any, weight: Any, mixes_classes: bool) -> tuple[int, ...]:
    if isinstance(layer, Probe):
        return {"kernel": (1,), "bias": (0,), "shift": (0,), "means": (0,)}.get(weight.name, ())
    return (0, 1) if mixes_classes else (len(weight.shape) - 1,)
