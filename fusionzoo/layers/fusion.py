"""The sum inside GeThR-Net's fusion layer, and summaries of a sequence."""

from typing import Any

import keras
from keras import ops

from fusionzoo.layers.base import Layer, Tensor, register, sequence_spec, spread, step_mean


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
        masks = ops.stack([mask for _, mask in inputs])
        if training and self.dropout and len(inputs) > 1:
            draws = keras.random.uniform(
                (len(inputs), ops.shape(masks)[1], 1), seed=self.seed_generator
            )
            kept = masks & (draws >= self.dropout)
            masks = ops.where(ops.any(kept, (0, 2), keepdims=True), kept, masks)
        shares = [values * spread(masks[index], values) for index, (values, _) in enumerate(inputs)]
        return [sum(shares[1:], shares[0]) + self.bias, ops.any(masks, 0)]

    def compute_output_spec(
        self, inputs: list[list[Tensor]], training: bool = False
    ) -> list[Tensor]:
        shape = inputs[0][0].shape
        return sequence_spec(shape[:2], shape[2:], self.compute_dtype)


@register
class Summary(Layer):
    """One step that stands for `[values, mask]`: its `mean`, `max` or `last`, or several, as in
    `"mean+max"`. Only present steps count.
    """

    def __init__(self, parts: str, **kwargs: Any) -> None:
        super().__init__({"parts": parts}, **kwargs)

    def call(self, inputs: list[Tensor]) -> list[Tensor]:
        values, mask = inputs
        present = ops.any(mask, 1, keepdims=True)
        parts = [getattr(self, f"_{part}")(values, mask) for part in self.parts.split("+")]
        return [ops.concatenate(parts, -1) * spread(present, values), present]

    _mean = staticmethod(step_mean)

    @staticmethod
    def _max(values: Tensor, mask: Tensor) -> Tensor:
        return ops.max(values - 1e4 * (1 - spread(mask, values)), 1, keepdims=True)

    @staticmethod
    def _last(values: Tensor, mask: Tensor) -> Tensor:
        rank = ops.cumsum(ops.cast(mask, "int32"), 1)
        return step_mean(values, mask & ops.equal(rank, rank[:, -1:]))

    def compute_output_spec(self, inputs: list[Tensor]) -> list[Tensor]:
        batch, _, width = inputs[0].shape
        return sequence_spec((batch, 1), (width * len(self.parts.split("+")),), self.compute_dtype)
