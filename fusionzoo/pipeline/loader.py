"""Loads rows for a spec, in parallel and through the caches."""

import functools
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from fusionzoo.calibration import Length
from fusionzoo.errors import DataError, log, raise_problems
from fusionzoo.kinds import has_data, kind_of
from fusionzoo.layout import settle
from fusionzoo.manifest.rows import Row, by_recording
from fusionzoo.parallel import in_parallel, progress
from fusionzoo.pipeline.cache import DiskCache
from fusionzoo.pipeline.recording import Recording, RowError, fingerprint
from fusionzoo.pipeline.views import Sample
from fusionzoo.readers import images
from fusionzoo.readers.formats import format_of
from fusionzoo.readers.tables.excerpts import file_of
from fusionzoo.spec import Spec

# Small samples stay in memory up to this total. Larger ones are quick to read from the disk cache.
MEMORY_BYTES, SMALL_SAMPLE_BYTES = 2**27, 2**18
TRAINING_BYTES = 2**30
ROWS_A_PASS = 32


def path_problems(rows: Sequence[Row], columns: Collection[str]) -> list[str]:
    """Files that are absent or empty, found without reading any."""

    @functools.cache
    def cause(cell: Any) -> str | None:
        try:
            format_of(cell.parent if isinstance(cell, Path) and images.is_pattern(cell) else cell)
        except (DataError, OSError) as error:
            return str(error)
        return None

    cells = ((row, name, row.cells.get(name)) for row in rows for name in columns)
    causes = ((row, name, cause(cell)) for row, name, cell in cells if file_of(cell))
    return [row.problem(found, name) for row, name, found in causes if found]


class _Read(NamedTuple):
    marks: list[Any]  # of the row's files, as they were then
    lacking: list[str]
    sample: Sample | None


type Results = Iterator[tuple[Row, _Read | str]]


class Loader:
    """Rows in, stored samples out: each stream on its grid, before cropping and augmentation.

    It holds up to `memory` bytes of samples. One for a single run takes files as unchanged.
    `share` says, by its length, how much of a row to load.
    """

    def __init__(
        self,
        spec: Spec,
        cache: DiskCache,
        memory: int = MEMORY_BYTES,
        one_run: bool = False,
        share: Callable[[Length], float] = lambda length: 1.0,
    ) -> None:
        self.spec, self.cache, self.one_run, self._share = spec, cache, one_run, share
        self.lengths: dict[Row, Length] = {}  # of the rows that were read
        self.pieces: dict[tuple[Row, ...], Any] = {}  # see `Splicer`
        self._known: dict[Row, _Read] = {}
        self._room, self._largest = memory, memory if one_run else SMALL_SAMPLE_BYTES
        self._warned_of: set[str] = set()
        self._orders: dict[tuple[str, frozenset[str]], Sequence[str]] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Loader, (self.spec, self.cache)

    def for_training(self, spec: Spec) -> Loader:
        other = Loader(spec, self.cache, TRAINING_BYTES, one_run=True)
        other._warned_of = self._warned_of
        return other

    def recording(self, row: Row) -> Recording:
        return Recording(row, self.spec, self.cache)

    def load(self, rows: Sequence[Row]) -> list[Sample]:
        found: dict[Row, Any] = dict(self._results(rows, with_samples=True))
        raise_problems(_problems(found))
        return [found[row].sample for row in rows]

    def scan(self, rows: Sequence[Row]) -> tuple[list[str], Counter[str]]:
        """Read every row once, which fills the caches.

        Returns every problem, and for each stream the number of rows that lack it.
        """
        found = dict(self._results(rows, with_samples=False))
        read = (result for result in found.values() if isinstance(result, _Read))
        return _problems(found), Counter(name for result in read for name in result.lacking)

    def lacking(self, row: Row) -> set[str]:
        """The streams without data in a row that was read, or else without a file."""
        known, spec = self._known.get(row), self.spec
        if known:
            return set(known.lacking)
        return {name for name in spec.streams if spec.column(name, row.cells) not in row.cells}

    def warn_of(self, missing: Counter[str], rows: int) -> None:
        for name in sorted(missing.keys() - self._warned_of):
            log.warning("%s is missing in %d of %d rows.", name, missing[name], rows)
        self._warned_of.update(missing)

    def _results(self, rows: Sequence[Row], with_samples: bool) -> Results:
        marks, fresh = dict[Any, list[Any]](), []
        for row in rows:
            known = self._known.get(row)
            if known and not self.one_run and row.recordings not in marks:
                marks[row.recordings] = self._marks(row)
            is_current = known and known.marks == marks.get(row.recordings, [])
            if known and is_current and (known.sample or not with_samples):
                yield row, known
            else:
                fresh.append(row)
        groups = by_recording(fresh)
        results = in_parallel(lambda group: list(self._read(group, with_samples)), groups)
        for each in progress(results, 0 if with_samples else len(groups), "Reading", " recordings"):
            yield from each

    def _marks(self, row: Row) -> list[Any]:
        columns = (self.spec.column(name, row.cells) for name in self.spec.streams)
        return [fingerprint(row.cells.get(column)) for column in columns]

    def _read(self, rows: list[Row], with_samples: bool) -> Results:
        """Rows of one recording, each with what was read or with its problem."""
        marks = [] if self.one_run else self._marks(rows[0])
        for row, sample in self._samples(rows):
            if isinstance(sample, str):
                yield row, sample
                continue
            lacking = [name for name, values in sample.items() if self._lacks(row, name, values)]
            if len(lacking) == len(sample) and self.spec.task != "continuous":
                cause = "no stream has any data in its time span. Check start, end and the files."
                columns = (self.spec.column(name, row.cells) for name in sample)
                yield row, row.problem(cause, next(filter(row.cells.__contains__, columns)))
                continue
            size = sum(values.nbytes + 512 for values in sample.values())
            with self._lock:
                was_held = row in self._known and self._known[row].sample is not None
                is_held = was_held or size <= min(self._largest, self._room)
                self._room -= size * (is_held and not was_held)
                self._known[row] = _Read(marks, lacking, sample if is_held else None)
            yield row, _Read(marks, lacking, sample if with_samples else None)

    def _lacks(self, row: Row, name: str, values: Any) -> bool:
        """That a video shows nobody is what it holds, and no failure of a sensor."""
        stream, column = self.spec.streams[name], self.spec.column(name, row.cells)
        return not has_data(values) and not (kind_of(stream).may_be_empty and column in row.cells)

    def _check_order(self, recording: Recording) -> None:
        """A stream that names no columns goes by position, which needs the tables to agree."""
        for name, extent in recording.extents.items():
            own = list(extent.columns)
            if own != (other := self._orders.setdefault((name, frozenset(own)), own)):
                cause = (
                    f"its channels come as {', '.join(own[:12])}, and another file's as "
                    f"{', '.join(other[:12])}. The model does not know their names, so "
                    + settle("columns", "them, in its order,")
                )
                raise RowError(recording.row.problem(cause, name))

    def _samples(self, rows: list[Row]) -> Iterator[tuple[Row, Sample | str]]:
        try:
            recording = self.recording(rows[0])
            self._check_order(recording)
        except RowError as error:
            yield from dict.fromkeys(rows, str(error)).items()
            return
        rows = sorted(rows, key=lambda row: row.start or 0)
        for together in batched(rows, ROWS_A_PASS, strict=False):
            grids = {}
            for row in together:
                try:
                    self.lengths[row] = recording.length(row)
                    grids[row] = recording.grids(row, (0.0, self._share(self.lengths[row])))
                except RowError as error:
                    yield row, str(error)
            try:
                yield from zip(grids, recording.samples(list(grids.values())), strict=True)
            except RowError as error:
                yield from dict.fromkeys(grids, str(error)).items()


def _problems(results: dict[Row, _Read | str]) -> list[str]:
    found = sorted((row.number, each) for row, each in results.items() if isinstance(each, str))
    return list(dict.fromkeys(problem for _, problem in found))
