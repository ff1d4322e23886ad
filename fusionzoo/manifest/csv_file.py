"""Manifests and results as CSV files."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from fusionzoo.errors import DataError
from fusionzoo.files import PathLike, new_file
from fusionzoo.manifest.rows import Manifest
from fusionzoo.outputs import Output
from fusionzoo.readers import images
from fusionzoo.readers.formats import FORMAT_OF_SUFFIX
from fusionzoo.readers.tables.delimited import find_delimiter, open_text, rows_of

MAX_MANIFEST_BYTES = 2**28
HEAD_LINES, TITLE_LINES = 100, 30
# What a spreadsheet would run as a formula. Plain signed numbers are safe.
FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r].*", re.DOTALL)


def has_known_suffix(cell: str) -> bool:
    return cell[cell.rfind(".") :].lower() in FORMAT_OF_SUFFIX


def read_cells(path: Path) -> tuple[list[str], list[int], list[list[str]]]:
    """A manifest's header, and the line number and cells of each row below it, all as text."""
    if not path.is_file():
        raise DataError("there is no such file. Give the path of a manifest (a CSV file).")
    with open_text(path, MAX_MANIFEST_BYTES) as text:
        head = list(itertools.islice(text, HEAD_LINES))
        rows = list(rows_of(itertools.chain(head, text), find_delimiter(head, otherwise=",")))
    if len(rows) < 2:
        raise DataError("it has no rows. Write a header, and then one row a sample.")
    start = _header_index([cells for _, cells in rows[:TITLE_LINES]])
    header, body = rows[start][1], rows[start + 1 :]
    for line, cells in body:
        if any(cells[len(header) :]):
            raise DataError(
                f"line {line} has {len(cells)} cells under {len(header)} column names. Put "
                "quotes around a cell that holds the separator."
            )
        cells[:] = map(_unguarded, [*cells, *[""] * len(header)][: len(header)])
    return header, [line for line, _ in body], [cells for _, cells in body]


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and FORMULA.fullmatch(cell) else cell


def _header_index(rows: list[list[str]]) -> int:
    """Skip titles and export details: the header names a label, or lies above the first path."""
    widths = [sum(map(bool, cells)) for cells in rows]
    for index, cells in enumerate(rows):
        if "label" in map(str.casefold, cells) and widths[index] > 1:
            return index
        if index and widths[index - 1] == max(widths) and any(map(has_known_suffix, cells)):
            return index - 1
    return widths.index(max(widths))


def to_csv(table: pd.DataFrame) -> str:
    """CSV text in which a cell like `=1+1` stays text in a spreadsheet, behind an apostrophe."""

    def guarded(cell: object) -> object:
        if isinstance(cell, str):
            return f"'{cell}" if FORMULA.fullmatch(cell) else cell
        return "" if cell is None or cell != cell else cell

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(guarded, table.columns))
    writer.writerows(map(guarded, row) for row in table.itertuples(index=False))
    return text.getvalue()


def write_csv(table: pd.DataFrame, to: Output | PathLike) -> None:
    """A plain path is replaced whatever it holds, so a path from a user comes as an `Output`."""
    with to.writing() if isinstance(to, Output) else new_file(to) as draft:
        draft.write_text(to_csv(table), encoding="utf-8")


def files_of(manifest: Manifest) -> Iterator[Path]:
    """The manifest's own file, and its recordings."""
    yield Path(manifest.name)
    yield from files_in(path for row in manifest.rows for path in row.files)


def files_in(cells: Iterable[object]) -> Iterator[Path]:
    for path in {cell for cell in cells if isinstance(cell, Path)}:
        yield path
        if images.is_pattern(path):
            yield from path.parent.glob(path.name)
