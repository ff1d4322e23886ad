"""Layers without weights that turn raw streams into features. NaN stands for "missing".

A `causal` layer uses nothing of later steps. The others may use the whole clip's statistics.
"""

import math
from collections.abc import Sequence

import numpy as np
from keras import ops

from fusionzoo.layers.base import PORTABLE, Float32, Layer, Tensor, traced_for
from fusionzoo.layers.masking import filled, finite, flatten_steps, known_mean, spread, step_mean
from fusionzoo.layers.memory import so_far, with_past

NAN = float("nan")
OUTLINE_SIDE = 32


class Presence(Float32):
    """Which steps are present: those with a number in a float stream, or not all zeros."""

    def call(self, values: Tensor) -> Tensor:
        axes = tuple(range(2, len(values.shape)))
        if "float" in str(values.dtype):
            return ops.any(finite(values), axes)
        return ops.max(ops.cast(values, "float32"), axes) > 0


class Pose(Float32):
    """Joints about the body's centre and in units of its size, as one vector a step."""

    causal: bool = False

    def call(self, joints: Tensor) -> Tensor:
        known, axes = finite(joints), (2,) if self.causal else (1, 2)
        centred = joints - known_mean(joints, known, axes)
        size = ops.sqrt(known_mean(ops.square(centred), known, (*axes, 3)))
        return flatten_steps(centred / ops.maximum(size, 1e-12))


class JointPairs(Float32):
    """Wu and Shao's differences between the chosen `joints`: within a frame (posture), against
    the frame before (motion) and against the first (offset). Nine joints in 3-D give 594 values.
    """

    joints: Sequence[int]

    def call(self, inputs: list[Tensor]) -> Tensor:
        now, mask = ops.take(inputs[0], np.array(self.joints), axis=2), inputs[1]
        count = len(self.joints)
        upper, every = np.triu_indices(count, 1), np.indices((count, count)).reshape(2, -1)
        known = filled(now)
        others = (
            (now, upper),
            (with_past(now, 1, NAN)[:, :-1], every),
            (so_far(first_step, known, mask)[0], every),
        )
        differences = [
            ops.take(now, own, axis=2) - ops.take(other, theirs, axis=2)
            for other, (own, theirs) in others
        ]
        return flatten_steps(ops.concatenate(differences, 2))

    def compute_output_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        count = len(self.joints)
        return (*shapes[0][:2], (math.comb(count, 2) + 2 * count**2) * shapes[0][-1])


def first_step(values: Tensor, mask: Tensor) -> Tensor:
    return step_mean(values, mask & ops.equal(ops.cumsum(ops.cast(mask, "int32"), 1), 1))


class Filled(Layer):
    """Zeros in place of NaN."""

    def call(self, values: Tensor) -> Tensor:
        return filled(values)


class WithVelocity(Float32):
    """Each step's values, followed by their change since the step before."""

    def call(self, values: Tensor) -> Tensor:
        return ops.concatenate([values, values - with_past(values, 1, NAN)[:, :-1]], -1)


class FrameFeatures(Float32):
    """From `[frames, mask]`: pictures of unit contrast beside what moves in them, and levels.

    The levels, a mean and a deviation a step and plane, keep what the scaling takes out.
    With `depth`, counts of 0 and 1 are "no reading", and a plane marks where there is one.
    """

    depth: bool = False
    causal: bool = False
    pool: int = 1

    def call(self, inputs: list[Tensor]) -> list[Tensor]:
        frames, mask = ops.cast(inputs[0], "float32"), inputs[1]
        if len(frames.shape) == 4:
            frames = ops.expand_dims(frames, -1)
        known = frames > 1 if self.depth else finite(frames)
        mean = known_mean(frames, known, (2, 3))
        variance = known_mean(ops.square(frames - mean), known, (2, 3))
        levels = flatten_steps(ops.concatenate([mean, ops.sqrt(variance)], -1))
        if not self.causal:
            centre = step_mean(mean, mask)
            mean, variance = centre, step_mean(variance + ops.square(mean - centre), mask)
        deviation = ops.sqrt(ops.mean(variance, -1, keepdims=True)) + 1e-4 * ops.abs(mean) + 1e-12
        pictures = ops.where(known, (frames - mean) / deviation, 0.0)
        if self.depth:
            readings = 2 * ops.cast(known, "float32")
            pictures = ops.concatenate([ops.clip(pictures, -4, 4), readings], -1)
        if self.pool > 1:
            flat = ops.reshape(pictures, (-1, *pictures.shape[2:]))
            flat = ops.average_pool(flat, self.pool, self.pool, data_format="channels_last")
            pictures = ops.reshape(flat, (-1, ops.shape(pictures)[1], *flat.shape[1:]))
        present = spread(mask, pictures)
        if self.causal:
            moving = (pictures - with_past(pictures, 1)[:, :-1]) * with_past(present, 1)[:, :-1]
        else:
            moving = pictures - step_mean(pictures, mask)
        pictures = ops.concatenate([pictures, 3 * moving], -1) * present
        return [pictures, ops.where(ops.expand_dims(mask, -1), levels, NAN)]


def picture_outline(frames: Tensor, depth: bool) -> Tensor:
    """For each step and plane: the logarithms of its size, contrast and grain, and how much of it
    has a reading. Video's count in relation to its size, since light changes.
    """
    height, width = frames.shape[2:4]
    rows, columns = (-(-side // OUTLINE_SIDE) for side in (height, width))
    flat = ops.reshape(frames, (-1, height, width, math.prod(frames.shape[4:])))
    flat = ops.cast(flat, "float32") if traced_for(PORTABLE) else flat  # which cannot cut uint16
    flat = ops.cast(flat[:, ::rows, ::columns, :4], "float32")
    is_float = "float" in str(frames.dtype)
    known = flat > 1 if depth else finite(flat)
    present = ops.any(known if is_float else flat > 0, (1, 2, 3), keepdims=True)

    def size(values: Tensor, where: Tensor) -> Tensor:
        return ops.sqrt(known_mean(ops.square(values), where, (1, 2)))

    whole, contrast = size(flat, known), size(flat - known_mean(flat, known, (1, 2)), known)
    grain = size(flat[:, :, 1:] - flat[:, :, :-1], known[:, :, 1:] & known[:, :, :-1])
    least = 0.01 * whole + (1e-3 if is_float else 1.0)
    parts = [ops.log(each + least) for each in (whole, contrast, grain)]
    if not (depth or is_float):
        parts = [each - parts[0] for each in parts[1:]]
    parts.append(4 * ops.mean(ops.cast(known, "float32"), (1, 2), keepdims=True))
    outline = ops.where(present, ops.concatenate(parts, -1), NAN)
    return ops.reshape(outline, (-1, ops.shape(frames)[1], outline.shape[-1]))
