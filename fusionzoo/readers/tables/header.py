"""Finds where a table's samples start, and the names above them."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from fusionzoo.errors import DataError
from fusionzoo.layout import settle
from fusionzoo.layout.names import axis_groups, column_name, keys_of
from fusionzoo.readers.source import NO_ROWS, NoReadings
from fusionzoo.readers.tables.cells import BLANKS, NUMBER
from fusionzoo.readers.times.units import UNIT_WORDS, hints_at_time, names_a_clock
from fusionzoo.readers.times.written import DATE

type Row = tuple[int, list[str]]
type Rows = list[Row]

# The last rows of a file's opening show what a sample looks like.
TYPICAL_ROWS, HEADER_ROWS = 12, 6
VALUE = re.compile(
    rf"{NUMBER.pattern};?|{DATE.pattern}\S*|[\['(]?([a-z]{{3,9}},? ){{0,2}}(\d.*)?\d:\d\d.*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Head:
    """A row has `usual` cells, and at most `width`. `one_row` is the header's main row alone."""

    first_line: int
    usual: int
    width: int
    titles: list[str] | None
    one_row: list[str] | None = None


class _Form:
    """How many cells a sample has, and which of them hold text."""

    def __init__(self, rows: Rows) -> None:
        typical = [(cells, _kinds(cells)) for _, cells in rows[-TYPICAL_ROWS:]]
        weights = Counter[int]()
        # Ties go to the later rows, since details of the export come first.
        for cells, kinds in reversed(typical):
            weights[len(cells)] += kinds.count(True)
        if not weights.total():
            raise NoReadings(NO_ROWS)
        self.count = weights.most_common(1)[0][0]
        alike = [kinds for cells, kinds in typical if len(cells) == self.count and any(kinds)]
        self.is_text = [each.count(False) > each.count(True) for each in zip(*alike, strict=True)]

    def fits(self, cells: list[str]) -> bool:
        pairs = zip(_kinds(cells), self.is_text, strict=False)
        kinds = [kind for kind, is_text in pairs if not is_text]
        # "Rate,50,,," is a detail of the export, padded by a spreadsheet.
        is_detail = kinds[:1] == [False] and None in kinds
        is_numbers = kinds.count(True) >= max(1, kinds.count(False))
        return len(cells) >= self.count and is_numbers and not is_detail

    def has_odd_text(self, cells: list[str]) -> bool:
        pairs = zip(_kinds(cells), self.is_text, strict=False)
        return any(kind is False and not is_text for kind, is_text in pairs)


def _kinds(cells: list[str]) -> list[bool | None]:
    """True for a number or a time, False for text, and None for a blank."""
    return [None if cell in BLANKS else bool(VALUE.fullmatch(cell)) for cell in cells]


def find_head(
    opening: Iterator[Row],
    last: Rows,
    is_spaced: bool,
    first_line: int | None,
    usual_line: int | None = None,
) -> Head:
    """The samples start at `first_line`, if it is given, or at `usual_line` if they can.

    `last` are the last rows of the `opening`, which is read no further than it must be.
    """
    last = [row for row in last if row[0] >= (first_line or 0)]
    form, rows = _Form(last), []
    for line, cells in opening:
        rows.append((line, cells))
        if line >= (first_line or 0) and form.fits(cells) and not form.has_odd_text(cells):
            rows += itertools.islice(opening, HEADER_ROWS)
            break
    start = (
        sum(row[0] < first_line for row in rows) if first_line else _start(rows, form, usual_line)
    )
    above = [cells for _, cells in rows[max(0, start - HEADER_ROWS) : start]]
    is_header = _numbers_its_columns(rows[start][1]) and not form.is_text[0]
    if is_header and not first_line and len(rows) > start + 1:
        above, start = [rows[start][1]], start + 1
    elif first_line:
        above = [cells for cells in above if not form.fits(cells) or _numbers_its_columns(cells)]
    line, first = rows[start]
    if is_spaced:
        above = [names for cells in above if len(names := _rejoined(cells)) <= len(first)]
    titles, one_row = _titles(above, first, line) or (None, None)
    padded = (len(cells) for _, cells in rows[start:] + last if not any(cells[form.count :]))
    width = max(form.count, len(titles or ()), *padded)
    if any(first[width:]):
        raise too_wide(line)
    if titles and one_row:
        titles, one_row = ((names + [""] * width)[:width] for names in (titles, one_row))
    return Head(line, form.count, width, titles, one_row)


def _rejoined(cells: list[str]) -> list[str]:
    """Spaces part a header such as `# Time (s) x` into more cells than it has names."""
    return re.split(r"\t(?![(\[])", "\t".join(cells).lstrip("#%/\t"))


def too_wide(line: int) -> DataError:
    return DataError(
        f"line {line} has more cells than the other rows. Give every row the same columns."
    )


def _start(rows: Rows, form: _Form, usual_line: int | None) -> int:
    at = next((index for index, (line, _) in enumerate(rows) if line == usual_line), 0)
    start = next((index for index, (_, cells) in enumerate(rows) if form.fits(cells)), None)
    if start is None:
        raise NoReadings(NO_ROWS)
    # A row like "rate,50" fits a narrow table, but it has text, and a header follows it.
    for index in range(start, len(rows) - 1):
        if not form.has_odd_text(rows[index][1]):
            break
        if not any(_kinds(rows[index][1])) and form.fits(rows[index + 1][1]):
            start = index + 1
    is_after_header = at > start and not any(_kinds(rows[at - 1][1])) and at - start < HEADER_ROWS
    return at if is_after_header and form.fits(rows[at][1]) else start


def _numbers_its_columns(cells: list[str]) -> bool:
    """pandas heads unnamed columns 0, 1, 2, and people write `time,1,2,3`."""
    named = int(not VALUE.fullmatch(cells[0]))
    firsts = (0, 1) if named else (0,)
    runs = (list(map(str, range(first, first + len(cells) - named))) for first in firsts)
    return len(cells) > 2 and cells[named:] in runs


def _titles(
    above: list[list[str]], row: list[str], line: int
) -> tuple[list[str], list[str]] | None:
    """Of the rows above the data, the one with the names, and not their groups or units."""
    filled = max(index + 1 for index, cell in enumerate(row) if cell)
    near = [cells for cells in above if filled - 1 <= len(cells) <= len(row) + 2]
    full = [
        cells for cells in near[-4:] if sum(map(bool, cells)) >= max(1, sum(map(bool, row)) - 1)
    ]
    best = max(full, key=lambda cells: (len(set(cells) - {""}), sum(map(len, cells))), default=[])
    if len(best) < filled and VALUE.fullmatch(row[filled - 1]):
        names = best or (above[-1] if above else [])
        if best and (DATE.fullmatch(row[0]) or row[0] in ("0", "1")):  # R's row numbers, or a date
            return ["", *best], ["", *best]
        is_header = axis_groups(keys_of(names)) or any(map(names_a_clock, names))
        if is_header and len(names) > 1 and not any(_kinds(names)):
            raise DataError(
                f"line {line} has {filled} cells under {len(names)} column names. Give every "
                "column a name, put quotes around numbers with a decimal comma, or "
                + settle("first_line", "the line of the first sample")
            )
        return None
    if not best:
        return None
    at = near.index(best)
    units = near[at + 1] if at + 1 < len(near) else []
    names = [
        f"{name} {unit}" if hints_at_time(name) and column_name(unit) in UNIT_WORDS else name
        for name, unit in itertools.zip_longest(best, units[: len(best)], fillvalue="")
    ]
    return _told_apart(names, near[:at][::-1], near[at + 1 :]), names


def _carried(last: str, cell: str) -> str:
    return cell or last


def _told_apart(names: list[str], above: list[list[str]], below: list[list[str]]) -> list[str]:
    """Names that repeat, as x, y and z do under each joint, with what the other rows add."""
    for index, cells in enumerate([*above, *below]):
        counts, cells = Counter(names), (cells + [""] * len(names))[: len(names)]
        if is_above := index < len(above):
            # A group's name stands over its first column alone.
            cells = list(itertools.accumulate(cells, _carried))
        joined = [
            (f"{cell} {name}" if is_above else f"{name} {cell}").strip()
            if counts[name] > 1
            else name
            for name, cell in zip(names, cells, strict=True)
        ]
        names = joined if len(set(joined)) > len(counts) else names
    return names
