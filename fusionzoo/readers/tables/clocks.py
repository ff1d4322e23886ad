"""Finds a table's clocks, and chooses the one to read it by."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fusionzoo.errors import DataError
from fusionzoo.layout import Layout, settle
from fusionzoo.layout.names import sensor_axes
from fusionzoo.readers.tables.cells import SNIFFED_CELLS, Table
from fusionzoo.readers.times import units, written
from fusionzoo.readers.times.repair import unwrapped
from fusionzoo.readers.times.timing import Stamps

FEWEST_TO_COMPARE = 8


class Clock(NamedTuple):
    place: int
    stamps: Stamps


def find(
    table: Table,
    columns: list[int],
    numeric: list[int],
    asked: list[int] | None,
    layout: Layout,
    width: int | None,
) -> tuple[list[int], Clock | None]:
    """Every clock among `columns`, and the one to read by. The `asked` channels are none.

    Where no name tells, it may be one of the `numeric` ones, unless the stream needs them all.
    """
    taken = set(asked or ())
    stated = [index for index in _stated(table, layout) if index not in taken][:1]
    others = [index for index in columns if index not in taken and index not in stated]
    found = stated + ([] if stated and asked else _named(table, others))
    if not found and len(numeric) > 1:
        # Where the stream's files have a clock, it is a channel that this one lacks.
        known = layout.known
        has_spare = bool(known.clock) or not (len(numeric) == width or table.is_like(known))
        found = _unnamed(table, numeric, taken | sensor_axes(table.keys), has_spare)
    return found, None if layout.clock is False else _best(table, stated or found, layout)


def _stamps(table: Table, index: int, layout: Layout) -> Stamps:
    """A column, read as a clock."""
    cells, name, lines = table.frame[index], table.labels[index], table.frame.index.to_numpy()
    if cells.dtype.kind in "Mm":
        is_local = cells.dtype.kind == "M" and cells.dt.tz is None
        return Stamps(written.seconds_of(cells), name, lines, True, is_local)
    if _is_written(table, index):
        # A time of day takes its date along only where that changes, so that it needs no order.
        for date in (table.frame[other] for other in table.texts if _is_date(table, other)):
            if date.nunique() > 1 and not written.DATE.search(cells.dropna().iloc[0]):
                cells = date + " " + cells
        orders = (table.date_order, layout.date_order, layout.known.date_order)
        return written.written_times(cells, name, orders)
    if index not in table.texts and (seconds := written.digits_as_dates(cells)) is not None:
        return Stamps(seconds, name, lines, in_seconds=True, is_local=True)
    return Stamps(table.numbers([index])[:, 0], name, lines)


def _opening(table: Table, index: int) -> list[str]:
    return list(map(str, table.frame[index].dropna().iloc[:5]))


def _is_written(table: Table, index: int) -> bool:
    cells = _opening(table, index) if index in table.texts else []
    return 2 * sum(map(written.looks_like_time, cells)) > len(cells)


def _is_date(table: Table, index: int) -> bool:
    return all(map(written.DATE.fullmatch, _opening(table, index)))


def _stated(table: Table, layout: Layout) -> list[int]:
    """The column that was asked for, and the one that the stream's files have."""
    name = layout.clock if isinstance(layout.clock, str) else None
    given = table.place_of(name) if name and not table.is_elsewhere(name, layout.known) else None
    if layout.clock and given not in table.frame and not layout.known.width:
        raise DataError(
            f"it has no times under {layout.clock!r}; its columns are "
            f"{', '.join(table.labels[:12])}. Rename one, or " + settle("clock", "one of those")
        )
    usual = table.place_of(layout.known.clock or "") if table.is_like(layout.known) else None
    return [index for index in (given, usual) if index is not None and index in table.frame]


def _named(table: Table, columns: list[int]) -> list[int]:
    """The columns that hold dates or times, or whose names say that they are clocks."""

    def is_clock(index: int) -> bool:
        name, cells = table.labels[index], table.frame[index]
        if cells.dtype.kind == "M":
            return True
        if _is_written(table, index):  # and is no note, or a device's address
            is_dense = 2 * cells.count() > len(cells) and cells.iloc[0] != cells.iloc[-1]
            return is_dense or units.hints_at_time(name)
        if not units.hints_at_time(name):
            return False
        if not table.holds_numbers(index):
            return units.names_a_clock(name) and 2 * cells.nunique() > len(cells) > 1
        if units.names_a_clock(name):
            return True
        counts = table.numbers([index])[:, 0]
        counts = unwrapped(counts[np.isfinite(counts)])
        return bool(
            units.runs_forward(counts) or units.ticks_evenly(counts) or units.is_epoch(counts)
        )

    suspects = table.texts.union(i for i in columns if units.hints_at_time(table.labels[i]))
    return [index for index in columns if index in suspects and is_clock(index)]


def _unnamed(table: Table, columns: list[int], barred: set[int], has_spare: bool) -> list[int]:
    """A clock that only its values show. Without a column to spare, only epoch times count."""
    edges = list(dict.fromkeys(columns[:5] + columns[-2:]))
    values = dict(zip(edges, table.numbers(edges).T, strict=True))
    moving = [index for index in edges if np.nanmin(values[index]) < np.nanmax(values[index])]
    found = [index for index in moving if index not in barred and units.is_epoch(values[index])]
    if found or not has_spare:
        return found
    # A clock comes first, or after a counter. Elsewhere, its name must at least give a unit.
    is_leading = True
    for index in moving:
        counts = unwrapped(values[index][np.isfinite(values[index])])
        has_unit = units.unit_in(table.labels[index])
        is_barred = index in barred or (table.titles and table.keys[index][-1:].isdigit())
        ticks = (is_leading or has_unit) and not is_barred and units.ticks_evenly(counts)
        is_leading = bool(ticks and not has_unit and (np.diff(counts) == 1).all())
        if ticks and not is_leading:
            return [index]
        if ticks and table.titles is None:  # seconds or frames: a rate settles either
            found = [index]
    return found


def _best(table: Table, columns: list[int], layout: Layout) -> Clock | None:
    """An unbroken clock wins over a broken one, a fine one over a date, then an absolute one."""
    read, errors = {}, []
    for index in columns:
        try:
            read[index] = _stamps(table, index, layout)
        except DataError as error:
            errors.append(error)

    def merit(index: int) -> tuple[bool, bool, bool, bool, int]:
        stamps = read[index]
        counts = unwrapped(stamps.counts[np.isfinite(stamps.counts)])
        ticks, steps = len(np.unique(counts)), np.diff(counts)
        has_unit = stamps.in_seconds or units.unit_in(stamps.name) or (counts % 1).any()
        is_unbroken = bool(ticks > 1 and (steps >= 0).all())
        return (
            is_unbroken,
            2 * ticks > len(counts),
            bool(units.epoch_unit(counts)),
            bool(has_unit),
            ticks,
        )

    best = next(iter(read)) if len(read) == 1 else max(read, key=merit, default=None)
    if errors and (best is None or not all(merit(best)[:2])):
        raise errors[0]
    return None if best is None else Clock(best, read[best])


def counters(table: Table, columns: list[int], clock: Clock | None) -> list[int]:
    """Columns of whole numbers or dates that keep step with the clock, or with the rows."""
    if len(table.frame) < FEWEST_TO_COMPARE:
        return []
    opening, axes, found = table.numbers(columns)[:SNIFFED_CELLS], sensor_axes(table.keys), []
    pace = np.arange(len(opening)) if clock is None else clock.stamps.counts[:SNIFFED_CELLS]
    agrees = np.sign(np.diff(opening, axis=0)) == np.sign(np.diff(pace))[:, None]
    is_rising = np.mean(np.diff(opening, axis=0) > 0, axis=0) >= 0.9
    for place in np.flatnonzero(is_rising | (agrees.mean(axis=0) >= 0.9)):
        counts = opening[:, place]
        if columns[place] in axes or not np.isfinite(counts + pace).all():
            continue
        with suppress(FloatingPointError), np.errstate(all="raise"):
            paces = (unwrapped(pace), np.arange(len(pace)))
            is_in_step = np.corrcoef([unwrapped(counts), *paces])[0, 1:].max() > 0.9999
            is_count = not (counts % 1).any() or units.first_day(counts)
            if units.is_epoch(counts) or (is_in_step and is_count):
                found.append(columns[place])
    return found
