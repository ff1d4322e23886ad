"""The sum inside GeThR-Net's fusion layer, and stream dropout."""

import functools
from typing import Any

import keras
from keras import ops

from fusionzoo.layers.base import Layer, Tensor, register, sequence_spec, spread


def _some_hidden(masks: list[Tensor], rate: float, seed: Any) -> list[Tensor]:
    """Each stream of a sample is hidden with probability `rate`, but never all that it has."""
    present = ops.stack([ops.any(mask, 1, keepdims=True) for mask in masks])
    kept = present & (keras.random.uniform(ops.shape(present), seed=seed) >= rate)
    kept = kept | ~ops.any(kept, 0, keepdims=True)
    return [mask & kept[index] for index, mask in enumerate(masks)]


@register
class SumStreams(Layer):
    """`W z + b` from each stream's share `[W_m h_m, mask]`. A missing stream adds nothing.

    In training, each stream of a sample is hidden with probability `dropout`, but never all.
    """

    def __init__(self, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__({"dropout": dropout}, **kwargs)
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, shapes: list[list[tuple[int, ...]]]) -> None:
        self.bias = self.add_weight(name="bias", shape=shapes[0][0][-1:], initializer="zeros")

    def call(self, inputs: list[list[Tensor]], training: bool = False) -> list[Tensor]:
        masks = [mask for _, mask in inputs]
        if training and self.dropout and len(inputs) > 1:
            masks = _some_hidden(masks, self.dropout, self.seed_generator)
        shares = [values * spread(masks[index], values) for index, (values, _) in enumerate(inputs)]
        return [sum(shares[1:], shares[0]) + self.bias, functools.reduce(ops.logical_or, masks)]

    def compute_output_spec(
        self, inputs: list[list[Tensor]], training: bool = False
    ) -> list[Tensor]:
        shape = inputs[0][0].shape
        return sequence_spec(shape[:2], shape[2:], self.compute_dtype)


@register
class HideStreams(Layer):
    """In training, makes some of the streams `[values, mask]` look missing."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__({"rate": rate}, **kwargs)
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, inputs: list[list[Tensor]], training: bool = False) -> list[list[Tensor]]:
        if not training:
            return [list(stream) for stream in inputs]
        masks = _some_hidden([mask for _, mask in inputs], self.rate, self.seed_generator)
        return [
            [values * spread(mask, values), mask]
            for (values, _), mask in zip(inputs, masks, strict=True)
        ]

    def compute_output_spec(self, inputs: list[list[Tensor]], training: bool = False) -> Any:
        return [
            sequence_spec(mask.shape, values.shape[2:], self.compute_dtype)
            for values, mask in inputs
        ]
