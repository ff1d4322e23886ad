"""The manifest: one row a sample, with its files, label, subject, split and time span."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fusionzoo.readers.tables.excerpts import file_of


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    """One sample. `cells` holds a `Path`, an `Excerpt` or an array for each stream that is present.

    A window has the row that it was `cut_from`.
    """

    number: int
    line: int | None
    id: str
    cells: dict[str, Any]
    label: str
    subject: str
    split: str
    start: float | None
    end: float | None
    offsets: dict[str, float]
    rates: dict[str, float]
    cut_from: Row | None = None

    @property
    def recordings(self) -> tuple[Hashable, ...]:
        """What identifies each of the row's files or arrays."""
        return tuple(map(self.recording, self.cells))

    def recording(self, stream: str) -> Hashable:
        return cell if file_of(cell := self.cells[stream]) else id(cell)

    @property
    def files(self) -> list[Path]:
        return list(filter(None, map(file_of, self.cells.values())))

    @property
    def is_span(self) -> bool:
        return self.start is not None or self.end is not None

    def problem(self, cause: object, stream: str | None = None) -> str:
        """Word a problem so that it names the row and the file."""
        where = f"row {self.number}" + (f" (line {self.line})" if self.line else "")
        if stream is not None:
            cell = self.cells.get(stream)
            where += f", {stream}" + (f" file {cell}" if file_of(cell) else "")
        return f"{where}: {cause}"


@dataclass(frozen=True)
class Manifest:
    """Rows, and the names of the stream columns.

    `settings` are the options that columns such as `<stream>_shape` give each stream. `notes` say
    what was taken for something else than it is spelled.
    """

    rows: Sequence[Row]
    streams: tuple[str, ...]
    settings: Mapping[str, Mapping[str, Any]]
    name: str
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def only(self, rows: Sequence[Row]) -> Manifest:
        return replace(self, rows=rows)


def by_recording(rows: Sequence[Row]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[*row.cells, *row.recordings, str(row.offsets), str(row.rates)].append(row)
    return list(groups.values())
