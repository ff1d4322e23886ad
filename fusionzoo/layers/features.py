"""Layers without weights that turn raw streams into features. NaN stands for "missing".

A `causal` layer uses nothing of later steps. The others may use the whole clip's statistics.
"""

import math
from typing import Any

import numpy as np
from keras import ops

from fusionzoo.layers.base import Layer, Tensor, known_mean, pad_time, register, spread, step_mean

NAN = float("nan")


class _Features(Layer):
    """Always float32: depth counts and sensor offsets do not survive half precision."""

    def __init__(self, settings: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(settings, **{**kwargs, "dtype": "float32"})


def _step_axes(values: Tensor) -> tuple[int, ...]:
    return tuple(range(2, len(values.shape)))


@register
class Presence(_Features):
    """Which steps are present: those with a number in a float stream, or not all zeros."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__({}, **kwargs)

    def call(self, values: Tensor) -> Tensor:
        if "float" in str(values.dtype):
            return ops.any(ops.isfinite(values), _step_axes(values))
        return ops.max(ops.cast(values, "float32"), _step_axes(values)) > 0


@register
class Pose(_Features):
    """Joints about the body's centre and in units of its size, as one vector a step."""

    def __init__(self, causal: bool = False, **kwargs: Any) -> None:
        super().__init__({"causal": causal}, **kwargs)

    def call(self, joints: Tensor) -> Tensor:
        known, axes = ops.isfinite(joints), (2,) if self.causal else (1, 2)
        centred = joints - known_mean(joints, known, axes)
        size = ops.sqrt(known_mean(ops.square(centred), known, (*axes, 3)))
        return flatten_steps(centred / ops.maximum(size, 1e-12))


def flatten_steps(values: Tensor) -> Tensor:
    return ops.reshape(values, (-1, ops.shape(values)[1], math.prod(values.shape[2:])))


@register
class WithVelocity(_Features):
    """Each step's values, followed by their change since the step before."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__({}, **kwargs)

    def call(self, values: Tensor) -> Tensor:
        return ops.concatenate([values, values - pad_time(values[:, :-1], 1, 0, NAN)], -1)


@register
class FrameFeatures(_Features):
    """From `[frames, mask]`: pictures of unit contrast beside what moves in them, and levels.

    The levels, a mean and a deviation a step and plane, keep what the scaling takes out.
    With `depth`, counts of 0 and 1 are "no reading", and a plane marks where there is one.
    """

    def __init__(
        self, depth: bool = False, causal: bool = False, pool: int = 1, **kwargs: Any
    ) -> None:
        super().__init__({"depth": depth, "causal": causal, "pool": pool}, **kwargs)

    def call(self, inputs: list[Tensor]) -> list[Tensor]:
        frames, mask = ops.cast(inputs[0], "float32"), inputs[1]
        if len(frames.shape) == 4:
            frames = frames[..., None]
        known = frames > 1 if self.depth else ops.isfinite(frames)
        mean = known_mean(frames, known, (2, 3))
        variance = known_mean(ops.square(frames - mean), known, (2, 3))
        levels = flatten_steps(ops.concatenate([mean, ops.sqrt(variance)], -1))
        if not self.causal:
            centre = step_mean(mean, mask)
            mean, variance = centre, step_mean(variance + ops.square(mean - centre), mask)
        deviation = ops.sqrt(ops.mean(variance, -1, keepdims=True)) + 1e-4 * ops.abs(mean) + 1e-12
        pictures = ops.where(known, (frames - mean) / deviation, 0.0)
        if self.depth:
            pictures = ops.concatenate(
                [ops.clip(pictures, -4, 4), 2 * ops.cast(known, "float32")], -1
            )
        if self.pool > 1:
            flat = ops.reshape(pictures, (-1, *pictures.shape[2:]))
            flat = ops.average_pool(flat, self.pool, self.pool, data_format="channels_last")
            pictures = ops.reshape(flat, (-1, ops.shape(pictures)[1], *flat.shape[1:]))
        present = spread(mask, pictures)
        if self.causal:
            moving = (pictures - pad_time(pictures[:, :-1], 1, 0)) * pad_time(present[:, :-1], 1, 0)
        else:
            moving = pictures - step_mean(pictures, mask)
        pictures = ops.concatenate([pictures, 3 * moving], -1) * present
        return [pictures, ops.where(mask[..., None], levels, NAN)]


def mel_bands(rate: int, length: int, bands: int) -> np.ndarray:
    """Triangular filters, even on the HTK mel scale, for a transform of `length` samples."""

    def mel(hertz: Any) -> Any:
        return 2595 * np.log10(1 + hertz / 700)

    edges = 700 * (10 ** (np.linspace(0, mel(rate / 2), bands + 2) / 2595) - 1)
    hertz = np.fft.rfftfreq(length, 1 / rate)[:, None]
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    return np.maximum(0, np.minimum(rising, falling)).astype(np.float32)


@register
class LogMel(_Features):
    """The log-mel spectrum of each window of sound: the mean power of 25 ms Hann frames."""

    def __init__(self, sample_rate: int, bands: int = 40, **kwargs: Any) -> None:
        super().__init__({"sample_rate": sample_rate, "bands": bands}, **kwargs)

    def call(self, windows: Tensor) -> Tensor:
        samples = windows.shape[-1]
        length = min(samples, round(0.025 * self.sample_rate))
        count = math.ceil((samples - length) / (length / 2)) + 1
        starts = np.linspace(0, samples - length, count).astype(int)
        frames = ops.take(windows, starts[:, None] + np.arange(length), axis=-1)
        # The transform as a product, which every export format can run.
        waves = np.fft.rfft(np.diag(np.hanning(length + 1)[:-1]))
        basis = np.concatenate([waves.real, waves.imag], -1).astype(np.float32)
        power = ops.mean(ops.square(ops.matmul(frames, basis)), -2)
        bands = np.tile(mel_bands(self.sample_rate, length, self.bands), (2, 1))
        return ops.log(ops.matmul(power, bands) + 1e-5)
