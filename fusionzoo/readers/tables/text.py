"""Sensor tables: a row a sample, with or without a header and a time column."""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from fusionzoo.errors import DataError
from fusionzoo.layout import Layout
from fusionzoo.readers.source import Samples, damaged
from fusionzoo.readers.tables.cells import BLANKS, Table, tidied
from fusionzoo.readers.tables.columns import Wanted, samples_of
from fusionzoo.readers.tables.delimited import find_delimiter, open_text, rows_of
from fusionzoo.readers.tables.dialects import opening_of
from fusionzoo.readers.tables.header import Head, find_head, too_wide
from fusionzoo.readers.times.written import stated_order

SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".log"}
# The samples must start within these. Of wide rows, fewer are looked at.
OPENING_LINES, OPENING_LETTERS, FEWEST_LINES = 1000, 2**16, 30


def read_table(path: Path, wanted: Wanted | None = None) -> Samples:
    wanted = wanted or Wanted(Layout())
    return timed_samples(parse_table(path, wanted.layout), wanted)


def timed_samples(table: Table, wanted: Wanted) -> Samples:
    """On the clock of the table's title, if its columns hold none."""
    samples = samples_of(table, wanted)
    if not table.pace or samples.times is not None or wanted.layout.clock is False:
        return samples
    first, rate = table.pace
    times = first + np.arange(len(samples.values)) / rate
    return replace(samples, times=times, found=replace(samples.found, rate=rate))


def parse_table(
    path: Path, layout: Layout, as_typed: Callable[[Table], list[int]] = lambda head: []
) -> Table:
    """`as_typed` picks the columns for `Table.typed`, from a table that has only the header."""
    with open_text(path) as text:
        lines = list(_opening(text, layout.first_line or 0))
        dialect = opening_of("".join(lines[:FEWEST_LINES]))
        unpadded = [re.sub(r";,+$", ";", line) for line in lines[-FEWEST_LINES:]]
        delimiter = find_delimiter(unpadded, otherwise=" ")
        skipped = dialect[0].count("\n") if dialect else 0
        lines[:skipped] = [""] * skipped
        is_ended = delimiter == "," and 2 * sum(map(_is_ended, lines)) > len(lines)
        lines = [f"{_records(line)[0]}\n" for line in lines] if is_ended else lines
        head = _head(lines, delimiter, layout)
        places = as_typed(Table(pd.DataFrame(columns=range(head.width)), head.titles))
        text.seek(0)
        above = "".join(text.readline() for _ in range(head.first_line - 1))
        has_commas = delimiter == ";" and any("," in line for line in lines[head.first_line - 1 :])
        body, offsets = _a_record_a_line(text) if is_ended else (text, None)
        raw = _parsed(body, delimiter, "," if has_commas else ".", head, places, offsets)
    _check_last_line(path, delimiter, head.usual)
    raw = _without_headers(raw, head)
    frame = tidied(raw)
    typed = pd.DataFrame({place: _stripped(raw[place].loc[frame.index]) for place in places})
    numbers = head.first_line + (frame.index if offsets is None else offsets[frame.index])
    facts = head.first_line, delimiter == ";", stated_order(above), typed, _pace(dialect)
    return Table(frame.set_axis(numbers), head.titles, head.one_row, *facts)


def _pace(dialect: re.Match[str] | None) -> tuple[float, float] | None:
    if not dialect:
        return None
    start = dialect.groupdict().get("start") or "0"
    return pd.Timestamp(start).timestamp() if ":" in start else float(start), float(dialect["rate"])


def _is_ended(line: str) -> bool:
    return line.rstrip(", \t\n").endswith(";")


def _records(line: str) -> list[str]:
    """A logger that ends each record with a semicolon may miss the line break after it."""
    line = line[: line.rindex(";")] if _is_ended(line) else line.rstrip()
    parts = line.split(";") if ";" in line and '"' not in line else [line]
    commas = [part.count(",") for part in parts]
    return parts if min(commas) > 1 and max(commas) - min(commas) <= 1 else [line]


def _a_record_a_line(text: TextIO) -> tuple[TextIO, np.ndarray]:
    """And how many lines come before each record."""
    body, counts = io.TextIOWrapper(io.BytesIO(), "utf-8"), []
    for records in map(_records, text):
        body.writelines(f"{record.removesuffix(',')}\n" for record in records)  # a spare one
        counts.append(len(records))
    body.seek(0)
    return body, np.repeat(np.arange(len(counts)), counts)


def _without_headers(frame: pd.DataFrame, head: Head) -> pd.DataFrame:
    """Files that were joined end to end repeat theirs."""
    named = {place: name for place, name in enumerate(head.one_row or ()) if name}
    if len(named) < 2 or any(frame[place].dtype.kind in "fiub" for place in named):
        return frame
    same = [frame[place].astype("str").str.strip("\ufeff ") == named[place] for place in named]
    return frame[~np.all(same, axis=0)]


def _stripped(cells: pd.Series) -> pd.Categorical:
    places, texts = pd.factorize(cells.fillna(""))
    codes, names = pd.factorize(texts.str.strip().str.rstrip(";"))
    return pd.Categorical.from_codes(codes[places], names)


def _opening(text: TextIO, skipped: int) -> Iterator[str]:
    letters = 0
    for number, line in enumerate(itertools.islice(text, skipped + OPENING_LINES)):
        yield line
        letters += len(line)
        if letters > OPENING_LETTERS and number >= skipped + FEWEST_LINES:
            return


def _head(lines: list[str], delimiter: str, layout: Layout) -> Head:
    before = max(0, len(lines) - FEWEST_LINES)
    last = [(before + line, cells) for line, cells in rows_of(lines[before:], delimiter)]
    if layout.first_line:
        head = find_head(rows_of(lines, delimiter), last, delimiter == " ", layout.first_line)
        # A model keeps the setting, and may later meet a plain file from elsewhere.
        if not layout.known.width or (head.titles is not None) == layout.known.has_header:
            return head
    return find_head(
        rows_of(lines, delimiter), last, delimiter == " ", None, layout.known.first_line
    )


def _parsed(
    text: TextIO,
    delimiter: str,
    decimal: str,
    head: Head,
    typed: list[int],
    offsets: np.ndarray | None,
) -> pd.DataFrame:
    blanks = {place: [""] if place in typed else BLANKS for place in range(head.width)}
    try:
        return pd.read_csv(
            text,
            sep=r"\s+" if delimiter == " " else delimiter,
            decimal=decimal,
            header=None,
            names=range(head.width),
            dtype=dict.fromkeys(typed, "str") or None,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=blanks if typed else BLANKS,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if not (found := re.search(r"line (\d+)", str(error))):
            raise damaged(str(error).strip()) from None
        row = int(found[1]) - 1
        raise too_wide(head.first_line + (row if offsets is None else offsets[row])) from None


def _check_last_line(path: Path, delimiter: str, cells: int) -> None:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2**20))
        tail = file.read()
    last = tail[max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1 :].decode(errors="replace")
    for _, row in rows_of([last], delimiter):
        if len(row) < cells:
            raise DataError(
                f"the file is cut short: its last line has {len(row)} of {cells} cells. "
                "Copy it again, or delete that line."
            )
