"""A linear classifier on frozen features, whose weights are computed and not learned."""

import math
from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from fusionzoo.layers.base import Float32, Tensor
from fusionzoo.layers.masking import step_mean

LIMIT = 4.0  # in deviations
FREQUENCY = 1.2
DIRECTIONS = 12


class Probe(Float32):
    """From `[features, mask]`, one step of class scores for a clip. Until it is fitted, they are
    all equal. `mask` says which of the stream's steps are present, and the fewer they are, the
    less sure it is.

    The features may come in parts of these `widths`. Each of `emphases` then gives the parts their
    shares, and the fit chooses one. With `waves`, it sees that many random cosines of the features
    and as many sines, which stand for a Gaussian kernel. One that `rests` is absent while the other
    components train, which spares them the time of its features.
    """

    classes: int
    multi_label: bool = False
    widths: Sequence[int] = ()
    emphases: Sequence[Sequence[float]] = ((1.0,),)
    waves: int = 0
    rests: bool = False

    def build(self, shapes: list[tuple[int, ...]]) -> None:
        width = shapes[0][-1]
        self.mean = self.statistic("mean", (width,))
        self.factor = self.statistic("factor", (width,), "ones")
        self.emphasis = self.statistic("emphasis", (width,), "ones")
        width = 2 * self.waves or width
        self.kernel = self.statistic("kernel", (width, self.classes))
        self.bias = self.statistic("bias", (self.classes,))
        self.sharpness = self.statistic("sharpness", (), "ones")
        self.shift = self.statistic("shift", (self.classes,))
        self.fits = self.statistic("fits", ())
        self.skill = self.statistic("skill", ())  # in validation: 0 is chance, and 1 no error
        # These stand in for the training data when classes are added.
        self.means = self.statistic("means", (self.classes, width))
        self.variation = self.statistic("variation", (DIRECTIONS, width))

    def call(self, inputs: list[Tensor], training: bool = False) -> list[Tensor]:
        values, mask = inputs
        share = ops.mean(ops.cast(mask, "float32"), 1, keepdims=True)
        if training and self.rests:
            return [ops.tile(0.5 + 0 * share[..., None], (1, 1, self.classes)), share < 0]
        odds = self.sharpness * ops.sqrt(share) * (self.margins(self.pooled(values, mask)) - 0.5)
        scores = (ops.sigmoid if self.multi_label else ops.softmax)(odds + self.shift)
        return [ops.expand_dims(scores, 1), share > 0]

    @staticmethod
    def pooled(values: Tensor, mask: Tensor) -> Tensor:
        return (values if values.shape[1] == 1 else step_mean(values, mask))[:, 0]

    def forget(self) -> None:
        """So that the next fit starts afresh."""
        for weight in (self.kernel, self.bias, self.fits, self.skill, self.means):
            weight.assign(np.zeros(weight.shape, np.float32))

    def emphasise(self, shares: Sequence[float]) -> None:
        widths = self.widths or self.emphasis.shape
        self.emphasis.assign(np.repeat(np.sqrt(np.divide(shares, widths)), widths))

    def expanded(self, pooled: Tensor) -> Tensor:
        """What the classifier is linear in. A row has a length of about 1."""
        values = ops.clip((pooled - self.mean) * self.factor, -LIMIT, LIMIT) * self.emphasis
        if not self.waves:
            return values
        # RandomState, because NumPy promises that its stream never changes.
        directions = np.random.RandomState(0).standard_normal((pooled.shape[-1], self.waves))
        phases = ops.matmul(values, (FREQUENCY * directions).astype(np.float32))
        return ops.concatenate([ops.cos(phases), ops.sin(phases)], -1) / math.sqrt(self.waves)

    def margins(self, pooled: Tensor) -> Tensor:
        """Near 1 for a clip's classes, and near 0 for the others."""
        return ops.matmul(self.expanded(pooled), self.kernel) + self.bias

    def compute_output_spec(self, inputs: list[Tensor], training: bool = False) -> list[Tensor]:
        batch = inputs[0].shape[0]
        return [keras.KerasTensor((batch, 1, self.classes)), keras.KerasTensor((batch, 1), "bool")]
