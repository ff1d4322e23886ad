"""`Contents`: which rows hold the same data."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from fusionzoo.kinds import kind_of
from fusionzoo.manifest.rows import Row
from fusionzoo.parallel import in_parallel
from fusionzoo.pipeline.loader import Loader
from fusionzoo.pipeline.marks import Marks, digest_of, marks_of_file, marks_of_source
from fusionzoo.pipeline.recording import fingerprint
from fusionzoo.provenance import WHOLE, Provenance, Span, inner
from fusionzoo.streams import Stream

FEWEST_SHARED_RUNS = 3


class Contents:
    """In the continuous task, a row stands for its whole recording, whatever its span."""

    def __init__(self, rows: Sequence[Row], loader: Loader) -> None:
        self._is_whole, spec = loader.spec.task == "continuous", loader.spec
        # A derived stream may have a column of its own.
        given = {
            name: own for name, own in spec.streams.items() if any(name in r.cells for r in rows)
        }
        names = sorted(streams := spec.columns | given)
        keys = {
            row: [(n, row.recording(n)) if n in row.cells else None for n in names] for row in rows
        }
        firsts = {key: row for row in rows for key in keys[row] if key}
        found = in_parallel(partial(_marks, loader, streams), [(firsts[k], k[0]) for k in firsts])
        marks = dict(zip(firsts, found, strict=True))
        self._marks = {row: [marks[key] if key else Marks() for key in keys[row]] for row in rows}
        uses = defaultdict(set)
        self._firsts = {row.cut_from or row: row for row in reversed(rows)}
        for row in (row for row in rows if not (row.cut_from or row).is_span):
            for digest in self.digests(row):
                uses[digest].add((row.label, self.digests(row)))
        # Such a file stands in for a missing one, beside recordings of several classes.
        self._fillers = {
            digest
            for digest, own in uses.items()
            if all(len(set(sort)) > 1 for sort in zip(*own, strict=True))
        }
        self._fillers |= {"", *(each.digest for each in found if each.is_constant)}

    def digests(self, row: Row) -> tuple[str, ...]:
        """Of each of the spec's columns, or "" where it has nothing."""
        return tuple(marks.digest for marks in self._marks[row])

    def recordings(self, row: Row) -> list[str]:
        """The digests that tell its recording from others."""
        own = self.digests(row)
        telling = [digest for digest in own if digest not in self._fillers]
        return telling or ([digest_of(map(str.encode, own))] if any(own) else [])

    def new_to(self, past: Provenance, rows: Sequence[Row]) -> list[Row]:
        """Those of `rows` from recordings of which the model has trained on no part."""
        return [row for row in rows if not past.knows(self.recordings(row))]

    def span(self, row: Row) -> Span:
        return WHOLE if self._is_whole else (row.start or WHOLE[0], row.end or WHOLE[1])

    def pieces(self, rows: Sequence[Row]) -> list[tuple[str, Span]]:
        return [(digest, self.span(row)) for row in rows for digest in self.recordings(row)]

    def _runs(self, row: Row) -> set[int]:
        if self.span(row.cut_from or row) != WHOLE:
            return set()
        telling = (each for each in self._marks[row] if each.digest not in self._fillers)
        return {run for marks in telling for run in marks.runs}

    def ties(self, row: Row) -> list[Hashable]:
        """Rows that share one of these must stay on one side of a split."""
        # Windows share their recording, so one of them may speak for all.
        is_first = self._firsts[row.cut_from or row] is row
        return [*self.recordings(row), *(self._runs(row) if is_first else ())]

    def repeats(self, rows: Sequence[Row], among: Sequence[Row]) -> dict[Row, Row]:
        """Those of `rows` that hold some data of a row `among` the others, each with that row."""
        having, owners = defaultdict(list), dict[int, Row]()
        for row in among:
            owners.update(dict.fromkeys(self._runs(row), row))
            for digest in self.recordings(row):
                having[digest].append(row)
        spans = {digest: np.array(list(map(self.span, own))).T for digest, own in having.items()}
        found = {}
        for row in rows:
            shared = Counter(owners[run] for run in self._runs(row) & owners.keys())
            if shared.total() >= FEWEST_SHARED_RUNS:
                found[row] = shared.most_common(1)[0][0]
            first, last = inner(self.span(row))
            for digest in spans.keys() & self.recordings(row):
                if (overlaps := (spans[digest][0] < last) & (spans[digest][1] > first)).any():
                    found[row] = having[digest][overlaps.argmax()]
        return found


def _marks(loader: Loader, streams: dict[str, Stream], place: tuple[Row, str]) -> Marks:
    """A cell that cannot be read has none. Loading its row says why."""
    row, name = place
    cell, stream = row.cells[name], streams[name]

    def read() -> Marks:
        found = marks_of_file(cell) if isinstance(cell, Path) else None
        return found or marks_of_source(kind_of(stream).open(cell, name, row.rates.get(name)))

    with suppress(OSError, ValueError, TypeError):
        files = loader.cache.limit and fingerprint(cell)
        key = ("marks", files, name, stream.to_dict()) if files else None
        return Marks(*loader.cache.recall(key, read))
    return Marks()
