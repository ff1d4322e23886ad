"""Fixed features of a clip of channels, for a linear classifier. Each layer gives one step."""

import functools
import math

import numpy as np
from keras import ops

from fusionzoo.layers.base import Float32, Tensor
from fusionzoo.layers.masking import filled, over_time

# In spreads of the training data. A smaller movement is not magnified any further.
STILL = 0.03
TAPS, MOST_CHANNELS, MOST_CORRELATED = 5, 96, 24


class Measured(Float32):
    """Its weights are statistics of the training clips, which `measure` sets from some of them."""

    def measure(self, values: np.ma.MaskedArray) -> None:
        raise NotImplementedError


class LevelAndSwing(Measured):
    """Each channel's mean over the clip, and its course about that, without NaN. Both count from
    the training data's mean, in its spread, which each `group` of so many channels shares.
    """

    group: int

    def build(self, shape: tuple[int, ...]) -> None:
        self.centre = self.statistic("centre", shape[-1:])
        self.factor = self.statistic("factor", shape[-1:], "ones")

    def measure(self, values: np.ma.MaskedArray) -> None:
        centre, variance = values.mean((0, 1)).filled(0), values.var((0, 1)).filled(0)
        spread = np.repeat(np.sqrt(variance.reshape(-1, self.group).mean(1)), self.group)
        # A channel that never varied says nothing, whatever it does later.
        varies = spread > 1e-6 * np.abs(centre) + 1e-18
        self.centre.assign(centre)
        self.factor.assign(varies / np.where(varies, spread, 1) if varies.any() else 1 + 0 * spread)

    def call(self, values: Tensor) -> list[Tensor]:
        values = (values - self.centre) * self.factor
        level = over_time(values)
        return [level, filled(values - level)]

    def compute_output_shape(self, shape: tuple[int, ...]) -> list[tuple[int, ...]]:
        return [(shape[0], 1, shape[2]), shape]


def _root(values: Tensor) -> Tensor:
    """A signed square root, but smooth at 0, where that would magnify rounding."""
    return values * ops.rsqrt(ops.abs(values) + 0.1)


def _size(swing: Tensor) -> Tensor:
    return ops.sqrt(ops.mean(ops.square(swing), 1, keepdims=True) + 1e-8)


class Statistics(Float32):
    """From `[level, swing]`: each channel's level, extremes, size, roughness and skew."""

    COUNT = 12

    def call(self, inputs: list[Tensor]) -> Tensor:
        level, swing = inputs
        size, change = (
            _size(swing),
            ops.abs(swing - ops.concatenate([swing[:, :1], swing[:, :-1]], 1)),
        )
        shape = swing / (size + STILL)
        highest, lowest, jump = (
            ops.max(each, 1, keepdims=True) for each in (swing, -swing, change)
        )
        usual, skew, fullness = (
            ops.mean(each, 1, keepdims=True)
            for each in (change, shape * shape * shape, ops.abs(shape))
        )
        sizes = [ops.log(each + STILL / 3) for each in (size, usual, jump)]
        reaches = level, level + highest, level - lowest, *map(_root, (size, highest, lowest))
        return ops.concatenate(
            [*reaches, *sizes, sizes[1] - sizes[0], ops.tanh(skew), fullness], -1
        )

    def compute_output_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        return (shapes[0][0], 1, self.COUNT * shapes[0][2])


class Correlations(Float32):
    """From `[level, swing]`: how alike each two channels move, and which of them leads."""

    def call(self, inputs: list[Tensor]) -> Tensor:
        swing, count = inputs[1], min(inputs[1].shape[2], MOST_CORRELATED)
        swing = ops.take(swing, np.linspace(0, swing.shape[2] - 1, count).astype("int32"), axis=2)
        steps, shape = swing.shape[1], swing / (_size(swing) + STILL)
        later = np.minimum(np.arange(steps) + math.ceil(steps / 32), steps - 1).astype("int32")
        across = ops.swapaxes(shape, 1, 2) / steps
        alike, lead = (ops.matmul(across, each) for each in (shape, ops.take(shape, later, axis=1)))
        is_upper = np.triu(np.ones((count, count), bool))
        both = ops.where(is_upper, alike, lead - ops.swapaxes(lead, 1, 2))
        return ops.reshape(both, (-1, 1, count**2))

    def compute_output_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        return (shapes[0][0], 1, min(shapes[0][2], MOST_CORRELATED) ** 2)


class RandomKernels(Float32):
    """From `[level, swing]`: `count` random convolutions at each of `scales` time scales. Of each,
    it gives the share of the clip above a threshold, the peak and the size.

    With `shape_alone`, they see neither the level nor the size of a `group` of channels, and each
    mixes many channels. Its third value then says when in the clip it is above the threshold.
    """

    count: int
    group: int
    shape_alone: bool = False
    scales: int = 4

    def call(self, inputs: list[Tensor]) -> Tensor:
        level, swing = inputs
        _, steps, width = swing.shape
        groups = ops.reshape(ops.square(_size(swing)), (-1, width // self.group, self.group))
        size = ops.repeat(ops.sqrt(ops.mean(groups, -1)), self.group, 1)[:, None] + STILL
        values = swing / size if self.shape_alone else level + 0.7 * swing * ops.rsqrt(size)
        fewer, kernels, thresholds = _drawn(width, self.count, self.scales, self.shape_alone)
        if fewer is not None:
            values = ops.reshape(
                ops.matmul(ops.reshape(values, (-1, width)), fewer), (-1, steps, MOST_CHANNELS)
            )
        answers = []
        for gap, kernel in zip(self._gaps(steps), kernels, strict=True):
            places = np.arange(steps)[:, None] + gap * (np.arange(TAPS) - TAPS // 2)
            taps = ops.take(values, places.clip(0, steps - 1).ravel().astype("int32"), axis=1)
            answers.append(ops.matmul(ops.reshape(taps, (-1, len(kernel))), kernel))
        answer = ops.reshape(ops.concatenate(answers, -1), (-1, steps, len(thresholds)))
        above = ops.clip(2 * (answer - thresholds), -1.0, 1.0)
        if self.shape_alone:
            early = np.cos(np.pi * (np.arange(steps, dtype=np.float32)[:, None] + 0.5) / steps)
            third = ops.mean(above * early.astype(np.float32), 1, keepdims=True)
        else:
            third = ops.log(_size(answer - ops.mean(answer, 1, keepdims=True)) + STILL)
        peak = _root(ops.max(answer, 1, keepdims=True))
        return ops.concatenate([ops.mean(above, 1, keepdims=True), peak, third], -1)

    def _gaps(self, steps: int) -> list[int]:
        """Between a kernel's taps. The widest spans three quarters of the clip."""
        gaps = np.geomspace(steps * 3 / 16, max(1, steps // 64), 4)[: self.scales]
        return np.maximum(1, gaps.round()).astype(int).tolist()

    def compute_output_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        return (shapes[0][0], 1, 3 * self.count * self.scales)


@functools.lru_cache(16)
def _drawn(
    width: int, count: int, scales: int, is_dense: bool
) -> tuple[np.ndarray | None, list[np.ndarray], np.ndarray]:
    """A projection of too many channels, a matrix of kernels for each scale, and thresholds."""
    # RandomState, because NumPy promises that its stream never changes.
    random = np.random.RandomState(width + is_dense)

    def mixing(taps: int, given: int, made: int, most: int) -> np.ndarray:
        weights = random.standard_normal((taps, given, made))
        weights += 0.5 * weights.mean(0)  # so that more of them feel the level
        is_used = random.rand(given, made).argsort(0) <= random.randint(most, size=made)
        weights = (weights * is_used).reshape(-1, made)
        return np.asarray(weights / np.linalg.norm(weights, axis=0), np.float32)

    fewer = mixing(1, width, MOST_CHANNELS, 6) if width > MOST_CHANNELS else None
    given = min(width, MOST_CHANNELS)
    kernels = [mixing(TAPS, given, count, 2 * given if is_dense else 5) for _ in range(scales)]
    return fewer, kernels, random.normal(0, 0.5, count * scales).astype(np.float32)
