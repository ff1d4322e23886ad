"""`Reference`: what a model keeps of its training data. It holds means, and never a sample."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from keras import ops

from fusionzoo.layers.base import Tensor
from fusionzoo.layers.masking import filled
from fusionzoo.models.familiarity.traits import traits_of

# Where a distance stops counting as smaller: for unit vectors, and for whitened traits.
NEAREST_EMBEDDING, NEAREST_TRAITS = 0.005, 0.04
TRAITS_WEIGHT, CONFIDENCE_WEIGHT = 0.7, 0.1
# The strangeness over which the odds of a known class fall by a factor of e.
SOFTNESS = 0.4
LEAST_CHANCE = 1e-6
# Until held-out rows show better, a model is taken to be too sure. Strange input is oftener wrong.
SLOPE, BIAS, STRANGENESS_SLOPE = 0.8, 0.1, 0.5


def log_odds(probability: Tensor, most: float = 0.999) -> Tensor:
    probability = ops.clip(probability, 1 - most, most)
    return ops.log(probability) - ops.log(1 - probability)


@dataclass(frozen=True)
class Centres:
    """Each class's mean embedding. `offsets` are the usual logarithms of distances from them."""

    means: np.ndarray
    offsets: np.ndarray

    def distance(self, values: Tensor, chosen: Tensor) -> Tensor:
        """From the mean of the class that is `chosen`, one-hot."""
        return ops.sum(ops.square(values - _times(chosen, self.means)), -1) + NEAREST_EMBEDDING

    def for_classes(self, places: Sequence[int | None]) -> Self:
        """Each class has its old place, or else None, and then gets the mean of all."""
        means, offsets = (
            np.array([each.mean(0) if place is None else each[place] for place in places])
            for each in (self.means, self.offsets)
        )
        return replace(self, means=means, offsets=offsets)

    def strangeness(self, values: Tensor, chosen: Tensor) -> Tensor:
        return ops.log(self.distance(values, chosen)) - ops.sum(chosen * self.offsets, -1)


@dataclass(frozen=True)
class Profile(Centres):
    """The same for a stream's traits, which are whitened `within` each class.

    Whitened `overall`, a stream that lies further than `foreign` from their `middle` is foreign.
    `centre` and `floor` are for measuring them: see `traits.py`.
    """

    centre: np.ndarray
    floor: np.ndarray
    middle: np.ndarray
    within: np.ndarray
    overall: np.ndarray
    foreign: np.ndarray

    def traits(self, moments: Tensor) -> Tensor:
        """About their middle, where a missing channel is taken to be."""
        return filled(traits_of(moments, self.floor) - self.middle)

    def distance(self, values: Tensor, chosen: Tensor) -> Tensor:
        return _whitened_size(values - _times(chosen, self.means), self.within)

    def remoteness(self, values: Tensor) -> Tensor:
        return _whitened_size(values, self.overall)


def _times(values: Tensor, matrix: np.ndarray) -> Tensor:
    """Flattened first, as LiteRT has no product where both the batch and the length are open."""
    flat = ops.matmul(ops.reshape(values, (-1, len(matrix))), matrix)
    return ops.reshape(flat, (-1, ops.shape(values)[1], matrix.shape[1]))


def _whitened_size(values: Tensor, whitening: np.ndarray) -> Tensor:
    return ops.mean(ops.square(_times(values, whitening)), -1) + NEAREST_TRAITS


type Witness = tuple[Tensor, Tensor]  # a strangeness, and whether it counts


def strangeness(
    heads: list[Witness], traits: list[Witness], probability: Tensor, per_step: bool
) -> Tensor:
    """About 0 for a usual sample."""
    doubt = -CONFIDENCE_WEIGHT * log_odds(probability, 0.99)
    if not per_step:
        return _mean(heads) + TRAITS_WEIGHT * _mean(traits) + doubt
    # The traits around a step mix several events. A distractor shows best in its strangest stream.
    usual = _mean(heads)
    each = (ops.where(counts, value, usual) for value, counts in heads)
    return functools.reduce(ops.maximum, each, usual) + doubt


def _mean(witnesses: list[Witness]) -> Tensor:
    total = sum(ops.where(counts, value, 0.0) for value, counts in witnesses)
    count = sum(ops.cast(counts, "float32") for _, counts in witnesses)
    return total / ops.maximum(count, 1.0) if witnesses else 0.0


def odds_of_right(probability: Tensor, strange: Tensor, slope: float, bias: float) -> Tensor:
    """Their logarithm, for input of a known class."""
    return slope * log_odds(probability) + bias - STRANGENESS_SLOPE * strange


@dataclass(frozen=True)
class Reference:
    """`heads` are by their owners, and `streams` by name. At the strangeness `limit`, an input is
    as likely to be unknown as known. For known ones, the odds of a right answer follow from the
    model's own by a `slope` and a `bias`. A continuous model's traits span `window` steps.
    """

    heads: Mapping[str, Centres]
    streams: Mapping[str, Profile]
    window: int
    limit: float = 0.0
    slope: float = SLOPE
    bias: float = BIAS

    def score(self, probability: Tensor, strange: Tensor) -> Tensor:
        right = ops.sigmoid(odds_of_right(probability, strange, self.slope, self.bias))
        return right * ops.maximum(ops.sigmoid((self.limit - strange) / SOFTNESS), LEAST_CHANCE)

    def for_streams(self, origins: Mapping[str, str]) -> Reference | None:
        """For some of the streams, under new names. None if a head saw the others too."""
        shared = {name: each for name, each in self.heads.items() if name not in self.streams}
        if shared and self.streams.keys() - set(origins.values()):
            return None
        heads = {new: self.heads[old] for new, old in origins.items() if old in self.heads}
        streams = {new: self.streams[old] for new, old in origins.items() if old in self.streams}
        return replace(self, heads=heads | shared, streams=streams) if streams else None

    def for_classes(self, places: Sequence[int | None]) -> Reference:
        heads = {name: each.for_classes(places) for name, each in self.heads.items()}
        streams = {name: each.for_classes(places) for name, each in self.streams.items()}
        return replace(self, heads=heads, streams=streams)

    def to_arrays(self) -> dict[str, np.ndarray]:
        own = {name: getattr(self, name) for name in ("window", "limit", "slope", "bias")}
        for sort in _SORTS:
            for name, each in getattr(self, sort).items():
                own |= {f"{sort}.{name}.{key}": value for key, value in vars(each).items()}
        return {f"{PREFIX}{key}": np.array(value, "f4", order="C") for key, value in own.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Reference | None:
        """From those that are its own, if there are any."""
        own = {key.removeprefix(PREFIX): np.array(arrays[key]) for key in arrays if is_stored(key)}
        found: dict[str, Any] = {key: float(value) for key, value in own.items() if "." not in key}
        for sort, build in _SORTS.items():
            names = sorted({key.split(".")[1] for key in own if key.startswith(f"{sort}.")})
            found[sort] = {
                name: build(*(own[f"{sort}.{name}.{each.name}"] for each in fields(build)))
                for name in names
            }
        return cls(**{**found, "window": int(found["window"])}) if own else None


PREFIX = "Reference."
_SORTS: dict[str, Any] = {"heads": Centres, "streams": Profile}


def is_stored(key: str) -> bool:
    return key.startswith(PREFIX)
