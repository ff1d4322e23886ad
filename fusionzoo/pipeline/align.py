"""Puts a row's streams on one clock, and lays the steps of a spec over it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fusionzoo.errors import DataError
from fusionzoo.kinds import Grid
from fusionzoo.readers.source import Clock
from fusionzoo.readers.times.units import EPOCH_RANGE
from fusionzoo.spec import Spec

DURATION_TOLERANCE = 0.1
# A sensor may stop early, but a clock in the wrong unit outlasts the others by more than this.
MOST_LONGER = 4
MAX_SAMPLE_BYTES = 2**30
# Clocks jitter, and tracks of one file end a little apart.
EDGE_SECONDS = 0.25

type Time = float | None
type Part = tuple[float, float]  # of a span, as shares of it
ALL = (0.0, 1.0)


@dataclass(frozen=True)
class Timeline:
    """A recording's extent, and when each stream begins on its clock.

    `timed` is false if no stream has a clock. The recording then runs from 0 to 1.
    """

    start: float
    end: float
    begins: Mapping[str, float]
    stretched: frozenset[str]
    timed: bool

    def window(self, start: Time, end: Time, in_seconds: bool = False) -> tuple[float, float]:
        is_whole = start is None and end is None
        if not self.timed and (in_seconds or not is_whole):
            raise DataError(
                "times are in seconds, but no stream has a clock. Give a stream's samples a "
                "second in a <stream>_rate column."
            )
        if is_whole:
            return self.start, self.end
        first, last = start or 0.0, self.end if end is None else end
        if first >= self.end or last - self.end > max(EDGE_SECONDS, (last - first) / 2):
            raise DataError(
                f"it asks for {first:g} to {last:g} s, but the recording ends at {self.end:.2f} s. "
                "Give start and end in seconds from the start of the recording."
            )
        return first, last

    def grids(self, spec: Spec, start: Time, end: Time, part: Part = ALL) -> dict[str, Grid]:
        """Each stream's steps, on its own clock."""
        grids, (first, last) = {}, self.window(start, end)
        span = first + part[0] * (last - first), last - (1 - part[1]) * (last - first)
        for name in spec.streams:
            grid, begins = grid_over(spec, name, *span), self.begins.get(name, 0.0)
            unit = self.end - self.start if name in self.stretched else 1.0
            grids[name] = Grid((grid.start - begins) / unit, grid.step / unit, grid.count)
        return grids


def grid_over(spec: Spec, name: str, first: float, last: float) -> Grid:
    """A stream's steps from one time to another."""
    stream = spec.streams[name]
    count = stream.length(steps_in(spec, last - first))
    if count * math.prod(stream.shape) * np.dtype(stream.dtype).itemsize > MAX_SAMPLE_BYTES:
        raise DataError(
            f"{count:,} steps of {name} are past the limit of {MAX_SAMPLE_BYTES // 2**20} MiB "
            "a sample. Cut the recording into rows with start and end."
        )
    step = 1 / (spec.rate * stream.multiple) if spec.rate else (last - first) / count
    return Grid(first, step, count)


def steps_in(spec: Spec, seconds: float) -> int:
    return spec.steps or max(1, math.ceil(seconds * (spec.rate or 0) - 1e-3))


def is_absolute(time: float) -> bool:
    return time > EPOCH_RANGE[0]


def align(clocks: Mapping[str, Clock | None], offsets: Mapping[str, float]) -> Timeline:
    """Absolute clocks align with each other, relative ones start at 0, and the rest stretch."""
    timed = {name: clock for name, clock in clocks.items() if clock is not None}
    stretched = frozenset(clocks.keys() - timed.keys())
    if not timed:
        for name in clocks:
            if offsets.get(name):
                raise DataError(
                    f"{name}_offset is in seconds, but no stream has a clock. Add {name}_rate."
                )
        return Timeline(0.0, 1.0, {}, stretched, timed=False)
    begins = {name: clock.first + offsets.get(name, 0.0) for name, clock in timed.items()}
    absolute = [name for name in timed if is_absolute(begins[name])]
    relative = [name for name in timed if name not in absolute]
    if absolute:
        origin = min(begins[name] for name in absolute)
        if relative and not offsets.keys() & timed.keys():
            _check_same_length(timed, absolute, relative)
        elif relative:
            # The two kinds start together, and an offset counts from there.
            stamped = [timed[name].first for name in absolute if is_absolute(timed[name].first)]
            origin = min(stamped, default=origin)
        begins.update({name: begins[name] - origin for name in absolute})
    ends = {name: begins[name] + clock.duration for name, clock in timed.items()}
    for name in timed:
        others = [other for other in timed if other != name]
        apart = all(begins[name] >= ends[other] or ends[name] <= begins[other] for other in others)
        if (others and apart) or ends[name] <= 0:
            spans = "; ".join(f"{n} {begins[n]:.2f} to {ends[n]:.2f} s" for n in timed)
            raise DataError(
                f"its streams do not overlap in time ({spans}). Check that the files belong "
                f"together, or correct a clock with a column such as {name}_offset."
            )
    start, end = max(0.0, min(begins.values())), max(ends.values())
    begins.update({name: start + offsets.get(name, 0.0) for name in stretched})
    return Timeline(start, end, begins, stretched, timed=True)


def check_overlap(timeline: Timeline, clocks: Mapping[str, Clock], is_clip: bool) -> None:
    """Refuse a whole recording if a stream's clock puts it mostly outside the others."""
    spans = {
        name: (max(timeline.start, timeline.begins[name]), timeline.begins[name] + clock.duration)
        for name, clock in clocks.items()
    }
    for name, (first, last) in sorted(spans.items(), key=lambda each: -each[1][1]):
        if others := [span for other, span in spans.items() if other != name]:
            low, high = min(span[0] for span in others), max(span[1] for span in others)
            shared = min(last, high) - max(first, low)
            is_shifted = 2 * shared < 0.999 * min(clocks[name].duration, high - low)
            if is_shifted or (is_clip and last - first > MOST_LONGER * (high - low)):
                raise DataError(
                    f"{name} runs from {timeline.begins[name]:.2f} to {last:.2f} s, mostly outside "
                    f"the other streams ({low:.2f} to {high:.2f} s). Check its clock's unit, "
                    f"{name}_rate and {name}_offset. If they are right, give the row a start and "
                    "an end."
                )


def _check_same_length(clocks: dict[str, Clock], absolute: list[str], relative: list[str]) -> None:
    spans = {name: (clock.first, clock.first + clock.duration) for name, clock in clocks.items()}
    dated, undated = (np.ptp([spans[name] for name in names]) for names in (absolute, relative))
    if abs(dated - undated) > DURATION_TOLERANCE * max(dated, undated):
        raise DataError(
            f"{absolute[0]} has dates and lasts {dated:.2f} s, while {relative[0]} starts at 0 and "
            f"lasts {undated:.2f} s, so their overlap is unknown. Add a column "
            f"{relative[0]}_offset: the seconds by which it starts after {absolute[0]} (0 if "
            "they start together)."
        )
