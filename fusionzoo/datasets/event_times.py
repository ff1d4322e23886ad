"""Puts annotated events on a row's own clock: seconds from the start of its recording."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusionzoo.datasets.pairing import likeness
from fusionzoo.errors import DataError
from fusionzoo.kinds import kind_of
from fusionzoo.layout import TIME_UNITS
from fusionzoo.manifest.infer import infer_spec
from fusionzoo.manifest.rows import Manifest, Row
from fusionzoo.pipeline.align import is_absolute
from fusionzoo.pipeline.recording import Recording
from fusionzoo.readers.annotations.spans import Annotated, Event
from fusionzoo.readers.formats import format_of
from fusionzoo.readers.source import Samples
from fusionzoo.readers.tables.excerpts import file_of
from fusionzoo.readers.times.units import EPOCH_RANGE


def in_seconds(
    events: Sequence[Event], about: Annotated, row: Row, manifest: Manifest, rate: float | None
) -> list[Event]:
    """`rate` is that of the frames that an annotator counted, where it is not the video's."""
    found = []
    for scale in dict.fromkeys(event.scale for event in events):
        own = [event for event in events if event.scale == scale]
        times = np.array([(event.start, event.end) for event in own], np.float64)
        if scale == "seconds":
            stream = _annotated(row, about, ("video", "sound"))
            times += _origin(row, about) + row.offsets.get(stream or "", 0)
        else:
            times = _of_stream(times, scale, about, row, manifest, rate)
        found += [
            replace(event, start=start, end=end, scale="seconds")
            for event, (start, end) in zip(own, times.tolist(), strict=True)
        ]
    return found


def _annotated(row: Row, about: Annotated, formats: tuple[str, ...]) -> str | None:
    """The stream whose file the annotations name, or else the first in one of these formats."""

    def merit(stream: str) -> tuple[bool, float]:
        file = file_of(row.cells[stream])
        names = (*about.names, *about.origins)
        return format_of(row.cells[stream]) in formats, max(
            (likeness(name, file) for name in names), default=0
        )

    best = max(row.cells, key=merit)
    return best if merit(best)[0] or merit(best)[1] >= 1 else None


def _origin(row: Row, about: Annotated) -> float:
    def merit(name: str) -> float:
        return max(likeness(name, file) for file in row.files)

    return about.origins[max(about.origins, key=merit)] if about.origins else 0.0


def _of_stream(
    times: np.ndarray,
    scale: str,
    about: Annotated,
    row: Row,
    manifest: Manifest,
    rate: float | None,
) -> np.ndarray:
    name = _annotated(row, about, ("table",) if scale == "clock" else ("video",))
    if name is None:
        if scale == "frames" and rate:
            return times / rate
        what = "the table that was labelled" if scale == "clock" else "the video, or give --rate"
        raise DataError(f"its events go by a file that the row lacks. Add {what}.")
    spec = infer_spec(manifest.only([row]), [name])
    recording = Recording(replace(row, start=0.0), spec)
    recording.span(recording.row)  # refuses a stream with no clock
    begins, clock = recording.timeline(windowed=True).begins[name], recording.extents[name].clock
    if scale == "frames":
        return begins + times * (1 / rate if rate else getattr(clock, "period", math.nan))
    source = kind_of(spec.streams[name]).open(row.cells[name], name, row.rates.get(name))
    return begins + _on_table(times, source)


def _on_table(values: np.ndarray, table: Samples) -> np.ndarray:
    """Values of the table's clock, or else numbers of its samples, as seconds from its start."""
    if table.times is None:
        raise DataError("its table has no clock. Give its samples a second in <stream>_rate.")
    times, unit = table.times, table.found.time_unit
    readings = [values * (TIME_UNITS[unit] if isinstance(unit, str) else unit)] if unit else []
    if is_absolute(times[0]) and values.min() > 1000 * EPOCH_RANGE[0]:
        readings.append(values / 1000)
    margin = table.period + 0.01 * (times[-1] - times[0])
    for seconds in readings:
        if times[0] - margin <= seconds.min() and seconds.max() <= times[-1] + margin:
            return np.asarray(seconds - times[0])
    # A clock of unknown unit starts at 0 here, so its values cannot be told from numbers.
    is_open = table.found.clock and not unit
    if not is_open and not (values % 1).any() and 0 <= values.min() <= values.max() <= len(times):
        return np.asarray(np.append(times, times[-1] + table.period)[values.astype(int)] - times[0])
    raise DataError(
        f"its events lie from {values.min():.13g} to {values.max():.13g}, which is not within the "
        "table's clock. Check that they belong together, and the column <stream>_time_unit."
    )
