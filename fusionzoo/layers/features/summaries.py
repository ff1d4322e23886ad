"""Fixed summaries of tokens, of steps and of a body's movement. NaN stands for "missing"."""

import math

import numpy as np
from keras import ops

from fusionzoo.layers.base import Float32, Tensor
from fusionzoo.layers.masking import filled, finite, known_mean

FAR, COSINES = 1e4, 6
# MediaPipe's nose, shoulders, elbows, wrists, hips, knees and ankles.
BODY, HIPS = (0, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28), slice(7, 9)


def _statistics(values: Tensor) -> list[Tensor]:
    """The mean, deviation and maximum over the second axis, which is kept."""
    known = finite(values)
    mean = known_mean(values, known, (1,))
    deviation = ops.sqrt(known_mean(ops.square(filled(values) - mean), known, (1,)) + 1e-12)
    highest = ops.max(ops.where(known, values, -FAR), 1, keepdims=True)
    return [mean, deviation, ops.where(highest > -FAR, highest, 0.0)]


def stretched(steps: Tensor, parts: int) -> Tensor:
    """The means of so many equal stretches of the steps before the missing ones at the end."""
    count = ops.sum(ops.cast(finite(steps[:, :, :1]), "float32"), 1, keepdims=True)
    size = ops.maximum(count, 1.0) / parts
    starts = size * ops.arange(parts, dtype="float32")[:, None]
    places = ops.arange(steps.shape[1], dtype="float32")
    overlaps = ops.relu(ops.minimum(starts + size, places + 1) - ops.maximum(starts, places))
    return ops.where(count > 0, ops.matmul(overlaps / size, filled(steps)), float("nan"))


class TokenSummary(Float32):
    """Tokens as one vector: their mean, deviation and maximum, and then either the class token
    or, with `parts`, the means of that many equal stretches of the tokens that are present.
    """

    parts: int = 0

    def call(self, tokens: Tensor) -> Tensor:
        if self.parts:
            found = [*_statistics(tokens), stretched(tokens, self.parts)]
        else:
            found = [*_statistics(tokens[:, 1:]), tokens[:, :1]]
        return ops.reshape(
            ops.concatenate(found, 1), (-1, self.compute_output_shape(tokens.shape)[1])
        )

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], (3 + (self.parts or 1)) * shape[2])


class Unfold(Float32):
    """Each step's `TokenSummary` as its statistics, and its `parts` stretches as steps."""

    parts: int

    def call(self, steps: Tensor) -> list[Tensor]:
        width = steps.shape[2] // (3 + self.parts)
        parts = ops.reshape(steps[:, :, 3 * width :], (-1, ops.shape(steps)[1] * self.parts, width))
        return [steps[:, :, : 3 * width], parts]

    def compute_output_shape(self, shape: tuple[int, ...]) -> list[tuple[int, ...]]:
        batch, count, width = *shape[:2], shape[2] // (3 + self.parts)
        return [(batch, count, 3 * width), (batch, count and count * self.parts, width)]


class Movement(Float32):
    """A clip of MediaPipe's joints as one step: how the distances and slopes between joints, their
    places, and the place of the hips vary, and last, in what order the places change. `WIDTHS` are
    those of the four parts.
    """

    WIDTHS = (10 * math.comb(len(BODY), 2), 10 * len(BODY), 10, 2 * len(BODY) * COSINES)

    def call(self, joints: Tensor) -> Tensor:
        steps, body = joints.shape[1], ops.take(joints, np.array(BODY, "int32"), axis=2)
        first, second = np.array(np.triu_indices(len(BODY), 1), "int32")
        lines = ops.take(body, first, axis=2) - ops.take(body, second, axis=2)
        lengths = ops.sqrt(ops.sum(ops.square(lines), -1) + 1e-8)
        places = body[..., :2] - known_mean(body[..., :2], finite(body[..., :2]), (1, 2))
        parts = (
            ops.concatenate([lengths, lines[..., 1] / lengths], -1),
            ops.reshape(places, (-1, steps, 2 * len(BODY))),
            ops.mean(places[:, :, HIPS], 2),
        )
        spreads = [each for part in parts for each in self._spread(part)]
        return ops.concatenate([*spreads, self._order(parts[1])], -1)

    @staticmethod
    def _order(values: Tensor) -> Tensor:
        _, steps, width = values.shape
        centred = filled(values - known_mean(values, finite(values), (1,)))
        phases = np.pi * np.outer(np.arange(steps) + 0.5, np.arange(1, COSINES + 1)) / steps
        channels = ops.reshape(ops.swapaxes(centred, 1, 2), (-1, steps))
        slowest = ops.matmul(channels, (np.cos(phases) / steps).astype(np.float32))
        return ops.reshape(slowest, (-1, 1, width * COSINES))

    @staticmethod
    def _spread(values: Tensor) -> list[Tensor]:
        mean, deviation, highest = _statistics(values)
        change = ops.abs(values - ops.concatenate([values[:, :1], values[:, :-1]], 1))
        speed = ops.sqrt(known_mean(change, finite(change), (1,)) + 1e-8)
        return [mean, ops.sqrt(deviation), highest, _statistics(-values)[2], speed]

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], 1, sum(self.WIDTHS))
