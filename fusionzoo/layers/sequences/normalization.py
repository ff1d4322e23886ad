"""Normalisation that learns from present training values alone."""

from keras import ops

from fusionzoo.layers.base import Float32, Layer, Tensor
from fusionzoo.layers.masking import finite, known_mean, spread

EPSILON = 1e-3


class Standardize(Float32):
    """Scales each channel to mean 0 and variance 1, and turns NaN into 0.

    The statistics are those of the first `samples` training samples in which the channel is
    present, so plain `fit` needs no `adapt` step and fine-tuning keeps a preset's scale. Where the
    channels share a unit, `least` is the share of their mean deviation that each is given at least.
    """

    samples: int = 4000
    limit: float = 10.0
    least: float = 0.0

    def build(self, shape: tuple[int, ...]) -> None:
        self.mean = self.statistic("mean", shape[-1:])
        self.variance = self.statistic("variance", shape[-1:], "ones")
        self.seen = self.statistic("seen", shape[-1:])

    def call(self, values: Tensor, training: bool = False) -> Tensor:
        known = finite(values)
        if training and self.trainable:
            self._update(values, known)
        deviation = ops.sqrt(self.variance)
        # A channel that never varied in training says nothing, whatever it does later.
        varies = deviation > 1e-6 * ops.abs(self.mean) + 1e-18
        if self.least:
            deviation = ops.maximum(deviation, self.least * ops.mean(deviation))
        scaled = (values - self.mean) / ops.where(varies, deviation, 1.0)
        return ops.where(known & varies, ops.clip(scaled, -self.limit, self.limit), 0.0)

    def _update(self, values: Tensor, known: Tensor) -> None:
        mean = known_mean(values, known, (0, 1))[0, 0]
        variance = known_mean(ops.square(values - mean), known, (0, 1))[0, 0]
        count = ops.sum(ops.cast(ops.any(known, 1), "float32"), 0)
        count = ops.where(self.seen < self.samples, count, 0.0)
        share, shift = count / ops.maximum(self.seen + count, 1.0), mean - self.mean
        earlier = self.variance + share * ops.square(shift)
        self.variance.assign((1 - share) * earlier + share * variance)
        self.mean.assign(self.mean + share * shift)
        self.seen.assign(self.seen + count)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


class BatchNorm(Layer):
    """Batch normalisation of `[values, mask]`, then an activation. Missing steps give zeros.

    Keras's layer is slower under a mask, forgets its statistics while a stream is absent, and
    needs hundreds of steps to leave its initial ones.
    """

    activation: str = "relu"
    momentum: float = 0.9

    def build(self, shapes: list[tuple[int, ...]]) -> None:
        shape = shapes[0][-1:]
        self.gamma = self.add_weight(name="gamma", shape=shape, initializer="ones", autocast=False)
        self.beta = self.add_weight(name="beta", shape=shape, initializer="zeros", autocast=False)
        self.mean = self.statistic("mean", shape)
        self.variance = self.statistic("variance", shape, "ones")
        self.updates = self.statistic("updates", ())

    def call(self, inputs: list[Tensor], training: bool = False) -> Tensor:
        values, mask = inputs
        mean, variance = self.mean, self.variance
        if training and self.trainable:
            mean, variance = self._measure(ops.cast(values, "float32"), mask)
        scale = self.gamma * ops.rsqrt(variance + EPSILON)
        shift = self.beta - mean * scale
        normalised = values * ops.cast(scale, values.dtype) + ops.cast(shift, values.dtype)
        return getattr(ops, self.activation)(normalised) * spread(mask, values)

    def _measure(self, values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        within = tuple(range(2, len(values.shape) - 1))
        first, second = values, ops.square(values)
        if within:
            first, second = ops.mean(first, within), ops.mean(second, within)
        weights = spread(mask, first)
        count = ops.sum(weights)
        weights = weights / ops.maximum(count, 1.0)
        mean = ops.sum(first * weights, (0, 1))
        variance = ops.relu(ops.sum(second * weights, (0, 1)) - ops.square(mean))
        present = ops.minimum(count, 1.0)
        rate = present * ops.maximum(1 - self.momentum, 1 / (self.updates + 1))
        self.mean.assign(self.mean + rate * (ops.stop_gradient(mean) - self.mean))
        self.variance.assign(self.variance + rate * (ops.stop_gradient(variance) - self.variance))
        self.updates.assign(self.updates + present)
        return mean, variance

    def compute_output_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        return shapes[0]
