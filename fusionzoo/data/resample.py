"""Resamples numbers onto a grid, without aliasing and without inventing data in gaps."""

import math
from functools import lru_cache

import numpy as np

from fusionzoo.data.align import Grid
from fusionzoo.errors import DataError
from fusionzoo.readers.source import Samples, period_of

LOBES = 4
# The low-pass edge, as a share of the new Nyquist rate.
CUTOFF = 0.85
# A gap is bridged if it is within either of these.
SHORT_GAP_PERIODS = 5.5
SHORT_GAP_SECONDS = 0.3
# Values of the fine grid that are held at once, which bounds memory on long, wide recordings.
BLOCK_VALUES = 2**22


def resample(
    samples: Samples, grids: list[Grid], zeros_are_missing: bool = False
) -> list[np.ndarray]:
    """One float32 array a grid, with NaN where the stream has no data."""
    count = len(samples.values)
    flat = samples.values.reshape(count, -1)
    if samples.times is None or count < 2:
        period, short_gap = 1 / count, 0.0
        times = (np.arange(count) + 0.5) * period
    else:
        period, short_gap = period_of(samples.times), SHORT_GAP_SECONDS
        # A sample stands for the period that it begins, as a frame does.
        times = samples.times - samples.times[0] + period / 2
    results = []
    for grid in grids:
        margin = (LOBES + 1) * grid.step + max(SHORT_GAP_PERIODS * period, short_gap)
        low, high = np.searchsorted(
            times, [grid.start - margin, grid.start + grid.count * grid.step + margin]
        )
        values = np.array(flat[low:high], np.float32)
        if np.isinf(values).any():
            row = low + int(np.isinf(values).any(axis=1).argmax())
            raise DataError(f"sample {row} is infinite. Correct it, or mark it as missing (NaN).")
        if zeros_are_missing:
            values[~values.any(axis=1)] = np.nan
        result = np.full((grid.count, flat.shape[1]), np.nan, np.float32)
        for rows, channels in _by_blanks(values):
            known = times[low:high][rows]
            if len(known):
                # Merged tables hold a slower sensor's readings in only some of the rows.
                own = max(period, period_of(known)) if len(known) > 2 else period
                gap = max(SHORT_GAP_PERIODS * own, short_gap)
                result[:, channels] = _on_grid(values[rows][:, channels], known, own, gap, grid)
        results.append(result.reshape(grid.count, *samples.values.shape[1:]))
    return results


def _by_blanks(values: np.ndarray) -> list[tuple[np.ndarray | slice, np.ndarray | slice]]:
    """Channels that are blank in the same rows, with the rows in which they are not."""
    known = ~np.isnan(values)
    if known.all():
        return [(slice(None), slice(None))]
    groups: dict[bytes, list[int]] = {}
    for channel, pattern in enumerate(np.packbits(known, axis=0).T):
        groups.setdefault(pattern.tobytes(), []).append(channel)
    return [(known[:, channels[0]], np.array(channels)) for channels in groups.values()]


def _on_grid(
    values: np.ndarray, times: np.ndarray, period: float, gap: float, grid: Grid
) -> np.ndarray:
    centres = grid.centres()
    factor = math.ceil(grid.step / period - 1e-3)
    if factor <= 1:
        result = interpolate(values, np.interp(centres, times, np.arange(len(times))))
    else:
        result = _low_pass(values, times, grid, factor)
    after = np.searchsorted(times, centres)
    padded = np.concatenate([[-np.inf], times, [np.inf]])
    before_time, after_time = padded[after], padded[after + 1]
    distance = np.minimum(centres - before_time, after_time - centres)
    result[(after_time - before_time > gap) & (distance > 0.499 * (grid.step + period))] = np.nan
    return result


def interpolate(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Rows of `values` at fractional `places`."""
    places = np.round(places, 6)
    low = places.astype(int)
    share = (places - low).astype(np.float32)[:, None]
    return values[low] + share * (values[np.minimum(low + 1, len(values) - 1)] - values[low])


@lru_cache(64)
def _taps(factor: int) -> np.ndarray:
    """A Lanczos low-pass filter, as one row of `factor` taps for each step that it spans."""
    steps = (np.arange((2 * LOBES + 1) * factor) + 0.5) / factor - LOBES - 0.5
    taps = np.sinc(CUTOFF * steps) * np.sinc(steps / (LOBES + 0.5))
    return (taps / taps.sum()).astype(np.float32).reshape(-1, factor)


def _low_pass(values: np.ndarray, times: np.ndarray, grid: Grid, factor: int) -> np.ndarray:
    """Interpolate onto an even grid at least as fine as the samples, then filter and decimate."""
    fine = (
        grid.start
        + ((np.arange((grid.count + 2 * LOBES) * factor) + 0.5) / factor - LOBES) * grid.step
    )
    # Mirrored at the ends: holding the last value would let a fast tone through there.
    fine = times[0] + np.abs(fine - times[0])
    fine = times[-1] - np.abs(times[-1] - fine)
    places = np.interp(fine, times, np.arange(len(times)))
    result = np.empty((grid.count, values.shape[1]), np.float32)
    width = max(1, BLOCK_VALUES // len(places))
    for first in range(0, values.shape[1], width):
        block = values[:, first : first + width]
        # Less the first sample, so that a constant channel stays exactly constant.
        even = interpolate(block - block[0], places).reshape(-1, factor, block.shape[1])
        result[:, first : first + width] = block[0] + sum(
            taps @ even[shift : shift + grid.count] for shift, taps in enumerate(_taps(factor))
        )
    return result
