"""What a model measures of its training data: the streams' ranges, and how long events last."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fusionzoo.calibration import Calibration, Lengths, Range
from fusionzoo.errors import DataError
from fusionzoo.kinds import has_data
from fusionzoo.manifest.rows import Row, by_recording
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.lengths import clips_of, course_of
from fusionzoo.pipeline.ranges import range_of
from fusionzoo.pipeline.views import to_batch
from fusionzoo.spec import BACKGROUND

SURVEYED_ROWS, SURVEYED_CLOCKS = 256, 9

# Gives every worker's value for this one's.
type Gather = Callable[[Any], list[Any]]


def alone(own: Any) -> list[Any]:
    return [own]


def survey(data: Batches, gather: Gather = alone) -> Calibration:
    data.preload()
    found = defaultdict(list)
    for name, fields in (pair for own in gather(_ranges(data)) for pair in own):
        found[name].append(Range(**fields))
    ranges = {name: Range.covering(each) for name, each in found.items()}
    lengths = _lengths([event for own in gather(_events(data)) for event in own])
    if data.splicer:
        return Calibration(ranges, lengths)
    loader = data.loader
    courses = [
        (row.label, course_of(loader.load([row])[0], loader.spec)) for row in _some(data.rows)
    ]
    clips = clips_of(
        [each for own in gather([loader.lengths[row] for row in data.rows]) for each in own],
        [each for own in gather(courses) for each in own],
        tiled=bool(lengths and lengths.tiled),
    )
    return Calibration(ranges, lengths, clips=clips)


def _lengths(events: list[tuple[float, bool]]) -> Lengths | None:
    if not events:
        return None
    seconds, goes_on = np.transpose(events)
    short, usual, long = np.round(np.quantile(seconds, (0.05, 0.5, 0.95)), 3).tolist()
    tiled = long - short < 0.02 * usual and goes_on.mean() > 0.5
    return Lengths(short, usual, long, bool(tiled))


def _ranges(data: Batches) -> list[tuple[str, dict[str, Any]]]:
    spec, rows, periods = data.loader.spec, _some(data.loaded_rows), defaultdict(list)
    for row, *_ in by_recording(rows)[:SURVEYED_CLOCKS]:
        for name, extent in data.loader.recording(row).extents.items():
            if extent.clock and extent.clock.period and not extent.clock.doubt:
                periods[name].append(extent.clock.period)
    usual = {name: float(np.median(periods[name] or 0)) for name in spec.streams}
    return [
        (name, replace(range_of(values, spec.streams[name]), period=usual[name]).to_dict())
        for row in rows
        for name, [values] in to_batch(data.loader.load([row]), spec).items()
        if has_data(values)
    ]


def _events(data: Batches) -> list[tuple[float, bool]]:
    """Each one's seconds, and whether another row of its class begins where it ends."""
    starts = {(row.recordings, row.label, round(row.start or 0, 3)) for row in data.rows}
    events = []
    for row in _some([row for row in data.rows if row.label not in ("", BACKGROUND)]):
        with suppress(DataError):  # it has no clock
            span = (row.start or 0, row.end) if row.end else None
            first, last = span or data.loader.recording(row).span(row)
            events.append((last - first, (row.recordings, row.label, round(last, 3)) in starts))
    return events


def _some(rows: Sequence[Row]) -> list[Row]:
    return [rows[at] for at in np.random.default_rng(0).permutation(len(rows))[:SURVEYED_ROWS]]
