"""The default recipe's way from each kind of stream to a short sequence of vectors."""

import math
from dataclasses import dataclass

import keras

from fusionzoo import layers
from fusionzoo.layers.base import Tensor
from fusionzoo.streams import Audio, Depth, Features, Frames, Skeleton, Stream

KERNEL = 5
FRAME_FILTERS = (16, 32, 48, 64)
# Pictures are halved until they are this small, and then flattened.
SMALLEST_PICTURE = 16
# The first convolution of a wider vector spans no more steps than it must, to stay small.
WIDEST_INPUT = 512


@dataclass(frozen=True)
class Stem:
    """Features, normalisation and three convolutions that shorten time by `stride`."""

    name: str
    stream: Stream
    filters: int
    stride: int
    dropout: float
    causal: bool
    focus: int

    def __call__(self, raw: Tensor) -> list[Tensor]:
        mask = layers.Presence(name=f"{self.name}-presence")(raw)
        if len(self.stream.shape) > 1 and not isinstance(self.stream, Skeleton):
            (values, mask), stride = self._pictures(raw, mask), 1
        else:
            values, stride = self._vectors(raw), self.stride
        for index, step in enumerate(_strides(stride), 1):
            size = max(KERNEL, step) if index > 1 or values.shape[-1] <= WIDEST_INPUT else step
            values, mask = layers.TimeConv(
                self.filters, size, step, self.causal, name=f"{self.name}-conv{index}"
            )([values, mask])
            values = layers.BatchNorm(name=f"{self.name}-norm{index}")([values, mask])
        return [values, mask]

    def _vectors(self, raw: Tensor) -> Tensor:
        if isinstance(self.stream, Skeleton):
            raw = layers.Pose(self.causal, name=f"{self.name}-pose")(raw)
        elif isinstance(self.stream, Audio):
            raw = layers.LogMel(self.stream.sample_rate, name=f"{self.name}-mel")(raw)
        if not isinstance(self.stream, Features):
            raw = layers.WithVelocity(name=f"{self.name}-velocity")(raw)
        return layers.Standardize(name=f"{self.name}-standardize")(raw)

    def _pictures(self, raw: Tensor, mask: Tensor) -> list[Tensor]:
        name, is_depth = self.name, isinstance(self.stream, Depth)
        if self.focus and isinstance(self.stream, Frames):
            raw = layers.MotionCrop(self.focus, is_depth, name=f"{name}-focus")([raw, mask])
        height, width = raw.shape[2:4]
        largest = 96 if isinstance(self.stream, Frames) else 48
        pool = min(math.ceil(max(height, width) / largest), height, width)
        pictures, levels = layers.FrameFeatures(
            is_depth, self.causal, pool, name=f"{name}-features"
        )([raw, mask])
        levels = layers.Standardize(name=f"{name}-standardize")(levels)
        if self.stride > 1:
            # Stacked and not skipped: the first convolution then sees motion, at little cost.
            levels, _ = layers.StackSteps(self.stride, name=f"{name}-stack-levels")([levels, mask])
            pictures, mask = layers.StackSteps(self.stride, name=f"{name}-stack")([pictures, mask])
        for index, filters in enumerate(FRAME_FILTERS, 1):
            if pictures.shape[2] * pictures.shape[3] > SMALLEST_PICTURE:
                pictures = layers.FrameConv(
                    filters, 4 if index == 1 else 3, name=f"{name}-frame-conv{index}"
                )(pictures)
                pictures = layers.BatchNorm(name=f"{name}-frame-norm{index}")([pictures, mask])
        values = layers.FlattenSteps(name=f"{name}-flatten")(pictures)
        values = keras.layers.Dropout(self.dropout, name=f"{name}-frame-dropout")(values)
        values = keras.layers.Dense(self.filters, use_bias=False, name=f"{name}-project")(values)
        return [keras.layers.Concatenate(name=f"{name}-with-levels")([values, levels]), mask]


def _strides(total: int) -> list[int]:
    """Three strides whose product is `total`, as even as may be."""
    strides, factor = [1, 1, 1], 2
    while total > 1:
        if total % factor:
            factor += 1
        else:
            total //= factor
            strides[min((2, 0, 1), key=strides.__getitem__)] *= factor
    return strides
