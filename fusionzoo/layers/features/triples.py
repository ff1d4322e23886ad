"""The x, y, z triples of worn sensors, without their units. NaN stands for "missing"."""

from typing import Any

import numpy as np
from keras import ops

from fusionzoo.layers.base import Float32, Tensor
from fusionzoo.layers.features.clips import AroundModel
from fusionzoo.layers.features.descriptors import Measured
from fusionzoo.layers.masking import filled, finite, flatten_steps, length_of, over_time

# Below this share of a triple's size, a movement is not magnified any further.
QUIET = 0.05


class Unitless(Float32):
    """A clip (batch, time, 3) in any unit, as seven values a step: the movement about its mean,
    that along the mean, which for an accelerometer is up, the lengths of the movement and of the
    reading, and how large the one is beside the other. Missing steps give zeros.
    """

    def call(self, triple: Tensor) -> Tensor:
        triple = triple / ops.maximum(
            ops.max(ops.abs(filled(triple)), (1, 2), keepdims=True), 1e-20
        )
        size = ops.sqrt(over_time(ops.square(length_of(triple)))) + 1e-12
        triple, mean = triple / size, over_time(triple) / size
        moving, length = triple - mean, length_of(triple)
        spread = ops.sqrt(over_time(ops.square(length_of(moving)))) + QUIET
        upward = ops.sum(moving * mean, -1, keepdims=True)
        parts = moving, upward, length_of(moving), length - over_time(length)
        values = ops.concatenate(parts, -1) / spread
        return ops.concatenate(
            [filled(values), ops.where(finite(length), ops.log(spread), 0.0)], -1
        )

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:2], 7)


class MeanAndPeak(Float32):
    """Several sequences of activations as one vector, in which means and peaks vary alike."""

    def call(self, sequences: list[Tensor]) -> Tensor:
        means = [3 * ops.sqrt(ops.mean(each, 1) + 1e-3) for each in sequences]
        return ops.concatenate([*means, *(ops.max(each, 1) for each in sequences)], -1)

    def compute_output_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        return (shapes[0][0], 2 * sum(shape[2] for shape in shapes))


def _in_triples(values: Tensor) -> Tensor:
    return ops.reshape(values, (-1, values.shape[1], values.shape[2] // 3, 3))


class WithInvariants(Measured):
    """Each triple, followed by three values that stay as they are when the device is worn another
    way: its length, its part along gravity, and its movement across that.
    """

    def build(self, shape: tuple[int, ...]) -> None:
        self.gravity = self.statistic("gravity", (shape[2] // 3, 1), "ones")

    def measure(self, values: np.ma.MaskedArray) -> None:
        """Gravity is in the first steady triple, since a compass comes after it."""
        triples = values.reshape(*values.shape[:2], -1, 3)
        steady = ((triples.mean(1) ** 2).sum(-1) / (triples**2).mean(1).sum(-1)).mean(0).filled(0)
        first = np.argmax(steady >= 0.5 * steady.max())
        self.gravity.assign(np.arange(len(steady))[:, None] == first)

    def call(self, values: Tensor) -> Tensor:
        triples = _in_triples(values)
        mean = over_time(triples)
        up = ops.sum(mean * self.gravity, 2, keepdims=True)
        up, moving = up / length_of(up), triples - mean
        across = moving - ops.sum(moving * up, -1, keepdims=True) * up
        along = ops.sum(triples * up, -1, keepdims=True)
        return flatten_steps(
            ops.concatenate([triples, length_of(triples), along, length_of(across)], -1)
        )

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:2], 2 * shape[2])


class EachTriple(AroundModel):
    """Runs a fixed model on each triple of a clip, stretched to the steps that it takes, and gives
    all of their features as one step.
    """

    def __init__(self, model: Any, **kwargs: Any) -> None:
        super().__init__(model, **kwargs)
        self.model.trainable = False

    @property
    def trainable(self) -> bool:
        return False

    @trainable.setter
    def trainable(self, wanted: bool) -> None:
        """It never is: the linear classifier was fitted on these very features."""

    def call(self, values: Tensor) -> Tensor:
        steps, wanted = values.shape[1], self.model.input.shape[1]
        places = ((np.arange(wanted) + 0.5) * steps / wanted - 0.5).clip(0, steps - 1)
        weights = 1 - np.abs(places - np.arange(steps)[:, None]) / max(1, steps / wanted)
        channels = ops.reshape(ops.swapaxes(values, 1, 2), (-1, steps))
        total, known = (
            ops.matmul(each, weights.clip(0).astype(np.float32))
            for each in (filled(channels), ops.cast(finite(channels), "float32"))
        )
        channels = ops.where(known > 0.1, total / ops.maximum(known, 0.1), float("nan"))
        triples = ops.swapaxes(ops.reshape(channels, (-1, 3, wanted)), 1, 2)
        features = self.model(triples)
        return ops.reshape(features, (-1, *self.compute_output_shape(values.shape)[1:]))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], 1, shape[2] // 3 * self.model.output.shape[-1])
