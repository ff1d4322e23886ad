"""Convolutions over masked sequences."""

import numpy as np
from keras import ops

from fusionzoo.layers.base import Layer, Tensor
from fusionzoo.layers.masking import flatten_steps, in_groups, pad_time, sequence_spec, shorter
from fusionzoo.layers.memory import with_past


class TimeConv(Layer):
    """A convolution along time of `[values, mask]`, without a bias.

    Its padding does not depend on the length, so padding a sample never moves its steps. If
    `causal`, an output sees nothing after the inputs that it stands for.
    """

    filters: int
    size: int
    stride: int = 1
    causal: bool = False

    def build(self, shapes: list[tuple[int, ...]]) -> None:
        self.kernel = self.add_weight(name="kernel", shape=(self.size, shapes[0][-1], self.filters))

    def call(self, inputs: list[Tensor]) -> list[Tensor]:
        values, mask = inputs
        before = (self.size - self.stride) // (1 if self.causal else 2)
        if self.causal:
            padded = pad_time(with_past(values, before), 0, self.stride - 1)
        else:
            padded = pad_time(values, before, self.size - 1 - before)
        result = ops.conv(padded, self.kernel, self.stride, "valid", data_format="channels_last")
        return [result, mask if self.stride == 1 else ops.any(in_groups(mask, self.stride), 2)]

    def compute_output_spec(self, inputs: list[Tensor]) -> list[Tensor]:
        return sequence_spec(self, shorter(inputs[0].shape, self.stride), self.filters)


class FrameConv(Layer):
    """A convolution that halves each picture's sides, without a bias."""

    filters: int
    size: int = 3

    def build(self, shape: tuple[int, ...]) -> None:
        shape = (self.size, self.size, shape[-1], self.filters)
        self.kernel = self.add_weight(name="kernel", shape=shape)

    def call(self, frames: Tensor) -> Tensor:
        flat = ops.reshape(frames, (-1, *frames.shape[2:]))
        flat = ops.conv(flat, self.kernel, 2, "same", data_format="channels_last")
        return ops.reshape(flat, (-1, ops.shape(frames)[1], *flat.shape[1:]))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:2], -(-shape[2] // 2), -(-shape[3] // 2), self.filters)


class StackSteps(Layer):
    """Joins each `count` steps of `[values, mask]` into one, side by side in the last axis."""

    count: int

    def call(self, inputs: list[Tensor]) -> list[Tensor]:
        values, mask = (in_groups(tensor, self.count) for tensor in inputs)
        return [ops.concatenate(ops.unstack(values, self.count, 2), -1), ops.any(mask, 2)]

    def compute_output_spec(self, inputs: list[Tensor]) -> list[Tensor]:
        shape = inputs[0].shape
        return sequence_spec(self, shorter(shape, self.count), *shape[2:-1], shape[-1] * self.count)


class FlattenSteps(Layer):
    """One vector a step."""

    def call(self, values: Tensor) -> Tensor:
        return flatten_steps(values)


class Paced(Layer):
    """A clip's `[values, mask]` as `steps` steps, each the one that lies at its middle."""

    steps: int

    def call(self, inputs: list[Tensor]) -> list[Tensor]:
        values, mask = inputs
        places = ((np.arange(self.steps) + 0.5) * values.shape[1] / self.steps).astype("int32")
        present = ops.take(ops.cast(mask, "float32"), places, axis=1) > 0
        return [ops.take(values, places, axis=1), present]

    def compute_output_spec(self, inputs: list[Tensor]) -> list[Tensor]:
        return sequence_spec(self, (inputs[0].shape[0], self.steps), *inputs[0].shape[2:])
