"""Combines the components' scores into one answer."""

import threading
from typing import Any

import keras
from keras import ops

from fusionzoo.layers.base import Layer, Tensor, register, step_mean

SMALLEST = 1e-7

# A model returns one tensor, but its loss needs the components that made it. They are kept per
# thread, and off the layer, where Keras would try to save them.
_latest = threading.local()


@register
class Combination(Layer):
    """The weighted mean of the components that are present.

    Each input is `[scores (batch, time, classes), mask]`, and is first averaged over time.
    `pooling="linear"` averages probabilities. `"geometric"` averages their logarithms, so that
    each component can rule classes out, and multiplies the result by a fitted `sharpness`.
    """

    def __init__(self, pooling: str = "linear", multi_label: bool = False, **kwargs: Any) -> None:
        super().__init__(
            {"pooling": pooling, "multi_label": multi_label}, **{**kwargs, "dtype": "float32"}
        )

    def build(self, shapes: list[Any]) -> None:
        uniform = keras.initializers.Constant(1 / len(shapes))
        self.shares = self.statistic("shares", (len(shapes),), uniform)
        self.sharpness = self.statistic("sharpness", (), "ones")

    def call(self, inputs: list[list[Tensor]]) -> Tensor:
        result = self.mix(*self.stack(inputs), self.shares, self.sharpness)
        _latest.call = result, inputs
        return result

    @staticmethod
    def inputs_behind(result: Tensor) -> list[list[Tensor]] | None:
        """The components of `result`, if it is what this thread computed last."""
        output, inputs = vars(_latest).pop("call", (None, None))
        return inputs if output is result else None

    @staticmethod
    def stack(inputs: list[list[Tensor]]) -> tuple[Tensor, Tensor]:
        """Scores (batch, components, classes), and which components are present."""
        scores = ops.concatenate([step_mean(values, mask) for values, mask in inputs], 1)
        return scores, ops.stack([ops.any(mask, 1) for _, mask in inputs], 1)

    def mix(self, scores: Tensor, present: Tensor, shares: Tensor, sharpness: Tensor) -> Tensor:
        weights = ops.cast(present, "float32") * shares
        weights = (weights / ops.maximum(ops.sum(weights, 1, keepdims=True), 1e-20))[..., None]
        if self.pooling == "linear":
            return ops.sum(weights * scores, 1)
        evidence = ops.log(scores + SMALLEST)
        if self.multi_label:
            evidence = evidence - ops.log(1 - scores + SMALLEST)
        pooled = sharpness * ops.sum(weights * evidence, 1)
        return ops.sigmoid(pooled) if self.multi_label else ops.softmax(pooled)

    def compute_output_spec(self, inputs: list[list[Tensor]]) -> Tensor:
        batch, _, classes = inputs[0][0].shape
        return keras.KerasTensor((batch, classes), "float32")
