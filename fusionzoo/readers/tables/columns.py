"""Tells a table's columns apart: its clock, its channels, and what is neither."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fusionzoo.errors import DataError
from fusionzoo.layout import Layout, names, settle
from fusionzoo.layout.matching import all_matched, channel_places, unmatched
from fusionzoo.readers.source import NoReadings, Samples
from fusionzoo.readers.tables import clocks
from fusionzoo.readers.tables.cells import SNIFFED_CELLS, Table, tidied
from fusionzoo.readers.times.timing import timed
from fusionzoo.readers.times.units import EPOCH_RANGE, hints_at_time

# Counters and annotations. As channels, the labels among them would leak the answer.
NOT_A_CHANNEL = re.compile(
    r"(frame|sample|packet|row|label|class|activity|action|exercise|gesture|annotation|subject|user"
    r"|participant|trial|session|target|note|comment|remark)s?_?(id|idx|index|no|nr|number|count"
    r"|counter|name|label)?|(sensor|device|person|track|body)?_?id|index|idx|counter|unnamed_\d+"
)
MOST_SOURCES = 8


@dataclass(frozen=True)
class Wanted:
    """What a stream asks of a table. Only a skeleton has a `min_confidence`."""

    layout: Layout
    width: int | None = None
    min_confidence: float | None = None


def table_of(frame: pd.DataFrame) -> Table:
    is_clock = frame.index.dtype.kind in "Mm" or hints_at_time(str(frame.index.name))
    is_named = not isinstance(frame.columns, pd.RangeIndex)
    frame = frame.reset_index(drop=not is_clock)
    return Table(tidied(frame), list(map(str, frame.columns)) if is_named else None)


def samples_of(table: Table, wanted: Wanted) -> Samples:
    """`columns` of the result are the channels' keys, with or without a header."""
    layout, asked = wanted.layout, _asked_for(table, wanted)
    columns, numeric = _heeded(table, layout, asked)
    times, clock = clocks.find(table, columns, numeric, asked, layout, wanted.width)
    channels = asked or _channels(table, [i for i in numeric if i not in times], clock, wanted)
    values = table.numbers(channels)
    _check_first_row(table, values, channels, layout)
    _check_one_source(table, values, sorted(set(columns).difference(channels, times)))
    values = values.astype(np.float32)
    if wanted.min_confidence is not None:
        _hide_unsure_joints(table, values, channels, wanted.min_confidence)
    samples = timed(values, clock.stamps, layout) if clock else Samples(values)
    if samples.lines is None:
        samples = replace(samples, lines=table.frame.index.to_numpy())
    used = [clock.place] if clock and samples.times is not None else []
    found = replace(
        samples.found,
        first_line=table.first_line,
        has_header=table.titles is not None,
        width=table.width,
        clock=table.keys[used[0]] if used else None,
        left_out=table.keys_at(table.frame.columns.difference(channels + used)),
    )
    is_renamed = asked and layout.columns
    keys = names.keys_of(layout.columns or ()) if is_renamed else table.keys_at(channels)
    return replace(samples, columns=keys, found=found)


def clock_of(table: Table, layout: Layout) -> clocks.Clock | None:
    """The clock that `samples_of` would go by, as it stands in the file."""
    return clocks.find(table, *_heeded(table, layout, None), None, layout, None)[1]


def _heeded(table: Table, layout: Layout, asked: list[int] | None) -> tuple[list[int], list[int]]:
    """The columns that are not ignored, and those of them that could be channels."""
    named = (name for name in layout.ignore or () if not table.is_elsewhere(name, layout.known))
    ignored = set(map(table.place_of, named)).difference(asked or ())
    columns = [index for index in table.frame.columns if index not in ignored]
    return columns, [index for index in columns if _may_be_channel(table, index)]


def _asked_for(table: Table, wanted: Wanted) -> list[int] | None:
    """The places of `columns`. A file without a header holds the channels in their order."""
    if not (asked := wanted.layout.columns):
        return None
    # A joint may never be seen, but an empty channel is a sensor that failed.
    every = range(len(table.keys))
    offered = list(table.frame.columns if wanted.min_confidence is None else every)
    places = [place for name in asked if (place := table.place_of(name)) is not None]
    if len(places) == len(asked) and set(places) <= set(offered):
        return places
    if table.titles is None:
        return None
    for keys in (table.keys, names.keys_of(table.one_row or table.labels)):
        if found := all_matched(asked, tuple(keys[index] for index in offered)):
            return [offered[place] for place in found]
    raise unmatched(asked, table.keys_at(offered))


def _may_be_channel(table: Table, index: int) -> bool:
    if table.titles and (
        not table.titles[index].strip() or NOT_A_CHANNEL.fullmatch(table.keys[index])
    ):
        return False
    return table.holds_numbers(index)


def _channels(
    table: Table, columns: list[int], clock: clocks.Clock | None, wanted: Wanted
) -> list[int]:
    """Those of `columns` that are readings, in the model's order."""
    known = wanted.layout.known
    if table.is_like(known):
        columns = [index for index in columns if table.keys[index] not in known.left_out]
    if not columns:
        raise NoReadings("it has no column of readings beside its time. Export it again.")
    if len(columns) != wanted.width:
        counters = clocks.counters(table, columns, clock)
        columns = [index for index in columns if index not in counters] or columns
    if table.titles is None:
        # Some of the columns that the model's own tables had to spare may still be there.
        is_spare = known.left_out and wanted.width and len(columns) > wanted.width
        moving = [i for i in columns if table.frame[i].nunique() > 1] if is_spare else []
        return moving if len(moving) == wanted.width else columns
    if wanted.min_confidence is not None and (joints := names.joints_among(table.keys)):
        columns = [index for joint in joints for index in joint]
    if wanted.width and len(columns) > wanted.width:
        axes, frame = names.sensor_axes(table.keys), table.frame
        moving = [index for index in columns if index in axes or frame[index].nunique() > 1]
        columns = moving if len(moving) >= wanted.width else columns
    return [columns[place] for place in channel_places(wanted.layout, table.keys_at(columns))]


def _check_first_row(table: Table, values: np.ndarray, columns: list[int], layout: Layout) -> None:
    """A logger may write its start time where the first sample should be."""
    for place in np.flatnonzero(values[0] > EPOCH_RANGE[0]) if len(values) > 2 else ():
        if (
            layout.first_line is None
            and not (np.abs(values[1:, place]) > 1e-3 * values[0, place]).any()
        ):
            raise DataError(
                f"line {table.frame.index[0]}, {table.labels[columns[place]]}: "
                f"{values[0, place]:.0f} looks like a start time, and not a reading. Delete the "
                "line, or " + settle("first_line", "the line of the first sample")
            )


def _check_one_source(table: Table, values: np.ndarray, others: list[int]) -> None:
    """Some loggers interleave several sensors or people, with a column that says which."""
    opening = values[:SNIFFED_CELLS]
    for index in others if len(opening) >= 20 else ():
        groups, kinds = pd.factorize(table.frame[index].iloc[:SNIFFED_CELLS])
        changes = np.diff(groups) != 0
        if not (1 < len(kinds) <= MOST_SOURCES and groups.min() == 0 and changes.mean() > 0.2):
            continue
        order = np.argsort(groups, kind="stable")
        within = np.diff(opening[order], axis=0)[np.diff(groups[order]) == 0]
        across = np.diff(opening, axis=0)[changes]
        if (np.abs(across).mean(axis=0) > 3 * np.abs(within).mean(axis=0)).any():
            raise DataError(
                f"line {table.frame.index[changes.argmax() + 1]}: its rows take turns between "
                f"several sources ({table.labels[index]}: {', '.join(map(str, kinds))}). Give each "
                "a file of its own or, if they are one, " + settle("ignore", table.keys[index])
            )


def _hide_unsure_joints(table: Table, values: np.ndarray, columns: list[int], least: float) -> None:
    confidences = names.confidences(table.keys)
    if places := [place for place, index in enumerate(columns) if index in confidences]:
        is_unsure = table.numbers([confidences[columns[place]] for place in places]) < least
        values[:, places] = np.where(is_unsure, np.nan, values[:, places])
