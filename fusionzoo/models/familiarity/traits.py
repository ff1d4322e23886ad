"""A stream's traits: the level, variation and roughness of a few values of each step.

No weight shapes them, so they show what training taught the network to overlook.
"""

import numpy as np
from keras import ops

from fusionzoo.layers.base import Tensor
from fusionzoo.layers.features.steps import NAN, first_step
from fusionzoo.layers.masking import filled, finite, in_groups, log_of, pad_time, step_mean
from fusionzoo.layers.memory import current_memory, so_far, with_past
from fusionzoo.models.stems import stem_of
from fusionzoo.spec import Spec

MOST_CHANNELS = 64


def steps_of(spec: Spec, name: str, raw: Tensor) -> Tensor:
    """(batch, time, channels), with NaN where they are missing."""
    values = stem_of(spec.streams[name]).outline(raw, causal=not spec.steps)
    if (width := values.shape[-1]) <= MOST_CHANNELS:
        return values
    return ops.take(values, np.linspace(0, width - 1, MOST_CHANNELS).astype("int32"), axis=2)


def moments(values: Tensor, multiple: int, window: int, look_ahead: int) -> tuple[Tensor, Tensor]:
    """The mean, deviation and usual change of each channel, side by side, and whether there is
    enough data for them. They are of the whole clip or, with a `window`, around each step.
    """
    change = values - with_past(values, 1, NAN)[:, :-1]
    known, paired = (ops.cast(finite(each), "float32") for each in (values, change))
    values, change, mask = filled(values), filled(change), ops.any(known > 0, -1)
    # About a clip's first step, or float32 would lose the variance of a sensor at rest.
    anchor = 0.0 if window else so_far(first_step, values, mask)[0]
    values = (values - anchor) * known
    sums = ops.concatenate([known, values, ops.square(values), paired, ops.square(change)], -1)
    if window:
        sums = _around(ops.mean(in_groups(sums, multiple), 2), window, look_ahead)
    else:
        sums = so_far(step_mean, sums, mask, mean=True)[0]
    known, first, second, paired, change = ops.split(sums, 5, -1)
    mean, is_known = first / ops.maximum(known, 1e-9), known > (0.3 if window else 0.0)
    variance = ops.maximum(second / ops.maximum(known, 1e-9) - ops.square(mean), 0.0)
    parts = mean + anchor, ops.sqrt(variance), ops.sqrt(change / ops.maximum(paired, 1e-9))
    return ops.concatenate([ops.where(is_known, p, NAN) for p in parts], -1), ops.any(is_known, -1)


def _around(steps: Tensor, window: int, look_ahead: int) -> Tensor:
    """Chunk by chunk, the means come `look_ahead` steps late, as the scores do."""
    after = min(look_ahead, window // 2)
    if current_memory():
        length = ops.shape(steps)[1] + window - 1
        padded = with_past(steps, window - 1 - after + look_ahead)[:, :length]
    else:
        padded = pad_time(steps, window - 1 - after, after)
    return ops.average_pool(padded, window, 1, data_format="channels_last")


def traits_of(measured: Tensor, floor: np.ndarray) -> Tensor:
    """Deviations and changes count by their ratios, down to a `floor`. The fourth trait is 1 for
    white noise, which their logarithms would hardly tell from a brisk movement.
    """
    mean, deviation, change = ops.split(measured, 3, -1)
    whiteness = ops.square(change / (deviation + floor)) / 2
    logs = log_of(deviation + floor), log_of(change + floor)
    return ops.concatenate([mean, *logs, whiteness], -1)
