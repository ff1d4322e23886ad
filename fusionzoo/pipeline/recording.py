"""One recording's files: their clocks, and their streams prepared for a spec."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fusionzoo.calibration import Clips, Length
from fusionzoo.errors import DataError
from fusionzoo.kinds import Grid, kind_of
from fusionzoo.kinds.common.resample import opening_period
from fusionzoo.kinds.recognise import describe
from fusionzoo.manifest.rows import Row
from fusionzoo.pipeline.align import ALL, Part, Timeline, align, check_overlap, is_absolute
from fusionzoo.pipeline.cache import NO_CACHE, DiskCache
from fusionzoo.pipeline.gaps import unbroken
from fusionzoo.pipeline.views import Sample, by_sample
from fusionzoo.provenance import Span
from fusionzoo.readers import images
from fusionzoo.readers.formats import format_of
from fusionzoo.readers.recent import Recent, versions
from fusionzoo.readers.source import Clock, FrameStack, NoTrack, Samples
from fusionzoo.readers.tables.excerpts import Excerpt, file_of
from fusionzoo.spec import Spec
from fusionzoo.streams import Stream

# Batch after batch asks for spans of the same table.
TABLE_BYTES = 2**26
_tables = Recent[Samples](TABLE_BYTES, lambda own: own.values.nbytes + 16 * len(own.values))


@dataclass(frozen=True)
class Extent:
    """What alignment needs of a stream. It is cached, so that a second pass opens no file."""

    clock: Clock | None
    count: int = 0  # samples, where there is no clock
    padding: int = 0  # how many of them, at the end, are all NaN
    no_track: bool = False
    columns: Sequence[str] = ()  # of a table with a header

    @classmethod
    def of(cls, source: Any) -> Extent:
        columns = (
            source.columns if isinstance(source, Samples) and source.found.has_header else None
        )
        if source.clock is not None:
            return cls(source.clock, columns=columns or ())
        if isinstance(source, FrameStack):
            return cls(None, source.count)
        count = len(source.values)
        filled = (at for at in reversed(range(count)) if not np.isnan(source.values[at]).all())
        return cls(None, count, count - 1 - next(filled, count - 1), columns=columns or ())


class RowError(DataError):
    """A problem whose message names its row already."""


@contextmanager
def blaming(row: Row, stream: str | None = None) -> Iterator[None]:
    """Names the row in any problem, with the stream's file or else all of its files."""
    try:
        yield
    except NoTrack, RowError:
        raise
    except DataError as error:
        files = {str(cell): 0 for cell in row.cells.values() if file_of(cell)}
        cause = f"{error} Files: {', '.join(files)}" if files and not stream else str(error)
        raise RowError(row.problem(cause, stream)) from None
    except OSError as error:
        cause = f"it cannot be read ({error.strerror}). Check the file and its permissions."
        raise RowError(row.problem(cause, stream)) from None


def fingerprint(cell: Any) -> tuple[Any, ...] | None:
    """What changes when a file or a frame folder does. None for an array in memory."""
    if not (path := file_of(cell)):
        return None
    try:
        marks = versions(images.frame_files(path) if format_of(cell) == "images" else [path])
    except DataError, OSError:  # opening it reports why
        return ()
    return (*marks, (cell.where, cell.lines)) if isinstance(cell, Excerpt) else marks


class Recording:
    """The files that some rows share. Each is opened at most once, and only on a cache miss."""

    def __init__(self, row: Row, spec: Spec, cache: DiskCache = NO_CACHE) -> None:
        self.row, self.spec, self.cache = row, spec, cache
        self._columns = {name: spec.column(name, row.cells) for name in spec.streams}
        # Kept, since a tracker goes on from where it was.
        self._kinds = {name: kind_of(stream) for name, stream in spec.streams.items()}
        self._sources: dict[str, Any] = {}
        self._keys: dict[str, Any] = {}
        self.extents: dict[str, Extent] = {}
        problems = []
        for name, stream in spec.streams.items():
            try:
                is_given = self._columns[name] in row.cells
                if is_given and not (extent := self._extent(name, stream)).no_track:
                    self.extents[name] = extent
            except RowError as error:
                problems.append(str(error))
        if problems:
            raise RowError("\n  ".join(dict.fromkeys(problems)))
        if not self.extents:
            cause = f"all of its streams ({', '.join(spec.columns)}) are missing."
            raise RowError(row.problem(f"{cause} Give at least one."))
        # NaN at the end of every stream is padding, not time in which the sensors were silent.
        self._padded = all(extent.padding for extent in self.extents.values())
        self._timelines: dict[bool, Timeline] = {}

    def _source(self, name: str, stream: Stream) -> Any:
        if name not in self._sources:
            row, column = self.row, self._columns.get(name, name)
            cell, rate = row.cells[column], row.rates.get(column)

            def opened() -> Any:
                source = kind_of(stream).open(cell, column, rate)
                times = getattr(source, "times", None)
                if times is not None and not is_absolute(times[0]):
                    source = dataclasses.replace(source, times=times - times[0])
                return source

            is_shared = row.is_span and file_of(cell) and format_of(cell) == "table"
            unpaced = stream.to_dict() | {"multiple": 1, "encoder": None} if is_shared else None
            key = is_shared and (fingerprint(cell), str(unpaced), rate)
            self._sources[name] = _tables.get(key, opened) if key else opened()
        return self._sources[name]

    def _key(self, name: str, *part: object) -> object:
        return self._keys.get(name) and (self._keys[name], part)

    def _extent(self, name: str, stream: Stream) -> Extent:
        column = self._columns.get(name, name)

        def measured() -> dict[str, Any]:
            with suppress(NoTrack), blaming(self.row, column):
                return dataclasses.asdict(Extent.of(self._source(name, stream)))
            return {"clock": None, "no_track": True}

        if self.cache.limit and (marks := fingerprint(self.row.cells[column])):
            self._keys[name] = (marks, name, stream.to_dict(), self.row.rates.get(column))
        fields = self.cache.recall(self._key(name), measured)
        return Extent(**{**fields, "clock": fields["clock"] and Clock(**fields["clock"])})

    def timeline(self, windowed: bool) -> Timeline:
        if windowed not in self._timelines:
            self._timelines[windowed] = self._align(windowed)
        return self._timelines[windowed]

    def _align(self, windowed: bool) -> Timeline:
        """A derived stream is where its column is."""
        found, columns = self._align_columns(windowed), self._columns.items()
        begins = {name: found.begins[own] for name, own in columns if own in found.begins}
        stretched = found.stretched | {name for name, own in columns if own in found.stretched}
        return dataclasses.replace(found, begins={**found.begins, **begins}, stretched=stretched)

    @property
    def _clocks(self) -> dict[str, Clock | None]:
        return {self._columns[name]: extent.clock for name, extent in self.extents.items()}

    def _align_columns(self, windowed: bool) -> Timeline:
        clocks = self._clocks
        if windowed and all(clock is None or is_absolute(clock.first) for clock in clocks.values()):
            # `start` counts from the recording's start, whichever streams the model takes.
            clocks.update(self._other_clocks())
        timed = {name: clock for name, clock in clocks.items() if clock}
        in_seconds = windowed or self.spec.rate or any(self.row.offsets.values())
        for name, clock in timed.items():
            if clock.doubt and (in_seconds or len(timed) > 1):
                raise RowError(self.row.problem(clock.doubt, name))
        if self.spec.rate and not timed:
            # With no clock anywhere, the arrays are taken to run at the spec's own rate.
            seconds = max(
                (extent.count - self._padded * extent.padding) / self.spec.streams[name].multiple
                for name, extent in self.extents.items()
            )
            untimed = align(clocks, self.row.offsets)
            return dataclasses.replace(untimed, end=seconds / self.spec.rate, timed=True)
        return align(clocks, self.row.offsets)

    def _other_clocks(self) -> Iterator[tuple[str, Clock]]:
        for name in self.row.cells.keys() - set(self._columns.values()):
            with blaming(self.row, name), suppress(NoTrack):
                stream = describe(self.row.cells[name], name).stream
                if clock := self._extent(name, stream).clock:
                    yield name, clock

    def grids(self, row: Row, part: Part = ALL) -> dict[str, Grid]:
        """The steps of each of the spec's streams, whether present or not, for one of the rows."""
        with blaming(row):
            timeline = self._checked_timeline(row, is_clip=self.spec.task != "continuous")
            return timeline.grids(self.spec, row.start, row.end, part)

    def length(self, row: Row) -> Length:
        with blaming(row):
            timeline = self._checked_timeline(row, is_clip=self.spec.task != "continuous")
            first, last = timeline.window(row.start, row.end)
        found = {Clips.SECONDS: last - first} if timeline.timed else {}
        for name, extent in self.extents.items():
            count = extent.count - self._padded * extent.padding
            if extent.clock and extent.clock.period:
                found[name] = min(last - first, extent.clock.duration) / extent.clock.period
            elif count:
                found[name] = count * (last - first) / (timeline.end - timeline.start)
        # A clock of unknown unit gives no seconds.
        doubts = (extent.clock.doubt for extent in self.extents.values() if extent.clock)
        return found if not any(doubts) else {k: v for k, v in found.items() if k != Clips.SECONDS}

    def _checked_timeline(self, row: Row, is_clip: bool) -> Timeline:
        """With no start and end, the clocks alone say what the sample is, so they must agree."""
        timeline = self.timeline(row.is_span)
        if row.is_span:
            return timeline
        clocks = {name: clock for name, clock in self._clocks.items() if clock}
        for name, clock in clocks.items():
            if clock.leap and is_clip:
                raise RowError(self.row.problem(clock.leap, name))
        # The tracks of one file share its clock.
        by_length = sorted(clocks, key=lambda name: clocks[name].duration)
        longest = {self.row.recording(name): name for name in by_length}
        check_overlap(timeline, {name: clocks[name] for name in longest.values()}, is_clip)
        return timeline

    def span(self, row: Row) -> tuple[float, float]:
        """When one of the rows starts and ends, in seconds."""
        with blaming(row):
            return self._checked_timeline(row, is_clip=False).window(
                row.start, row.end, in_seconds=True
            )

    def stretches(self) -> list[Span]:
        """When some stream has data, in seconds."""
        timeline, spans, joined = self.timeline(windowed=True), list[Span](), list[Span]()
        for name in self.extents:
            with blaming(self.row, self._columns[name]):
                own = self.cache.recall(self._key(name, "stretches"), partial(self._spans, name))
            begins = timeline.begins[name]
            whole = [(timeline.start, timeline.end)]
            spans += whole if own is None else [(begins + low, begins + high) for low, high in own]
        for first, last in sorted(spans):
            if joined and first <= joined[-1][1]:
                first, last = joined[-1][0], max(last, joined.pop()[1])
            joined.append((first, last))
        return joined

    def _spans(self, name: str) -> list[Span] | None:
        """From the stream's own start. None if it has no clock."""
        if not (clock := self.extents[name].clock):
            return None
        source = self._source(name, self.spec.streams[name])
        if not isinstance(source, Samples) or source.times is None:
            return [(0.0, clock.duration)]
        times = source.times - source.times[0]
        runs = unbroken(source, getattr(self._kinds[name], "zeros_are_missing", False))
        return [(times[first], times[last] + source.period) for first, last in runs]

    def samples(self, grids: list[dict[str, Grid]]) -> list[Sample]:
        """Every stream, on each set of grids."""
        return by_sample({name: self._sample(name, grids) for name in self.spec.streams})

    def _sample(self, name: str, sets: list[dict[str, Grid]]) -> list[np.ndarray]:
        grids = [each[name] for each in sets]
        if name not in self.extents:
            return [self._kinds[name].absent(grid.count) for grid in grids]
        found = {grid: self.cache.get(self._key(name, grid, self._padded)) for grid in grids}
        fresh = [grid for grid, array in found.items() if array is None]
        if fresh:
            with blaming(self.row, self._columns[name]):
                for grid, array in zip(fresh, self._prepare(name, fresh), strict=True):
                    self.cache.put(self._key(name, grid, self._padded), array)
                    found[grid] = array
        return [np.asarray(found[grid]) for grid in grids]

    def _prepare(self, name: str, grids: list[Grid]) -> list[np.ndarray]:
        stream = self.spec.streams[name]
        source, period = self._source(name, stream), None
        if self._padded:
            source = Samples(source.values[: -self.extents[name].padding])
        elif isinstance(source, Samples) and self.spec.rate and source.times is not None:
            period = opening_period(source.times) if source.clock else None
        return self._kinds[name].sample(source, grids, period)
