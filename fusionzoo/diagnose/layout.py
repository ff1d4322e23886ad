"""How each stream is read, in words."""

import statistics
from collections.abc import Sequence
from contextlib import suppress

from fusionzoo.errors import DataError, some
from fusionzoo.layout import Layout
from fusionzoo.manifest.layouts import spaced
from fusionzoo.manifest.rows import Row, by_recording
from fusionzoo.pipeline.loader import Loader
from fusionzoo.readers.source import Clock
from fusionzoo.streams import Stream

SHOWN_COLUMNS = 12


def layout_lines(rows: Sequence[Row], loader: Loader) -> dict[str, str]:
    """A line a stream, with the rate that some of its recordings have."""
    clocks: dict[str, list[Clock | None]] = {name: [] for name in loader.spec.streams}
    for name in clocks:
        for row in spaced([own for own, *_ in by_recording(rows) if name in own.cells]):
            with suppress(DataError, KeyError):  # a problem of its row, or a video with no sound
                clocks[name].append(loader.recording(row).extents[name].clock)
    return {
        name: "; ".join([*_rate(clocks[name]), *_told(stream)])
        for name, stream in loader.spec.streams.items()
    }


def _told(stream: Stream) -> list[str]:
    parts = [f"for the pretrained {stream.encoder}"] * bool(stream.encoder)
    if stream.source:
        return [f"derived from {stream.source}", *parts]
    return _parts(stream) if isinstance(stream, Layout) else parts


def _rate(clocks: list[Clock | None]) -> list[str]:
    known = [clock for clock in clocks if clock and not clock.doubt]
    if not known:
        return ["rate unknown"] * any(clocks) or ["no clock"] * bool(clocks)
    seconds = f"usually {statistics.median(clock.duration for clock in known):.4g} s a file"
    rates = sorted(1 / pace for clock in known if (pace := clock.pace or clock.period))
    ends = dict.fromkeys(
        f"{rate:.0f}" if rate >= 100 else f"{rate:.3g}" for rate in rates[:1] + rates[-1:]
    )
    return [f"{' to '.join(ends)} Hz, {seconds}" if rates else seconds]


def _parts(layout: Layout) -> list[str]:
    found, parts = layout.known, []
    if found.clock:
        unit = found.time_unit or "an unknown unit"
        counts = f"in {unit}" if isinstance(unit, str) else f"in counts of {unit:g} s"
        order = f", dates as {found.date_order}" if found.date_order else ""
        parts.append(f"clock {found.clock} {counts}{order}")
    if found.first_line:
        parts.append(f"data from line {found.first_line}")
    if layout.columns:
        parts.append(f"channels {some(layout.columns, SHOWN_COLUMNS)}")
    elif found.width:
        parts.append("channels by position")
    else:
        parts.append(f"time on the {'last' if layout.time_last else 'first'} axis")
    if found.left_out:
        parts.append(f"left out: {some(found.left_out, SHOWN_COLUMNS)}")
    return parts
