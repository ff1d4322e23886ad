"""Which reader a manifest's cell needs, be it a path, an array or a DataFrame."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fusionzoo.errors import DataError
from fusionzoo.readers import arrays, images, ntu
from fusionzoo.readers.arrays import StoredArray
from fusionzoo.readers.source import FrameStack, Samples
from fusionzoo.readers.tables import text as table
from fusionzoo.readers.tables.columns import Wanted, samples_of, table_of
from fusionzoo.readers.tables.excerpts import Excerpt, read_excerpt
from fusionzoo.readers.times.timing import ALIKE_RATES

FORMATS = {
    "table": table.SUFFIXES,
    "array": arrays.SUFFIXES,
    "ntu": ntu.SUFFIXES,
    "images": images.SUFFIXES,
    "video": {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts",
              ".ts", ".3gp", ".wmv", ".flv", ".ogv", ".gif"},
    "sound": {".wav", ".flac", ".mp3", ".m4a", ".aac", ".ogg", ".oga", ".opus", ".aif", ".aiff",
              ".wma", ".caf", ".amr", ".weba"},
}  # fmt: skip
FORMAT_OF_SUFFIX = {suffix: name for name, suffixes in FORMATS.items() for suffix in suffixes}


def format_of(cell: Any) -> str:
    """Which reader a cell needs. Refuses a path that leads nowhere."""
    if isinstance(cell, Excerpt):
        if format_of(cell.path) != "table":
            raise DataError(
                "where and lines pick lines of a table. For others, give start and end."
            )
        return "table"
    if not isinstance(cell, Path):
        return "table" if isinstance(cell, pd.DataFrame) else "array"
    if images.is_pattern(cell) or cell.is_dir():
        return "images"
    if not cell.exists():
        raise DataError("there is no such file. Correct the path, or leave the cell empty.")
    if cell.is_file() and cell.stat().st_size == 0:
        raise DataError("the file is empty. Copy or export it again.")
    if cell.suffix.lower() not in FORMAT_OF_SUFFIX:
        raise DataError(
            f"files of type {cell.suffix!r} cannot be read. Save it as one of: "
            f"{' '.join(sorted(FORMAT_OF_SUFFIX))}"
        )
    return FORMAT_OF_SUFFIX[cell.suffix.lower()]


def stored_array(cell: Any, name: str) -> StoredArray:
    if isinstance(cell, Path):
        return arrays.read_array(cell, name)
    return StoredArray(arrays.numeric(cell))


def table_samples(cell: Any, wanted: Wanted) -> Samples:
    if isinstance(cell, Excerpt):
        return read_excerpt(cell, wanted)
    if isinstance(cell, Path):
        return table.read_table(cell, wanted)
    return samples_of(table_of(cell), wanted)


def at_rate(source: Any, rate: float | None) -> Any:
    """Give a clock of `rate` samples a second to a source that has none, or one in doubt.

    A clock of guessed unit is in doubt if it is far from that rate.
    """
    if rate is None or not isinstance(source, Samples | FrameStack):
        return source
    if not (source.times is None or source.doubt or _is_far(source, rate)):
        return source
    count = source.count if isinstance(source, FrameStack) else len(source.values)
    counts = np.arange(count) if source.times is None else source.times / source.period
    return dataclasses.replace(source, times=(counts - counts[0]) / rate, doubt=None)


def _is_far(source: Samples | FrameStack, rate: float) -> bool:
    pace = isinstance(source, Samples) and source.is_guess and source.clock and source.clock.pace
    return bool(pace and not 1 / ALIKE_RATES < pace * rate < ALIKE_RATES)
