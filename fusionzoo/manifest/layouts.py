"""Infers how a stream's files are laid out, from several of them together."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fusionzoo.errors import DataError
from fusionzoo.layout import Found, Layout, settle
from fusionzoo.layout.matching import matches
from fusionzoo.layout.names import Keys, keys_of, sensor_axes, siblings
from fusionzoo.manifest.rows import Row
from fusionzoo.readers.formats import at_rate, format_of, stored_array, table_samples
from fusionzoo.readers.source import Samples
from fusionzoo.readers.tables.columns import Wanted
from fusionzoo.readers.times.written import OpenDate

SAMPLED_ROWS, MOST_ROWS = 9, 200
# A label may change within a few rows, and a span's edges may reach into its neighbours.
STEADY_ROWS, SPAN_EDGE = 0.85, 0.1


def spaced(rows: Sequence[Row], count: int = SAMPLED_ROWS) -> list[Row]:
    places = np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)
    return [rows[place] for place in places]


def rows_in(rows: Sequence[Row], name: str, format: str) -> list[Row]:
    """The rows whose cell for a stream is in this format."""
    found = []
    for row in rows:
        with suppress(DataError, OSError):  # reported with the row when it is read
            found += [row] * (format_of(row.cells[name]) == format)
    return found


def other_columns(stream: object, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What a model must forget of its own tables, if these have no header and other columns."""
    if not isinstance(stream, Layout) or stream.known.has_header or not stream.ignore:
        return {}
    if set(keys_of(settings.get("ignore", stream.ignore))) == set(keys_of(stream.ignore)):
        return {}
    return {"clock": None, "time_unit": None, "found": Found(rate=stream.known.rate)}


def time_is_last(rows: Sequence[Row], name: str, may_ask: bool) -> bool | None:
    """Recordings differ in length but not in channels, so the axis that varies is time."""
    shapes, array = [], np.zeros(0)
    for row in rows_in(spaced(rows), name, "array"):
        with suppress(DataError, OSError):
            array = stored_array(row.cells[name], name).values
            shapes.append(array.shape)
    firsts, lasts = (len({shape[axis] for shape in shapes}) for axis in (0, -1))
    if (firsts == 1 and lasts > 2) or (lasts == 1 and firsts > 2):
        return firsts == 1
    if may_ask and firsts == 1 and _may_be_channels_first(array):
        raise DataError(
            f"{name}: its arrays of shape {array.shape} could run channels by time, or time by "
            f"channels. For {len(array)} channels, set time_last to true; for {len(array)} time "
            "steps, " + settle("time_last", "false")
        )
    return None


def _may_be_channels_first(array: np.ndarray) -> bool:
    if array.ndim != 2 or not 1 < len(array) <= min(64, array.shape[1] / 4):
        return False
    if len(array) <= 4 or (len(array) <= 12 and array.shape[1] < 256):
        return True
    # Neighbours in time are alike, as those in a vector of features are not.
    values = np.nan_to_num(array[:, :4096].astype(np.float64))
    along, across = (np.mean(np.diff(values, axis=axis) ** 2) for axis in (1, 0))
    return bool(along < min(values.var(axis=1).mean(), across))


class _Seen(NamedTuple):
    """One row's table. `levels` has each column's only value there, or NaN if it has several."""

    row: Row
    samples: Samples
    levels: np.ndarray

    @property
    def columns(self) -> Keys:
        return self.samples.columns or ()

    @property
    def found(self) -> Found:
        return self.samples.found

    @property
    def form(self) -> tuple[Keys, str | None]:
        return self.columns, self.found.clock


class Tables(NamedTuple):
    """What most of a stream's tables share, and by recording, some that were read by it."""

    found: Found
    columns: Keys
    read: dict[Hashable, Samples]


def table_layout(rows: Sequence[Row], name: str, wanted: Wanted) -> Tables | None:
    """None if the stream has no table that can be read."""
    sampled = spaced(rows)
    try:
        seen = list(_look_at(sampled, name, wanted, stops_at=OpenDate))
    except OpenDate:  # another file may settle it
        others = _look_at(sampled + spaced(rows, MOST_ROWS), name, wanted)
        order = next(filter(None, (each.found.date_order for each in others)), None)
        wanted = replace(wanted, layout=replace(wanted.layout, found=Found(date_order=order)))
        seen = list(_look_at(sampled, name, wanted))
    if not seen:
        return None
    forms = Counter(each.form for each in seen)
    usual = max(seen, key=lambda each: (each.found.has_header, forms[each.form]))
    levels, steady = [_in_order_of(usual, each) for each in seen], tuple[str, ...]()
    if not wanted.layout.columns and len(usual.columns) != wanted.width:
        if _is_still(np.array(levels)).any():  # a label may differ in a rare class alone
            classes = spaced(list({row.label: row for row in rows}.values()), MOST_ROWS)
            more = _look_at([row for row in classes if row not in sampled], name, wanted)
            levels += [_in_order_of(usual, each) for each in more]
        steady = _steady(usual, np.array(levels))
    orders = {each.found.date_order for each in seen} - {None}
    order = orders.pop() if len(orders) == 1 else None
    found = replace(usual.found, date_order=order, left_out=(*usual.found.left_out, *steady))
    kept = np.isin(usual.columns, steady, invert=True)
    columns = tuple(itertools.compress(usual.columns, kept))
    read = {
        row.recording(name): replace(own, values=own.values[:, kept], columns=columns, found=found)
        for row, own, _ in (each for each in seen if each.form == usual.form)
    }
    return Tables(found, columns, read)


def _look_at(
    rows: list[Row], name: str, wanted: Wanted, stops_at: type[DataError] | tuple[()] = ()
) -> Iterator[_Seen]:
    """Each table is read once. One that cannot be read is reported later, with its row."""
    by_file = defaultdict(list)
    for row in rows_in(rows, name, "table"):
        by_file[row.recording(name)].append(row)
    for own in by_file.values():
        try:
            samples = at_rate(table_samples(own[0].cells[name], wanted), own[0].rates.get(name))
        except (DataError, OSError) as error:
            if isinstance(error, stops_at):
                raise
            continue
        for row in own:
            yield _Seen(row, samples, _levels(samples, row, name))


def _levels(samples: Samples, row: Row, name: str) -> np.ndarray:
    values = samples.values
    if row.is_span and samples.clock and samples.times is not None and not samples.doubt:
        start, end = row.start or 0, row.end or samples.clock.duration
        edge, zero = SPAN_EDGE * (end - start), samples.times[0] - row.offsets.get(name, 0)
        values = values[slice(*np.searchsorted(samples.times - zero, (start + edge, end - edge)))]
    if len(values) < 2:
        return np.full(values.shape[1], np.nan)
    low = np.fmin.reduce(values)
    return np.where(low == np.fmax.reduce(values), low, np.nan)


def _in_order_of(usual: _Seen, other: _Seen) -> list[float]:
    """The other's levels, or infinity for a column that it lacks under any device's name."""
    places = matches(usual.columns, other.columns)
    return [math.inf if place is None else other.levels[place] for place in places]


def _is_still(levels: np.ndarray) -> np.ndarray:
    return np.isfinite(levels).sum(axis=0) >= STEADY_ROWS * (~np.isinf(levels)).sum(axis=0)


def _steady(usual: _Seen, levels: np.ndarray) -> Keys:
    """The columns that tell of the recording: constant within each, and not the same in all."""
    keys, is_still = usual.columns, _is_still(levels)
    levels = np.where(np.isinf(levels), np.nan, levels)
    steady = set(np.flatnonzero(is_still & (np.fmin.reduce(levels) < np.fmax.reduce(levels))))
    if usual.found.has_header:
        families = (places for places in siblings(keys) if not is_still[places].all())
        steady -= sensor_axes(keys).union(*families)
    elif len(keys) % 3 == 0:  # with no names, a fraction that completes a triple is an axis
        steady = {place for place in steady if not np.nansum(levels[:, place] % 1)}
    return tuple(keys[place] for place in sorted(steady)) if len(steady) < len(keys) else ()
