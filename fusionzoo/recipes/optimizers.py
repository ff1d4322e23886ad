"""Optimisers in which some weights learn at a fixed multiple of the rate.

One rate drives them all, so a schedule or `ReduceLROnPlateau` keeps the ratio.
"""

import re
from typing import Any

import keras

from fusionzoo.layers.base import Tensor, register


class _TwoRates(keras.optimizers.Optimizer):
    """Weights whose path matches the pattern `faster` learn `factor` times as fast."""

    def __init__(self, *args: Any, faster: str, factor: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.faster, self.factor = faster, factor
        self.exclude_from_weight_decay(var_names=[faster])

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        is_faster = re.search(self.faster, getattr(variable, "path", variable.name))
        super().update_step(gradient, variable, learning_rate * (self.factor if is_faster else 1))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "faster": self.faster, "factor": self.factor}


class _FusedMomentum(keras.optimizers.SGD):
    """The same update in one pass over memory, which matters for C3D's dense layers."""

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        if keras.backend.backend() != "tensorflow" or not self.momentum:
            super().update_step(gradient, variable, learning_rate)
            return
        import tensorflow as tf

        velocity = self.momentums[self._get_variable_index(variable)]
        tf.raw_ops.ResourceApplyKerasMomentum(
            var=variable.handle,
            accum=velocity.value.handle,
            lr=tf.cast(learning_rate, variable.dtype),
            grad=tf.convert_to_tensor(gradient),
            momentum=tf.cast(self.momentum, variable.dtype),
            use_nesterov=self.nesterov,
        )


@register
class TwoRateSGD(_TwoRates, _FusedMomentum):
    pass


@register
class TwoRateAdamW(_TwoRates, keras.optimizers.AdamW):
    pass
