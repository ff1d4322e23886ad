"""What readers return, and the limits that they share."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fusionzoo.errors import DataError
from fusionzoo.layout import Found

MAX_TEXT_BYTES = 2**30
MAX_ARRAY_BYTES = 2**31
MAX_PIXELS = 8192 * 4608
MAX_SECONDS = 7 * 24 * 3600
NO_ROWS = "it has no rows of numbers. Export it again, with one sample a row."


class NoTrack(DataError):
    """A video has no sound. Loaders count the stream as missing."""


class NoReadings(DataError):
    """A table holds only text, or nothing."""


@dataclass(frozen=True)
class Clock:
    """When a stream begins on its own clock, and how long it lasts, in seconds.

    `doubt` is set where the unit is unknown, and is the error to give if the unit matters. `leap`
    is set where nearly all of it is one gap, and is the error to give if it is taken as a clip.
    """

    first: float
    duration: float
    doubt: str | None = None
    period: float | None = None  # the usual time between samples
    leap: str | None = None
    pace: float | None = None  # as `pace_of` gives it


class _Timed:
    times: np.ndarray | None
    doubt: str | None
    leap: str | None = None

    @cached_property
    def period(self) -> float:
        return 1.0 if self.times is None else period_of(self.times)

    @cached_property
    def clock(self) -> Clock | None:
        if self.times is None or len(self.times) < 2:
            return None
        first, last = self.times[[0, -1]].tolist()
        duration = last - first + self.period
        return Clock(first, duration, self.doubt, self.period, self.leap, pace_of(self.times))


@dataclass(frozen=True)
class Samples(_Timed):
    """Values with time on the first axis, and their times in ascending order, if known.

    `is_guess` says that only the size of the times gave their unit. `lines` has the line of
    each sample of a table.
    """

    values: np.ndarray
    times: np.ndarray | None = None
    columns: tuple[str, ...] | None = None
    doubt: str | None = None
    leap: str | None = None
    found: Found = field(default_factory=Found)
    is_guess: bool = False
    lines: np.ndarray | None = None


@dataclass(frozen=True)
class FrameStack(_Timed):
    """Pictures that can be read in any order."""

    count: int
    read: Callable[[int], np.ndarray]
    times: np.ndarray | None = None
    doubt: str | None = None


def period_of(times: np.ndarray) -> float:
    """The usual time between samples."""
    return float(np.median(np.diff(times))) if len(times) > 1 else 1.0


def pace_of(times: np.ndarray) -> float:
    """The time a sample, over stretches long enough that neither bursts nor pauses count."""
    span = int(np.clip(len(times) // 8, 1, 64))
    return float(np.median(times[span:] - times[:-span])) / span if len(times) > 1 else 1.0


def natural_order(text: str) -> list[tuple[int, str]]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]{1,30})", text)
    return [(int(part) if index % 2 else -1, part) for index, part in enumerate(parts)]


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise DataError(
            f"it holds {size / 2**20:,.0f} MiB, and the limit for this format is "
            f"{limit / 2**20:,.0f} MiB. Split it into shorter files, or save it as .npy."
        )


def check_resolution(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise DataError(
            f"its frames are {width} x {height}, and the limit is {MAX_PIXELS:,} pixels (8K). "
            "Scale it down."
        )


def damaged(cause: object) -> DataError:
    return DataError(f"the file is cut short or damaged ({cause}). Copy or export it again.")
