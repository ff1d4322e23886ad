"""Cuts a manifest's rows into windows of one length."""

import bisect
import math
import numbers
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from fusionzoo.errors import SpecError
from fusionzoo.manifest.infer import infer_spec
from fusionzoo.manifest.matching import laid_out, spec_for
from fusionzoo.manifest.rows import Manifest, Row, by_recording
from fusionzoo.manifest.split import shaping
from fusionzoo.parallel import in_parallel
from fusionzoo.pipeline.cache import DiskCache
from fusionzoo.pipeline.recording import Recording, RowError
from fusionzoo.provenance import Span
from fusionzoo.spec import Spec

# Clocks jitter, so the last window may lack this share of its length.
SHORTFALL = 0.02
SHORTEST_SECONDS, MOST_WINDOWS = 0.01, 10**6


def check_window(seconds: Any) -> float:
    is_number = isinstance(seconds, numbers.Real) and not isinstance(seconds, bool)
    if not (is_number and SHORTEST_SECONDS <= seconds < math.inf):
        raise SpecError(f"window must be {SHORTEST_SECONDS} seconds or more, not {seconds!r}.")
    return float(seconds)


def check_count(total: float, seconds: float) -> None:
    """Refuse to cut a `total` of seconds into too many windows."""
    if total / seconds > MOST_WINDOWS:
        raise SpecError(
            f"windows of {seconds:g} s would be {total / seconds:,.0f} rows, and the limit is "
            f"{MOST_WINDOWS:,}. Give a longer window."
        )


def tiles(start: float, end: float, seconds: float) -> list[Span]:
    """The whole windows in a span, end to end from its start."""
    firsts = (start + at * seconds for at in range(int((end - start) / seconds + SHORTFALL)))
    return [(round(first, 6), round(min(first + seconds, end), 6)) for first in firsts]


def in_windows(
    manifest: Manifest,
    seconds: float,
    used: Collection[Row],
    spec: Spec | Mapping[str, Any] | None = None,
    streams: str | Iterable[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    pretrained: bool = False,
    cache: DiskCache | None = None,
) -> Manifest:
    """With windows in place of its rows. None lies across a gap, and a row that holds none stays.

    A row that cannot be read joins `problems` if it is `used`, and otherwise stays too.
    """
    seconds, own = check_window(seconds), shaping(manifest)
    if isinstance(spec, Spec):
        spec = laid_out(own, spec_for(own, spec, streams))
    else:
        # Derived streams have their column's times, and matter only where they may be named.
        spec = infer_spec(own, streams, kinds, spec, pretrained and bool(streams or spec))
    if spec.task == "continuous":
        raise SpecError("the continuous task learns from whole recordings. Leave out the window.")
    measure = partial(_stretches, spec, cache or DiskCache.from_environment())
    found = {
        row: spans
        for each in in_parallel(lambda rows: dict(measure(rows)), by_recording(manifest.rows))
        for row, spans in each.items()
    }
    readable = {row: spans for row, spans in found.items() if not isinstance(spans, str)}
    check_count(sum(end - start for spans in readable.values() for start, end in spans), seconds)
    rows, problems, short, used = list[Row](), list(manifest.problems), 0, set(used)
    for row in manifest.rows:
        if row in used and row not in readable:
            problems.append(str(found[row]))
            continue
        windows = [tile for span in readable.get(row, ()) for tile in tiles(*span, seconds)]
        short += row in used and not windows
        whole = row.cut_from or row
        rows += [
            replace(row, id=f"{row.id}_w{index}", start=start, end=end, cut_from=whole)
            for index, (start, end) in enumerate(windows)
        ] or [row]
    note = f"{short} of {len(used)} rows hold no window of {seconds:g} s, and are taken whole."
    notes = (*manifest.notes, *[note] * bool(short))
    return replace(manifest, rows=rows, problems=tuple(dict.fromkeys(problems)), notes=notes)


def _stretches(
    spec: Spec, cache: DiskCache, rows: list[Row]
) -> Iterator[tuple[Row, list[Span] | str]]:
    """For the rows of one recording, the parts of each that have data, or else its problem."""
    try:
        recording = Recording(replace(rows[0], start=0.0, end=None), spec, cache)
        recording.span(recording.row)
        stretches = recording.stretches()
    except RowError as error:
        yield from dict.fromkeys(rows, str(error)).items()
        return
    starts, ends = ([span[side] for span in stretches] for side in (0, 1))
    for row in rows:
        try:
            first, last = recording.span(row)
        except RowError as error:
            yield row, str(error)
            continue
        # In a span's own time, which counts from the first of all the row's streams.
        first, last = (first, last) if row.is_span else (0.0, math.inf)
        near = stretches[bisect.bisect_right(ends, first) : bisect.bisect_left(starts, last)]
        yield row, [(max(first, start), min(last, end)) for start, end in near]
