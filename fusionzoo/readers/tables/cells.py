"""A parsed table, and its cells as numbers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fusionzoo.errors import DataError, some
from fusionzoo.layout import Found
from fusionzoo.layout.names import Keys, column_name, keys_of, letters
from fusionzoo.readers.source import NO_ROWS, NoReadings

BLANKS = {"", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-"}
NUMBER = re.compile(
    r"[(+\-\u2212]?[.,]?\d[\d.,\s]*(?:e[+\-\u2212]?\d+)?[-)]?|[+-]?inf(?:inity)?", re.IGNORECASE
)
WITH_UNIT = re.compile(rf"\W?(?:{NUMBER.pattern}) ?\D{{1,6}}\d?", re.IGNORECASE)
SNIFFED_CELLS = 200


@dataclass(frozen=True)
class Table:
    """`frame` is indexed by line, and its columns by position. Empty ones are not in it.

    `titles` is None without a header. `one_row` is the main row of a header that has several.
    `typed` has some columns again, as categories of their text: `01` and `NA` stay as they are.
    `pace` is the first sample's time and the rate, where a title gives them.
    """

    frame: pd.DataFrame
    titles: list[str] | None
    one_row: list[str] | None = None
    first_line: int | None = None
    has_semicolons: bool = False
    date_order: str | None = None
    typed: pd.DataFrame = field(default_factory=pd.DataFrame)
    pace: tuple[float, float] | None = None
    _read: set[int] = field(default_factory=set)

    def of_rows(self, rows: np.ndarray) -> Table:
        return replace(self, frame=self.frame.iloc[rows], typed=pd.DataFrame(), _read=set())

    @property
    def width(self) -> int:
        return int(self.frame.columns[-1]) + 1

    def is_like(self, known: Found) -> bool:
        """Whether the columns that `known` names are the same ones here."""
        return (
            known.has_header if self.titles else not known.has_header and self.width == known.width
        )

    @cached_property
    def labels(self) -> list[str]:
        """What messages call each column."""
        titles = self.titles or [""] * self.width
        return [title.strip() or f"column {index + 1}" for index, title in enumerate(titles)]

    @cached_property
    def keys(self) -> Keys:
        return keys_of(self.labels)

    def keys_at(self, indices: Iterable[int]) -> Keys:
        return tuple(self.keys[index] for index in indices)

    @cached_property
    def texts(self) -> set[int]:
        return {index for index, dtype in self.frame.dtypes.items() if dtype.kind not in "fiub"}

    @cached_property
    def _places(self) -> dict[str, int]:
        positions = {f"column{index + 1}": index for index in range(self.width)}
        return positions | {letters(key): index for index, key in enumerate(self.keys)}

    def place_of(self, name: str) -> int | None:
        """Of the column with that name, or of `"column 3"`."""
        return self._places.get(letters(column_name(name)))

    def find(self, name: object) -> int:
        """The place of a column that a user gave, by its name or by its number from 1."""
        for spelled in (str(name), f"column {name}"):
            if (place := self.place_of(spelled)) is not None:
                return place
        listed = f"its columns are {some(self.labels, 30)}" if self.titles else "it has no header"
        raise DataError(
            f"it has no column {str(name)!r}: {listed}. Give a column's name, or its number from "
            f"1 to {self.width}."
        )

    def is_elsewhere(self, name: str, known: Found) -> bool:
        """Whether `"column 3"` was said of a model's own tables, which had other columns."""
        key = column_name(name)
        is_own = key == known.clock or key in known.left_out
        return is_own and bool(re.fullmatch(r"column_\d+", key)) and not self.is_like(known)

    def holds_numbers(self, index: int) -> bool:
        """Whether a column holds readings, perhaps with a bad cell, rather than notes."""
        if index not in self.texts or self.frame[index].dtype.kind in "Mm":
            return index not in self.texts
        cells = self.frame[index].dropna().astype("str")
        is_dense = 2 * len(cells) > len(self.frame)
        cells = cells.iloc[:: max(1, len(cells) // SNIFFED_CELLS)]
        if cells.str.fullmatch(NUMBER).mean() >= (0.5 if is_dense else 0.9):
            return True
        return bool(cells.str.fullmatch(WITH_UNIT).mean() > 0.5 and cells.nunique() > 8)

    def numbers(self, indices: list[int]) -> np.ndarray:
        """(rows, columns) in float64. A column that is not in the frame is all NaN."""
        for index in self.texts.intersection(indices) - self._read:
            self._values[:, index] = self._parsed(index)
            self._read.add(index)
        values = self._values[:, indices]
        if np.isinf(values).any():
            row, column = np.argwhere(np.isinf(values))[0]
            raise self._bad_cell(indices[column], row, "is infinite")
        return values

    @cached_property
    def _values(self) -> np.ndarray:
        """A column of text joins the others here once it is asked for."""
        values = np.full((len(self.frame), len(self.keys)), np.nan, order="F")
        numbers = self.frame.drop(columns=list(self.texts)) if self.texts else self.frame
        values[:, numbers.columns] = numbers.to_numpy(np.float64)
        return values

    def _parsed(self, index: int) -> np.ndarray:
        cells = self.frame[index].astype("str").str.normalize("NFKC").str.replace("\u2212", "-")
        cells = _ungrouped(cells)
        commas = cells.str.contains(",", na=False)
        if commas.any():
            points = cells.str.contains(".", regex=False, na=False)
            like_thousands = cells[commas].str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}").all()
            if points.any() or (like_thousands and not self.has_semicolons):
                row = (commas & points if (commas & points).any() else commas).argmax()
                fault = "is ambiguous: the comma could mark decimals or thousands"
                raise self._bad_cell(index, int(row), fault)
            cells = cells.str.replace(",", ".")
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64)
        if (bad := np.isnan(numbers) & cells.notna().to_numpy()).any():
            raise self._bad_cell(index, int(bad.argmax()), "is not a number")
        return numbers

    def _bad_cell(self, index: int, row: int, fault: str) -> DataError:
        column = self.frame[index]
        return DataError(
            f"line {column.index[row]}, {self.labels[index]}: {str(column.iloc[row])!r} {fault}. "
            "Correct the cell, or leave it empty."
        )


def _ungrouped(cells: pd.Series) -> pd.Series:
    """Without marks between thousands, where they cannot be decimal marks."""
    text = "\n".join(cells.dropna())
    for mark, decimal in ((",", "."), (".", ","), (" ", "")):
        is_usual = 2 * text.count(decimal) > cells.count()  # and no one cell's slip
        if is_usual and re.search(rf"\d{re.escape(mark)}\d{{3}}{re.escape(decimal)}", text):
            between = rf"(?<=\d){re.escape(mark)}(?=\d{{3}}(?!\d))"
            return cells.str.replace(between, "", regex=True)
    return cells


def _stripped(cell: str) -> str | None:
    cell = cell.strip().rstrip(";")  # with which some loggers end each row
    return None if cell in BLANKS or cell.startswith("```") else cell


def tidied(frame: pd.DataFrame) -> pd.DataFrame:
    """With columns by position, text stripped, and no empty row or column."""
    frame = frame.set_axis(range(frame.shape[1]), axis=1)
    for index in [index for index, dtype in frame.dtypes.items() if dtype.kind not in "fiubMm"]:
        cells = frame[index].astype("str").to_numpy(object, na_value="")
        frame[index] = pd.array(list(map(_stripped, cells)), "str")
    filled = frame.notna().to_numpy()
    if not filled.any():
        raise NoReadings(NO_ROWS)
    return frame if filled.all() else frame.loc[filled.any(axis=1), filled.any(axis=0)]
