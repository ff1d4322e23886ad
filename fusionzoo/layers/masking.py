"""Tests for missing values, and statistics and shapes of masked sequences."""

import math
from typing import Any

import keras
from keras import ops

from fusionzoo.layers.base import Tensor


def finite(values: Tensor) -> Tensor:
    """`ops.isfinite`, as a comparison, which every export format has."""
    return ops.abs(values) < float("inf")


def filled(values: Tensor) -> Tensor:
    return ops.where(finite(values), values, ops.cast(0, values.dtype))


def log_of(values: Tensor) -> Tensor:
    """LiteRT's own logarithm turns NaN into a number."""
    return ops.where(finite(values), ops.log(values), float("nan"))


def as_missing(values: Tensor) -> Tensor:
    """Still computed from `values`, so that an export keeps the input."""
    values = ops.convert_to_tensor(values)
    factor = float("nan") if "float" in str(values.dtype) else 0.0
    return ops.cast(ops.cast(values, "float32") * factor, values.dtype)


def spread(mask: Tensor, like: Tensor) -> Tensor:
    """A (batch, time) mask as 0s and 1s that broadcast over `like`."""
    weights = ops.cast(mask, like.dtype)
    # Not by indexing with None, which LiteRT lacks where both the batch and the length are open.
    while len(weights.shape) < len(like.shape):
        weights = ops.expand_dims(weights, -1)
    return weights


def known_mean(values: Tensor, known: Tensor, axes: tuple[int, ...]) -> Tensor:
    """The mean of `values` where `known` is true, or 0 if it is nowhere."""
    count = ops.sum(ops.cast(known, values.dtype), axes, keepdims=True)
    return ops.sum(ops.where(known, values, 0.0), axes, keepdims=True) / ops.maximum(count, 1.0)


def over_time(values: Tensor) -> Tensor:
    """The mean of each channel's numbers, as one step."""
    return known_mean(values, finite(values), (1,))


def length_of(vectors: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(ops.square(vectors), -1, keepdims=True) + 1e-12)


def step_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean over present steps, keeping a time axis of length 1."""
    weights = spread(mask, values)
    count = ops.maximum(ops.sum(weights, 1, keepdims=True), 1.0)
    return ops.sum(values * weights, 1, keepdims=True) / count


def flatten_steps(values: Tensor) -> Tensor:
    return ops.reshape(values, (-1, ops.shape(values)[1], math.prod(values.shape[2:])))


def pad_time(values: Tensor, before: int, after: int, value: float = 0) -> Tensor:
    widths = [(0, 0), (before, after), *[(0, 0)] * (len(values.shape) - 2)]
    return ops.pad(values, widths, constant_values=value)


def in_groups(values: Tensor, size: int) -> Tensor:
    """(batch, time, ...) as (batch, time / size, size, ...), padded with zeros at the end."""
    length = values.shape[1]
    if length is not None and length % size:
        values = pad_time(values, 0, -length % size, ops.cast(0, values.dtype))
    groups = ops.shape(values)[1] // size
    return ops.reshape(values, (-1, groups, size, *values.shape[2:]))


def shorter(shape: tuple[int | None, ...], stride: int) -> tuple[int | None, int | None]:
    """(batch, time) after a stride."""
    return shape[0], None if shape[1] is None else -(-shape[1] // stride)


def sequence_spec(layer: Any, lead: tuple[int | None, ...], *step: int) -> list[Any]:
    return [keras.KerasTensor((*lead, *step), layer.compute_dtype), keras.KerasTensor(lead, "bool")]
