"""Some lines of a long table, read as a recording of their own."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qsl, quote

import numpy as np

from fusionzoo.errors import DataError
from fusionzoo.layout import Layout
from fusionzoo.readers.recent import Recent, versions
from fusionzoo.readers.source import Samples
from fusionzoo.readers.tables.cells import Table
from fusionzoo.readers.tables.columns import Wanted
from fusionzoo.readers.tables.text import parse_table, timed_samples

type Groups = dict[tuple[str, ...], np.ndarray]

TABLE_BYTES = 2**28
_tables = Recent[tuple[Table, Groups]](TABLE_BYTES, lambda each: 16 * each[0].frame.size)


@dataclass(frozen=True)
class Excerpt:
    """The lines that have the values of `where`, from the first of `lines` to the last."""

    path: Path
    where: tuple[tuple[str, str], ...] = ()
    lines: tuple[int, int] | None = None

    @classmethod
    def from_cells(cls, path: Path, where: str, lines: str) -> Excerpt:
        """From text such as `user=7&take=2` and `2..3001`."""
        ends = re.fullmatch(r"(\d+) *(?:\.\.|-) *(\d+)", lines)
        if lines and not (ends and int(ends[1]) <= int(ends[2])):
            raise DataError(f"lines is {lines!r}. Give the first and the last, as in 2..3001.")
        if where and not all("=" in pair for pair in where.split("&")):
            raise DataError(f"where is {where!r}. Give columns and values, as in user=7&take=2.")
        pairs = parse_qsl(where, keep_blank_values=True)
        stripped = tuple((name.strip(), value.strip()) for name, value in pairs)
        return cls(path, stripped, (int(ends[1]), int(ends[2])) if ends else None)

    def to_cells(self) -> dict[str, str | None]:
        def escaped(text: str) -> str:
            return re.sub("[%&=+]", lambda found: quote(found[0]), text)

        where = "&".join(f"{escaped(name)}={escaped(value)}" for name, value in self.where)
        return {"where": where or None, "lines": self.lines and "{}..{}".format(*self.lines)}

    def __str__(self) -> str:
        told = ", ".join(f"{name} {text}" for name, text in self.to_cells().items() if text)
        return f"{self.path} ({told})"


def file_of(cell: object) -> Path | None:
    """The file or folder that a manifest's cell names. None for an array."""
    if isinstance(cell, Excerpt):
        return cell.path
    return cell if isinstance(cell, Path) else None


def groups_in(table: Table, places: list[int]) -> Groups:
    """The rows that have each combination of values in these typed columns, in the file's order."""
    if not places:
        return {(): np.arange(len(table.frame))}
    groups = table.typed.groupby(places, observed=True, sort=False).indices.items()
    found = {key if isinstance(key, tuple) else (key,): rows for key, rows in groups}
    return dict(sorted(found.items(), key=lambda pair: pair[1][0]))


def read_excerpt(excerpt: Excerpt, wanted: Wanted) -> Samples:
    """The table is parsed once for all of its excerpts."""
    names, layout = tuple(name for name, _ in excerpt.where), wanted.layout

    def read() -> tuple[Table, Groups]:
        start = Layout(first_line=layout.first_line)
        table = parse_table(excerpt.path, start, lambda head: list(map(head.find, names)))
        return table, groups_in(table, list(map(table.find, names)))

    table, groups = _tables.get((versions([excerpt.path]), names, layout.first_line), read)
    rows = groups.get(tuple(value for _, value in excerpt.where), np.zeros(0, int))
    if excerpt.lines:
        lines, (first, last) = table.frame.index, excerpt.lines
        rows = rows[slice(*np.searchsorted(rows, lines.searchsorted([first, last + 1])))]
    if not len(rows):
        raise DataError("it has no such lines. If it has changed, make the manifest again.")
    layout = replace(Layout.among(layout.settings), ignore=(*(layout.ignore or ()), *names))
    return timed_samples(table.of_rows(rows), replace(wanted, layout=layout))
