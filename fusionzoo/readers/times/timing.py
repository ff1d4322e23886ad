"""Puts samples on their clock, in seconds, or refuses a clock that cannot be trusted."""

from dataclasses import dataclass, replace

import numpy as np

from fusionzoo.errors import DataError
from fusionzoo.layout import TIME_UNITS, Found, Layout, settle
from fusionzoo.readers.source import MAX_SECONDS, Samples, pace_of, period_of
from fusionzoo.readers.times import repair
from fusionzoo.readers.times.units import first_day, own_unit, unit_in

# A clock of unknown unit is scaled to this period, so that gaps are judged as in a usual sensor.
NOMINAL_PERIOD = 0.02
# Units differ by 60 times or more, and one stream's rates by far less.
ALIKE_RATES = 20
MOST_STRAYS = 3
IGNORE_CLOCK = "or give its rate in <stream>_rate and " + settle("clock", "false")


class BrokenClock(DataError):
    """A clock starts again or jumps, so that its rows are not one recording."""


@dataclass(frozen=True)
class Stamps:
    """A clock's counts, a row each. Dates and times of day come `in_seconds` already.

    `is_local` says that they name no zone, and so may step for daylight saving. `is_open` says
    that only a setting can tell their unit.
    """

    counts: np.ndarray
    name: str = ""
    lines: np.ndarray | None = None
    in_seconds: bool = False
    is_local: bool = False
    date_order: str | None = None
    is_open: bool = False

    def of_rows(self, rows: np.ndarray) -> Stamps:
        lines = np.arange(len(self.counts)) if self.lines is None else self.lines
        return replace(self, counts=self.counts[rows], lines=lines[rows])


def timed(values: np.ndarray, stamps: Stamps, layout: Layout) -> Samples:
    """`values` in order on their clock. A clock that never advances is none."""
    place = "sample" if stamps.lines is None else "line"
    values, stamps = _filled(values, stamps)
    counts = stamps.counts if stamps.in_seconds else repair.unwrapped(stamps.counts)
    if len(counts) > 1 and counts.min() == counts.max():
        return Samples(values, lines=stamps.lines)
    has_wrapped, stamps = counts is not stamps.counts, replace(stamps, counts=counts)
    order = np.arange(len(counts))
    if not np.all(np.diff(counts) > 0):
        order, fault = repair.sorted_rows(values, counts)
        if fault is not None:
            raise BrokenClock(
                f"{place} {_line(stamps, fault)}: its clock goes back there, and sorting would mix "
                f"separate stretches of time. Split the file there, {IGNORE_CLOCK}"
            )
        values, stamps = values[order], stamps.of_rows(order)
        counts = stamps.counts
    if not np.all(np.diff(counts) > 0):
        counts = repair.evened(counts)
    period = period_of(counts)
    own = None if stamps.is_open else own_unit(counts, period, stamps.name, has_wrapped)
    unit = "s" if stamps.in_seconds else _unit(own, pace_of(counts), layout)
    doubt = None
    if unit is None:
        times = (counts - counts[0]) * NOMINAL_PERIOD / period
        doubt = (
            f"its time column advances by {period:g} a row, in an unknown unit. Name the column "
            "time_s, time_ms, time_us or time_ns, or give its samples a second in the manifest's "
            "<stream>_rate column, or " + settle("time_unit", "s, ms, us or ns")
        )
    else:
        times = (counts - (first_day(counts) if unit == "d" else 0)) * _seconds(unit)
        times = repair.without_bursts(times)
    is_local = stamps.is_local or unit == "d"
    leap = _check_gaps(times, order, replace(stamps, is_local=is_local), place, layout)
    rate = None if unit is None or len(times) < 2 else float(f"{1 / pace_of(times):.4g}")
    found = Found(time_unit=unit, date_order=stamps.date_order, rate=rate)
    is_guess = not (stamps.in_seconds or layout.time_unit or unit_in(stamps.name))
    return Samples(values, times, None, doubt, leap, found, is_guess, stamps.lines)


def _line(stamps: Stamps, row: int) -> int:
    return row if stamps.lines is None else int(stamps.lines[row])


def _filled(values: np.ndarray, stamps: Stamps) -> tuple[np.ndarray, Stamps]:
    """A row with no time of its own lies between its neighbours."""
    rows = np.flatnonzero(np.isfinite(stamps.counts))
    if len(rows) == len(values):
        return values, stamps
    if not len(rows):
        raise BrokenClock("its time column is empty. Fill it in, or remove it.")
    known = stamps.counts[rows]
    if len(rows) > 1 and (reach := int(np.median(np.diff(rows))) - 1):
        # Only one row of each packet has a time, so the first and last packets reach further.
        period = np.median(np.diff(known) / np.diff(rows))
        before, after = min(reach, rows[0]), min(reach, len(values) - 1 - rows[-1])
        known = np.r_[known[0] - before * period, known, known[-1] + after * period]
        rows = np.r_[rows[0] - before, rows, rows[-1] + after]
    inside = np.arange(rows[0], rows[-1] + 1)
    counts = np.interp(inside, rows, known)
    return values[inside], replace(stamps.of_rows(inside), counts=counts)


def _seconds(unit: str | float) -> float:
    return TIME_UNITS[unit] if isinstance(unit, str) else unit


def _unit(own: str | None, period: float, layout: Layout) -> str | float | None:
    """The unit that was set, or else the clock's own, or else that of the stream's other files.

    A model keeps its settings for files from any device, so the rate that it knows has a say.
    """
    known = layout.known
    for unit in (layout.time_unit, own, None if own else known.time_unit):
        ratio = period * _seconds(unit) * known.rate if unit and known.rate else 0
        if 1 / ALIKE_RATES < ratio < ALIKE_RATES:
            return unit
    return layout.time_unit or own


def _check_gaps(
    times: np.ndarray, order: np.ndarray, stamps: Stamps, place: str, layout: Layout
) -> str | None:
    """Refuse a jump that is no pause. Returns the error to give if a gap would fill a clip."""
    gaps, period, leap = np.diff(times), pace_of(times), None
    longest = max(repair.NEAR_PERIODS * period, layout.longest_gap or 0)
    is_ordered = len(order) > 1 and np.mean(np.abs(np.diff(order)) == 1) > 0.9
    for at in np.flatnonzero(gaps > longest).tolist():
        gap, rest = gaps[at], times[-1] - times[0] - gaps[at] + period
        is_first, is_last = at < MOST_STRAYS, at >= len(gaps) - MOST_STRAYS
        row = at if is_first and not is_last else at + 1
        jump = f"{place} {_line(stamps, row)}: its clock jumps by {gap:.6g} s"
        remedy = "If the sensor paused, " + settle("longest_gap", f"{np.ceil(gap):.0f}")
        is_moved = is_ordered and abs(order[at + 1] - order[at]) > repair.NEAR_PERIODS
        if is_first != is_last and (gap > rest or is_moved):
            raise BrokenClock(f"{jump}, to or from a stray time. Correct it. {remedy}")
        if stamps.is_local and abs(gap - period - 3600) <= min(2 * period, 1):
            raise BrokenClock(f"{jump}, as for daylight saving. Give times with a zone. {remedy}")
        if gap > MAX_SECONDS:
            raise BrokenClock(f"{jump}, as if it had been set. Split the file there. {remedy}")
        if gap > 100 * rest:
            leap = f"{jump}, and the rest lasts {rest:.3g} s. Give a start and an end. {remedy}"
    return leap
