"""Channels of a clip of joints, (batch, time, joints, dims), in any order and unit, with y up.
NaN stands for "missing".
"""

import math

import numpy as np
from keras import ops

from fusionzoo.layers.base import Float32, Tensor
from fusionzoo.layers.features.descriptors import Measured
from fusionzoo.layers.masking import finite, flatten_steps, known_mean, length_of, over_time

MOST_STEPS, MOST_LINES = 32, 200


class Body(Float32):
    """About the clip's middle, in units of the body's size, and in fewer steps if it has many."""

    def call(self, joints: Tensor) -> Tensor:
        joints = joints[:, :: math.ceil(joints.shape[1] / MOST_STEPS)]
        known = finite(joints)
        joints = joints - known_mean(joints, known, (1, 2))
        apart = ops.square(joints - known_mean(joints, known, (2,)))
        return joints / ops.maximum(ops.sqrt(3 * known_mean(apart, known, (1, 2, 3))), 1e-12)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], math.ceil(shape[1] / math.ceil(shape[1] / MOST_STEPS)), *shape[2:])


class Lines(Float32):
    """The length and slope of the line between each two joints, or between some if they are many.
    Neither changes as the body turns.
    """

    def call(self, joints: Tensor) -> Tensor:
        pairs = np.array(np.triu_indices(joints.shape[2], 1), "int32")
        first, second = pairs[:, np.random.RandomState(0).permutation(pairs.shape[1])[:MOST_LINES]]
        lines = ops.take(joints, first, axis=2) - ops.take(joints, second, axis=2)
        lengths = length_of(lines)
        return flatten_steps(ops.concatenate([lengths, lines[..., 1:2] / (lengths + 0.05)], -1))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:2], 2 * min(math.comb(shape[2], 2), MOST_LINES))


class Speeds(Float32):
    """The square root of each joint's speed."""

    def call(self, joints: Tensor) -> Tensor:
        change = joints - ops.concatenate([joints[:, :1], joints[:, :-1]], 1)
        return flatten_steps(ops.sqrt(length_of(change) + 1e-3))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[:3]


class Facing(Measured):
    """Joints in 3-D, turned about the vertical so that the clip starts most like the training
    clips' usual `stance`. So it needs no names of joints.
    """

    def build(self, shape: tuple[int, ...]) -> None:
        self.stance = self.statistic("stance", (shape[2], 2), "ones")

    @staticmethod
    def _start(joints: Tensor) -> Tensor:
        """(batch, joints, 2): the first quarter of each clip, seen from above."""
        start = joints[:, : math.ceil(joints.shape[1] / 4), :, ::2]
        return over_time(start - known_mean(start, finite(start), (2,)))[:, 0]

    def measure(self, values: np.ma.MaskedArray) -> None:
        starts = ops.convert_to_numpy(self._start(values.filled(np.nan).astype("f4"))) @ (1, 1j)
        # As complex numbers, a turn is a factor, so the usual stance is the first singular vector.
        stance = np.linalg.svd(starts, full_matrices=False)[2][0]
        stance *= np.exp(1j * np.angle((starts @ stance.conj()).sum()))
        self.stance.assign(np.stack([stance.real, stance.imag], 1))

    def call(self, joints: Tensor) -> Tensor:
        start, stance = self._start(joints), ops.convert_to_tensor(self.stance)
        cosine = ops.sum(start * stance, (1, 2)) + 1e-4  # with no stance to go by, it is not turned
        sine = ops.sum(start[..., 1] * stance[:, 0] - start[..., 0] * stance[:, 1], 1)
        length = ops.sqrt(ops.square(cosine) + ops.square(sine) + 1e-12)
        cosine, sine = (ops.reshape(each / length, (-1, 1, 1, 1)) for each in (cosine, sine))
        x, y, z = ops.split(joints, 3, -1)
        return ops.concatenate([x * cosine + z * sine, y, z * cosine - x * sine], -1)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape
