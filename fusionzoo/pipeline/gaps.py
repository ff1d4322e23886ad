"""Where a stream's samples pause for longer than resampling bridges."""

import numpy as np

from fusionzoo.kinds.common.resample import BLOCK_VALUES, longest_bridge
from fusionzoo.readers.source import Samples


def unbroken(samples: Samples, zeros_are_missing: bool = False) -> list[tuple[int, int]]:
    """The first and last sample of each stretch of readings. A blank sample is none."""
    values, filled = samples.values, []
    size = max(1, BLOCK_VALUES // values[0].size)
    for at in range(0, len(values), size):
        block = np.reshape(values[at : at + size], (-1, values[0].size))
        filled.append(~np.isnan(block).all(1) & (block.any(1) | (not zeros_are_missing)))
    rows = np.flatnonzero(np.concatenate(filled))
    if not len(rows):
        return []
    times = rows if samples.times is None else samples.times[rows]
    breaks = np.flatnonzero(np.diff(times) > longest_bridge(samples.period))
    firsts, lasts = rows[np.r_[0, breaks + 1]], rows[np.r_[breaks, -1]]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))
