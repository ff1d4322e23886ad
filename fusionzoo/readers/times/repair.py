"""The repairs of a clock that are plainly right: a wrap, rows out of order, and coarse stamps."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fusionzoo.readers.source import pace_of, period_of
from fusionzoo.readers.times.units import epoch_unit, share_even

# A row may be this many periods from its place, or a gap this long, without raising a question.
NEAR_PERIODS = 10
# With this share of steps backwards, the rows are in no order, rather than in a few runs.
SHUFFLED = 0.2
# The most that a computer takes between the rows of one packet.
BURST_SECONDS = 0.002


def unwrapped(counts: np.ndarray, lengths: Iterable[float] = ()) -> np.ndarray:
    """A counter without its overflows, at one of `lengths` if it is known where they can be."""
    steps = np.diff(counts)
    backs, forths = np.sum(steps < 0), np.sum(steps > 0)
    if not (backs and forths):
        return counts
    is_often = min(backs, forths) > SHUFFLED * (backs + forths)
    period, misses = np.median(np.abs(steps[steps != 0])), {}
    for length, slack in [(each, 3 * period) for each in lengths] or _wraps(counts, period):
        jumps = np.abs(steps[np.abs(steps) > length / 2])
        # A short counter overflows every few rows, and only its exact steps tell it from disorder.
        slack = period / 10 if is_often else slack
        if len(jumps) and (miss := np.abs(length - jumps - period).max()) <= slack:
            misses[length] = miss
    return np.unwrap(counts, period=min(misses, key=misses.__getitem__)) if misses else counts


def _wraps(counts: np.ndarray, period: float) -> list[tuple[float, float]]:
    """Where a counter may overflow, and how far from a usual step the one across may be."""
    span = np.ptp(counts)
    binary = [2.0 ** max(8, math.floor(math.log2(span)) + 1)]
    if (counts % 1).any():  # it was divided into seconds
        binary = [2**bits * unit for bits in (16, 24, 32) for unit in (1e-3, 1e-6)]
        binary = [length for length in binary if span <= length]
    # A column may hold only the milliseconds of each second, which must fit exactly.
    exact = [(length, period / 2) for length in (1e3, 1e6, 1e9) if span < length]
    return [(length, max(2 * period, length / 256)) for length in binary] + exact


def _is_fresh(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    flat = values.reshape(len(values), -1)
    same = (flat[1:] == flat[:-1]) | ((flat[1:] != flat[1:]) & (flat[:-1] != flat[:-1]))
    return np.append(True, (np.diff(counts) > 0) | ~same.all(axis=1))


def without_repeats(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop each row that has the time and the values of the row before."""
    fresh = _is_fresh(values, counts)
    return values[fresh], counts[fresh]


def sorted_rows(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, int | None]:
    """The rows in time's order, without repeats, and the row at fault if sorting is no repair."""
    rows = np.arange(len(counts))
    if (np.diff(counts) <= 0).all() and counts[0] > counts[-1]:  # newest first
        rows = rows[::-1]
    own, flat = counts[rows], values[rows].reshape(len(rows), -1)
    order = np.argsort(own, kind="stable")
    ranked, fresh = own[order], _is_fresh(flat[order], own[order])
    shared = np.unique(ranked[1:][fresh[1:] & (np.diff(ranked) == 0)])
    is_coarse = len(shared) >= max(1, 0.05 * len(np.unique(ranked)))
    if is_coarse:  # equal rows are then a sensor that lay still, unless they come back later
        is_late = own < np.maximum.accumulate(own)
        if is_late.any():
            is_late &= pd.DataFrame(flat).assign(time=own).duplicated().to_numpy()
        fresh = ~is_late[order]
    order = order[fresh]
    kept = np.sort(order)
    fault = _disorder(flat[kept], own[kept])
    if fault is None and is_coarse:
        fault = _parted_tick(own[kept])
    return rows[order], None if fault is None else int(rows[kept[fault]])


def _parted_tick(counts: np.ndarray) -> int | None:
    """A row far from others of its time, which leaves its place among them unknown."""
    order = np.argsort(counts, kind="stable")
    is_parted = (np.diff(counts[order]) == 0) & (np.diff(order) > 2 * NEAR_PERIODS)
    is_coarse = len(counts) >= 4 * len(np.unique(counts))
    return int(order[1:][is_parted].min()) if is_coarse and is_parted.any() else None


def _disorder(values: np.ndarray, counts: np.ndarray) -> int | None:
    """Where the clock starts again or steps back, as opposed to rows having changed places."""
    steps, ticks = np.diff(counts), np.diff(np.unique(counts))
    if not (steps < 0).any():
        return None
    fault, near = int(steps.argmin()) + 1, NEAR_PERIODS * np.median(ticks)
    if np.mean(steps < 0) >= SHUFFLED:
        is_clock = epoch_unit(counts) or (share_even(ticks, 0.5) >= 0.6 and ticks.max() <= near)
        is_fine = len(ticks) + 1 >= 0.9 * len(counts)
        return None if is_fine and (is_clock or -steps.min() <= near) else fault
    if ticks.max() > 1.01 * max(steps.max(), near):  # sorting would open a gap
        return fault
    if (stray := _stray(counts)) is not None:
        return stray
    # A merged table may hold one sensor's rows after the other's.
    patterns = {known.tobytes(): known for known in (values == values).T}
    return fault if any(_is_blend(counts[known]) for known in patterns.values()) else None


def _stray(counts: np.ndarray) -> int | None:
    """A row that holds a place in the file, but whose time is far off and is another row's."""
    ranked, steps = np.sort(counts), np.abs(np.diff(counts))
    period = np.median(steps[steps > 0])
    padded = np.r_[counts[1] - 2 * period, counts, counts[-2] + 2 * period]
    before, after = padded[:-2], padded[2:]
    holds_a_place = np.abs(after - before - 2 * period) < period / 2
    for row in np.flatnonzero(holds_a_place & (np.abs(counts - before) > NEAR_PERIODS * period)):
        near = np.searchsorted(ranked, counts[row] + np.array([-0.6, 0.6]) * period)
        if near[1] - near[0] > 1:
            return int(row)
    return None


def _is_blend(counts: np.ndarray) -> bool:
    """Whether sorting would thread runs of rows through each other."""
    steps, places = np.diff(counts), np.argsort(np.argsort(counts, kind="stable"))
    if not ((steps < 0).any() and (steps > 0).any()):
        return False
    follows = (steps >= 0) & (steps <= 1.5 * np.median(steps[steps > 0]))
    backs, furthest = np.sum(steps < 0), np.abs(places - np.arange(len(places))).max()
    if backs > 3 and furthest <= 2 * NEAR_PERIODS:  # packets that overlap a little, again and again
        return False
    # A row that came late parts only a few neighbours.
    return bool(np.sum(follows & (np.diff(places) > 1)) > 4 * backs)


def without_bursts(times: np.ndarray) -> np.ndarray:
    """Rows that were stamped as they arrived, several at once, at the sensor's steady rate."""
    is_new = np.append(True, np.diff(times) > min(pace_of(times) / 10, BURST_SECONDS))
    if not 1 < is_new.sum() < 0.4 * len(times) or period_of(times[is_new]) > 2:
        return times
    return evened(times[is_new][np.cumsum(is_new) - 1])


def spread(counts: np.ndarray, tick: float) -> np.ndarray:
    """Rows that share a time on a coarse clock, spaced evenly over at most its usual `tick`."""
    ticks, first, shares = np.unique(counts, return_index=True, return_counts=True)
    lengths = np.minimum(np.diff(ticks, append=np.inf), tick)
    place = np.arange(len(counts)) - np.repeat(first, shares)
    return np.asarray(counts + place * np.repeat(lengths / shares, shares))


def evened(counts: np.ndarray) -> np.ndarray:
    """A whole recording's coarse times, at the sensor's steady rate.

    A run of ticks begins and ends within one, so its first and last hold fewer rows than others.
    """
    ticks, first, shares = np.unique(counts, return_index=True, return_counts=True)
    tick = period_of(ticks)
    times, usual = spread(counts, tick), np.median(shares[1:-1] if len(ticks) > 2 else shares.max())
    if len(counts) < 1.2 * len(ticks):  # a fine clock, with a few collisions
        return times
    edges = np.r_[0, np.flatnonzero(np.diff(ticks) > 1.75 * tick) + 1, len(ticks)]
    for low, high in np.c_[edges[:-1], edges[1:]][np.diff(edges) > 1]:
        rows, when = first[low + 1 : high], ticks[low + 1 : high]
        period = (when[-1] - when[0]) / (rows[-1] - rows[0]) if len(rows) > 1 else tick / usual
        start, end = first[low], rows[-1] + shares[high - 1]
        line = when[0] + (np.arange(start, end) - rows[0]) * period
        # Packets of one size are stamped as they arrive, a little early or late.
        are_packets = (shares[low + 1 : high - 1] == usual).all()
        if np.abs(line[rows - start] - when).max() <= max(1.5 * period, are_packets * tick / 2):
            is_within = line[0] >= ticks[low] - tick / 2 and line[-1] < when[-1] + 1.25 * tick
            times[start:end] = line if is_within else times[start:end]
        else:  # the rate varies, so only the two ends are drawn in
            step = tick / np.maximum(usual, shares[[low, high - 1]])
            times[start : rows[0]] = when[0] - step[0] * np.arange(shares[low], 0, -1)
            times[rows[-1] : end] = when[-1] + step[1] * np.arange(shares[high - 1])
    return times if (np.diff(times) > 0).all() else spread(counts, tick)
