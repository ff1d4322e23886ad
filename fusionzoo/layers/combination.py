"""Combines the components' scores into one answer."""

import threading
from typing import Any

import keras
import numpy as np
from keras import ops

from fusionzoo.layers.base import Float32, Tensor
from fusionzoo.layers.masking import spread, step_mean
from fusionzoo.layers.memory import so_far

COMBINATION = "Combination"  # the layer's name in every model
SMALLEST = 1e-7

# A model returns one tensor, but its loss needs the components that made it. They are kept per
# thread, and off the layer, where Keras would try to save them.
_latest = threading.local()


class Combination(Float32):
    """The weighted mean of the components that are present.

    Each input is `[scores (batch, time, classes), mask]`, and is first averaged over time. With
    `per_step` it is not, and a step that no component has is given the last class, the background.
    `pooling="linear"` averages probabilities. `"geometric"` averages their logarithms, so that
    each component can rule classes out, and multiplies the result by a fitted `sharpness`.
    """

    pooling: str = "linear"
    multi_label: bool = False
    per_step: bool = False

    def build(self, shapes: list[Any]) -> None:
        self.summarised = tuple(shape[1] == 1 for shape, _ in shapes)
        uniform = keras.initializers.Constant(1 / len(shapes))
        self.shares = self.statistic("shares", (len(shapes),), uniform)
        self.sharpness = self.statistic("sharpness", (), "ones")

    def call(self, inputs: list[list[Tensor]]) -> Tensor:
        scores, present = self.stack(inputs)
        result = self.mix(scores, present, self.shares, self.sharpness)
        if self.per_step:
            background = np.arange(result.shape[-1]) == result.shape[-1] - 1
            is_seen = ops.any(present, -1, keepdims=True)
            result = ops.where(is_seen, result, background.astype("float32"))
        _latest.call = result, inputs
        return result

    @staticmethod
    def inputs_behind(result: Tensor) -> list[list[Tensor]] | None:
        """The components of `result`, if it is what this thread computed last."""
        output, inputs = vars(_latest).pop("call", (None, None))
        return inputs if output is result else None

    def stack(self, inputs: list[list[Tensor]]) -> tuple[Tensor, Tensor]:
        """Scores (..., components, classes), and which components are present."""
        if self.per_step:
            scores, masks = map(list, zip(*inputs, strict=True))
            return ops.stack(scores, 2), ops.stack(masks, 2)
        parts = [
            [values * spread(mask, values), mask]
            if summarised
            else so_far(step_mean, values, mask, mean=True)
            for (values, mask), summarised in zip(inputs, self.summarised, strict=True)
        ]
        means, present = zip(*parts, strict=True)
        return ops.concatenate(means, 1), ops.concatenate(present, 1)

    def mix(self, scores: Tensor, present: Tensor, shares: Tensor, sharpness: Tensor) -> Tensor:
        weights = ops.cast(present, "float32") * shares
        total = ops.maximum(ops.sum(weights, -1, keepdims=True), 1e-20)
        weights = ops.expand_dims(weights / total, -1)
        if self.pooling == "linear":
            return ops.sum(weights * scores, -2)
        evidence = ops.log(scores + SMALLEST)
        if self.multi_label:
            evidence = evidence - ops.log(1 - scores + SMALLEST)
        pooled = sharpness * ops.sum(weights * evidence, -2)
        return ops.sigmoid(pooled) if self.multi_label else ops.softmax(pooled)

    def compute_output_spec(self, inputs: list[list[Tensor]]) -> Tensor:
        batch, time, classes = inputs[0][0].shape
        return keras.KerasTensor((batch, time, classes) if self.per_step else (batch, classes))
