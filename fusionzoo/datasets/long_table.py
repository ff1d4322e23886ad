"""One long table: which of its columns tell of the recording, and how its clock is read."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fusionzoo.datasets.takes import Take, takes_in
from fusionzoo.errors import DataError, log
from fusionzoo.layout import TIME_UNITS, Found, Layout
from fusionzoo.layout.names import letters
from fusionzoo.manifest.titles import NEAR, NUMBERED, SPLITS
from fusionzoo.readers.formats import at_rate, format_of
from fusionzoo.readers.source import pace_of
from fusionzoo.readers.tables.cells import Table
from fusionzoo.readers.tables.columns import Wanted, clock_of
from fusionzoo.readers.tables.excerpts import Excerpt, Groups, groups_in
from fusionzoo.readers.tables.text import parse_table
from fusionzoo.readers.times.repair import unwrapped
from fusionzoo.readers.times.written import OpenDate

TAKE = (
    rf"(take|trial|session|recording|repetition|experiment|device|file){NUMBERED}"
    r"|(series|sequence|segment|clip|run)id"
)
FEWEST_LINES_A_TAKE = 4
# Units differ by a thousand times, so at most one of them gives a rate in here.
USUAL_RATES = (4, 500)

type Column = str | int


@dataclass(frozen=True)
class Roles:
    """The columns that a user gave. Where `subject` or `takes` is None, names tell."""

    label: Column
    subject: Column | None = None
    takes: Sequence[Column] | None = None


class LongTable:
    """It knows columns by their places. `keys` are those that tell recordings apart."""

    label: int
    subjects: list[int]  # one or none, as of `splits`
    splits: list[int]
    takes: list[int]

    def __init__(self, path: Path, roles: Roles, given: Layout, has_subject: bool = True) -> None:
        if format_of(path) != "table":
            raise DataError("it is no table. For files of recordings, use manifest pattern.")
        self.path, self._roles, self._has_subject = path, roles, has_subject
        self.table = table = parse_table(path, given, self._find_columns)
        self.splits = [at for at in self.splits if self._holds_splits(at)][:1]
        if roles.takes is None:  # and is no counter
            most = len(table.frame) / FEWEST_LINES_A_TAKE
            self.takes = [at for at in self.takes if table.typed[at].nunique() <= most]
        self.keys = list(dict.fromkeys([*self.subjects, *self.splits, *self.takes]))
        ignored = (self.label, *self.keys, *map(table.find, given.ignore or ()))
        clock = given.clock and self.name_of(table.find(given.clock))
        names = tuple(dict.fromkeys(map(self.name_of, ignored)))
        self.layout = replace(given, ignore=names, clock=clock)

    def _find_columns(self, head: Table) -> list[int]:
        roles, self.label = self._roles, head.find(self._roles.label)
        taken = {self.label, *map(head.find, roles.takes or ())}

        def named(pattern: str) -> list[int]:
            keys = enumerate(map(letters, head.keys))
            return [at for at, key in keys if re.fullmatch(pattern, key) and at not in taken]

        self.subjects = named(NEAR["subject"])[:1] if self._has_subject else []
        if roles.subject is not None:
            self.subjects = [head.find(roles.subject)]
        if self.label in self.subjects:
            raise DataError("the label and the subject are the same column. Give two.")
        taken.update(self.subjects)
        self.takes = named(TAKE) if roles.takes is None else list(map(head.find, roles.takes))
        self.splits = named(NEAR["split"])
        return list(dict.fromkeys([self.label, *self.subjects, *self.splits, *self.takes]))

    def _holds_splits(self, place: int) -> bool:
        names = {name.casefold() for name in self.table.typed[place].unique()} - {""}
        return bool(names & SPLITS.keys())

    def name_of(self, place: int) -> str:
        """What a manifest calls a column. A number would be read as a setting's value."""
        key = self.table.keys[place]
        return key if key[:1].isalpha() else f"column_{place + 1}"

    @cached_property
    def groups(self) -> Groups:
        return groups_in(self.table, self.keys)

    def excerpt(self, values: tuple[str, ...], take: Take) -> Excerpt:
        """Of a take among the lines that have these `values` in the key columns."""
        first, last = self.table.frame.index[take.rows[[0, -1]]].tolist()
        lines = None if len(take.rows) == len(self.groups[values]) else (first, last)
        where = tuple(zip(map(self.name_of, self.keys), values, strict=True))
        return Excerpt(self.path, where, lines)

    def timing(self, rate: float | None) -> Layout:
        """With the clock that all takes go by, or False, and with its unit if that is open."""
        table, layout, rows = self.table, self.layout, max(self.groups.values(), key=len)
        try:
            clock = clock_of(table.of_rows(rows), layout)
        except OpenDate:  # another subject's dates may settle it
            clock = clock_of(table, layout)
        if not clock:
            return replace(layout, clock=False)
        order = layout.date_order or clock.stamps.date_order
        layout = replace(layout, clock=self.name_of(clock.place), date_order=order)
        takes = list(takes_in(table, rows, Wanted(layout), None))
        if not takes:
            return replace(layout, clock=False)
        longest = max(takes, key=lambda take: len(take.rows))
        seen = longest.samples
        if layout.time_unit or not (seen.doubt or at_rate(seen, rate) is not seen):
            if rate and seen.found.rate and not math.isclose(rate, seen.found.rate, rel_tol=0.1):
                told = f"The clock gives {seen.found.rate:g} samples a second, and is followed."
                log.warning("%s To go by --rate, add --clock false.", told)
            return replace(
                layout, found=Found(time_unit=seen.found.time_unit, rate=seen.found.rate)
            )
        own = clock_of(table.of_rows(longest.rows), layout) or clock
        counts = own.stamps.counts[np.isfinite(own.stamps.counts)]
        step = pace_of(np.sort(unwrapped(counts))) or float(np.ptp(counts)) / len(counts)
        return replace(layout, time_unit=_unit(own.stamps.name, step, rate))


def _unit(name: str, step: float, rate: float | None) -> str | float:
    """Of a clock that advances by `step` a line."""
    low, high = (rate / 3, rate * 3) if rate else USUAL_RATES
    rates = {unit: 1 / (step * TIME_UNITS[unit]) for unit in ("s", "ms", "us", "ns")}
    unit = next((unit for unit in rates if low <= rates[unit] <= high and step != 1), None)
    if rate:
        return unit or 1 / (rate * step)
    if not unit:
        raise DataError(
            f"its clock, {name}, advances by {step:g} a line, in an unknown unit. Give --time-unit "
            "(s, ms, us or ns), or its samples a second as --rate."
        )
    log.warning(
        "The clock, %s, names no unit. It is read in %s, which gives %.3g samples a second. If "
        "that is wrong, give --time-unit or --rate.",
        *(name, unit, rates[unit]),
    )
    return unit
