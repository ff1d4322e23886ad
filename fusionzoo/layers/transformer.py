"""The parts of transformers that Keras lacks, in operations that every export format has."""

import math

import numpy as np
from keras import ops

from fusionzoo.layers.base import Float32, Layer, Tensor
from fusionzoo.layers.masking import pad_time

CUBIC = -0.75  # PyTorch's bicubic kernel


class Attention(Layer):
    """From `[queries, keys, values]`, and perhaps a mask of the tokens that may be attended to."""

    heads: int

    def call(self, inputs: list[Tensor]) -> Tensor:
        _, count, width = inputs[0].shape
        queries, keys, values = (
            ops.transpose(
                ops.reshape(x, (-1, count, self.heads, width // self.heads)), (0, 2, 1, 3)
            )
            for x in inputs[:3]
        )
        scores = ops.matmul(queries * math.sqrt(self.heads / width), ops.swapaxes(keys, 2, 3))
        for mask in inputs[3:]:
            scores += ops.reshape(ops.cast(mask, scores.dtype) - 1, (-1, 1, 1, count)) * 1e4
        mixed = ops.matmul(ops.softmax(scores), values)
        return ops.reshape(ops.transpose(mixed, (0, 2, 1, 3)), (-1, count, width))

    def compute_output_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        return shapes[0]


class Gelu(Layer):
    """Exact, by `erf`. TensorFlow's own uses `erfc`, which ONNX lacks."""

    def call(self, values: Tensor) -> Tensor:
        return 0.5 * values * (1 + ops.erf(values * math.sqrt(0.5)))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


class LayerScale(Layer):
    """A factor for each channel."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.lambda1 = self.add_weight(name="lambda1", shape=shape[-1:], initializer="ones")

    def call(self, values: Tensor) -> Tensor:
        return values * self.lambda1

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


class PatchTokens(Layer):
    """A class token and then a map's patches, with positions that were learned for `side` x `side`
    and are resized to the map.
    """

    side: int

    def build(self, shape: tuple[int, ...]) -> None:
        self.cls_token = self.add_weight(name="cls_token", shape=(1, 1, shape[-1]))
        size = (1, 1 + self.side**2, shape[-1])
        self.position_embeddings = self.add_weight(name="position_embeddings", shape=size)

    def call(self, patches: Tensor) -> Tensor:
        _, height, width, channels = patches.shape
        first, grid = self.position_embeddings[:, :1], self.position_embeddings[0, 1:]
        rows, columns = (ops.cast(_bicubic(self.side, n), patches.dtype) for n in (height, width))
        grid = ops.matmul(rows, ops.reshape(grid, (self.side, -1)))
        grid = ops.matmul(columns, ops.reshape(grid, (height, self.side, channels)))
        added = ops.concatenate([self.cls_token + first, ops.reshape(grid, (1, -1, channels))], 1)
        return pad_time(ops.reshape(patches, (-1, height * width, channels)), 1, 0) + added

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], 1 + shape[1] * shape[2], shape[3])


def _bicubic(old: int, new: int) -> np.ndarray:
    """(new, old) weights that resize one axis."""
    places = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(places) + np.arange(-1, 3)
    apart = np.abs(taps - places)
    near = ((CUBIC + 2) * apart - (CUBIC + 3)) * apart**2 + 1
    weights = np.where(apart <= 1, near, CUBIC * (((apart - 5) * apart + 8) * apart - 4))
    chosen = np.clip(taps, 0, old - 1)[..., None] == np.arange(old)
    return np.asarray((weights[..., None] * chosen).sum(1), np.float32)


class Positions(Layer):
    """Adds to each token the first of `most` learned positions."""

    most: int

    def build(self, shape: tuple[int, ...]) -> None:
        self.weight = self.add_weight(name="weight", shape=(self.most, shape[-1]))

    def call(self, tokens: Tensor) -> Tensor:
        return tokens + self.weight[: tokens.shape[1]]

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


class Masked(Float32):
    """`[tokens, mask]` with zeros, or with NaN if `as_missing`, where the mask is false."""

    as_missing: bool = False

    def call(self, inputs: list[Tensor]) -> Tensor:
        other = float("nan") if self.as_missing else 0.0
        return ops.where(ops.expand_dims(inputs[1], -1), inputs[0], other)

    def compute_output_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        return shapes[0]
