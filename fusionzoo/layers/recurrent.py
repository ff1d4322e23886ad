"""The LSTM."""

from typing import Any

import keras
from keras import ops

from fusionzoo.layers.base import Layer, Tensor, register, spread

# Up to this many steps, a flat graph is faster than a loop.
UNROLL_STEPS = 32


@register
class LSTM(Layer):
    """An LSTM over `[values, mask]`. A missing step keeps the state and gives zeros.

    The weights are those of `keras.layers.LSTM`. Unlike that layer, it projects all inputs in one
    product before the loop, and never uses cuDNN, which refuses gaps.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__({"units": units}, **kwargs)

    def build(self, shapes: list[tuple[int, ...]]) -> None:
        units = self.units
        self.kernel = self.add_weight(name="kernel", shape=(shapes[0][-1], 4 * units))
        self.recurrent_kernel = self.add_weight(
            name="recurrent_kernel", shape=(units, 4 * units), initializer="orthogonal"
        )
        open_forget_gate = keras.initializers.Constant(
            [0.0] * units + [1.0] * units + [0.0] * 2 * units
        )
        self.bias = self.add_weight(name="bias", shape=(4 * units,), initializer=open_forget_gate)

    def call(self, inputs: list[Tensor]) -> Tensor:
        values, mask = inputs
        drives = ops.matmul(ops.transpose(values, (1, 0, 2)), self.kernel) + self.bias
        present = ops.transpose(mask)[..., None]
        recurrent = ops.convert_to_tensor(self.recurrent_kernel)

        def step(state: tuple[Tensor, Tensor], given: tuple[Tensor, Tensor]) -> tuple[Any, Any]:
            (hidden, cell), (drive, here) = state, given
            enter, forget, candidate, leave = ops.split(
                drive + ops.matmul(hidden, recurrent), 4, -1
            )
            new_cell = ops.sigmoid(forget) * cell + ops.sigmoid(enter) * ops.tanh(candidate)
            new_hidden = ops.sigmoid(leave) * ops.tanh(new_cell)
            state = ops.where(here, new_hidden, hidden), ops.where(here, new_cell, cell)
            return state, state

        zeros = ops.zeros((ops.shape(values)[0], self.units), values.dtype)
        state, length = (zeros, zeros), values.shape[1]
        if length is not None and length <= UNROLL_STEPS:
            steps = []
            for given in zip(
                ops.unstack(drives, length), ops.unstack(present, length), strict=True
            ):
                state, _ = step(state, given)
                steps.append(state[0])
            outputs = ops.stack(steps, 1)
        else:
            outputs = ops.transpose(ops.scan(step, state, (drives, present))[1][0], (1, 0, 2))
        return outputs * spread(mask, outputs)

    def compute_output_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        return (*shapes[0][:2], self.units)
