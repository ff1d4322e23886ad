"""Reads a CSV file, a DataFrame or a dict of columns as a manifest."""

import json
import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fusionzoo.errors import DataError, raise_problems, unknown
from fusionzoo.files import PathLike
from fusionzoo.kinds.recognise import kind_hint
from fusionzoo.manifest import folders
from fusionzoo.manifest.csv_file import has_known_suffix, read_cells
from fusionzoo.manifest.rows import Manifest, Row
from fusionzoo.manifest.spelling import one_spelling
from fusionzoo.manifest.titles import KEEP, RESERVED, SPLITS, Source, as_typed, meanings
from fusionzoo.readers import images
from fusionzoo.readers.tables.cells import BLANKS
from fusionzoo.readers.tables.excerpts import Excerpt
from fusionzoo.spec import Spec, stream_name

# Each is one value for the whole manifest, where a stream's offset and rate are a row's own.
LAYOUT_SETTINGS = (
    "columns", "ignore", "first_line", "clock", "time_unit", "date_order", "longest_gap",
    "time_last", "joints", "confidence", "min_confidence", "layout",
)  # fmt: skip
EXCERPT_SETTINGS = ("where", "lines")
STREAM_SETTINGS = ("offset", "rate", "shape", *EXCERPT_SETTINGS, *LAYOUT_SETTINGS)
SNIFFED_CELLS = 50

type ManifestSource = PathLike | pd.DataFrame | Mapping[str, Any] | Manifest


class NoStreams(DataError):
    """A table names no recordings."""


def read_manifest(source: ManifestSource, spec: object = None, lenient: bool = False) -> Manifest:
    """Read a CSV file, class folders, a DataFrame, or a dict of columns, whose cells may be arrays.

    If `spec` is a `Spec`, its streams are such whatever their cells look like, and labels are
    spelled as its classes are. If `lenient`, bad rows are left out and listed in `problems`.
    """
    own = spec if isinstance(spec, Spec) else None
    manifest = source if isinstance(source, Manifest) else _read(source, own)
    if manifest.problems and not lenient:
        raise_problems([f"{manifest.name}: {problem}" for problem in manifest.problems])
    return manifest


def _read(source: ManifestSource, spec: Spec | None) -> Manifest:
    if isinstance(source, pd.DataFrame | Mapping):
        pairs = [(str(name), _column(name, cells)) for name, cells in source.items()]
        if len({len(cells) for _, cells in pairs}) > 1:
            lengths = ", ".join(f"{name} has {len(cells)}" for name, cells in pairs)
            raise DataError(f"every column needs one entry a sample, but {lengths}.")
        return manifest_of(pairs, None, Path.cwd(), spec, "the data")
    if not isinstance(source, str | os.PathLike):
        raise DataError(
            "data must be a manifest's path, a DataFrame, or a dict of arrays by stream name, "
            f"not {type(source).__name__}."
        )
    path = Path(source).expanduser()
    if path.is_dir():
        listed = pd.DataFrame(folders.rows(path.resolve()), dtype=object).dropna(axis=1, how="all")
        return replace(_read(listed, spec), name=str(path))
    try:
        header, lines, rows = read_cells(path)
        pairs = [(name, [row[index] for row in rows]) for index, name in enumerate(header)]
        return manifest_of(pairs, lines, path.absolute().parent.resolve(), spec, str(path))
    except DataError as error:
        raise type(error)(f"{path}: {error}") from None


def _column(name: object, cells: Any) -> list[Any]:
    if isinstance(cells, str | os.PathLike) or not isinstance(cells, Iterable):
        raise DataError(f"{name!r} needs a list with one entry a sample, not {cells!r}.")
    return [_cell(cell) for cell in cells]


def _cell(value: Any) -> Any:
    """Text, or an array. A DataFrame's blanks become "" and its 1.0 becomes "1"."""
    if isinstance(value, pd.DataFrame | list | tuple) or np.ndim(value) > 0:
        return value
    if value is None or pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def manifest_of(
    pairs: list[tuple[str, list[Any]]],
    lines: list[int] | None,
    folder: Path,
    spec: Spec | None,
    name: str,
) -> Manifest:
    """From each column's title and cells. Paths are relative to `folder`."""
    named, classes = ([*spec.streams, *spec.columns], spec.classes) if spec else ([], ())
    titled = [(stream_name(title), cells) for title, cells in pairs if title.strip()]
    columns = dict(titled)
    if not columns or not pairs[0][1]:
        raise DataError("it has no rows. Give at least one sample.")
    taken = {*RESERVED, *(f"{title}_where" for title in columns)}
    streams = tuple(
        title
        for title, cells in titled
        if title not in taken and (title in named or _holds_recordings(title, cells, folder))
    )
    if not streams:
        raise NoStreams(
            f"none of its columns ({', '.join(columns)}) holds paths of recordings. Add a column "
            "for each stream, with a header, and a file or frame folder in each cell."
        )
    for title, count in Counter(title for title, _ in titled).items():
        if count > 1:
            raise DataError(f"two columns are named {title!r}. Rename one.")
    sources = meanings(columns, streams)
    notes = [
        f"the column {as_typed(source.title)} is read as {name.replace('duration', 'end - start')}."
        for name, source in sources.items()
    ]
    columns |= {name: columns.pop(source.title) for name, source in sources.items()}
    for title in columns:
        stream, _, setting = title.rpartition("_")
        if setting == "offset" and stream not in columns and not title.startswith("note_"):
            raise DataError(f"column {title}: " + unknown("stream", stream, streams))
    for title, known in (("label", classes), ("subject", ())):
        if title in columns:
            columns[title], merged = one_spelling(columns[title], title == "subject", known)
            notes += [
                f"the {title}s {' and '.join(map(ascii, each))} are read as one." for each in merged
            ]
    marks = {SPLITS.get(str(cell).casefold()) for cell in columns.get("split", ())}
    rows, problems = [], []
    for number, values in enumerate(zip(*columns.values(), strict=True)):
        line = lines[number] if lines else None
        try:
            own = dict(zip(columns, values, strict=True))
            rows.append(_row(number, line, own, streams, folder, "train" in marks, sources))
        except DataError as error:
            problems.append(f"row {number}{f' (line {line})' if line else ''}: {error}")
    settings = {stream: own for stream in streams if (own := _settings(stream, columns))}
    return Manifest(rows, streams, settings, name, tuple(problems), tuple(notes))


def _row(
    number: int,
    line: int | None,
    cells: dict[str, Any],
    streams: tuple[str, ...],
    folder: Path,
    says_train: bool,
    sources: Mapping[str, Source],
) -> Row:
    def number_in(column: str) -> float | None:
        return _number(cells.get(column, ""), sources.get(column, Source(column)), column)

    # Blanks mean `train` where only the other splits are marked.
    split = str(cells.get("split", "")).casefold() or ("" if says_train else "train")
    if not split:
        raise DataError("its split is empty. Write train, val or test, or remove the row.")
    if split not in SPLITS:
        raise DataError(unknown("split", cells["split"], ("train", "val", "test")))
    start, end = number_in("start"), number_in("end")
    if "duration" in sources and (seconds := number_in("duration")) is not None:
        end = (start or 0) + seconds
    if (start or 0) < 0 or (end is not None and end <= (start or 0)):
        raise DataError(f"start is {start} and end is {end}. Give seconds, with 0 <= start < end.")
    offsets, rates = (
        {s: value for s in streams if (value := number_in(f"{s}_{setting}")) is not None}
        for setting in ("offset", "rate")
    )
    for stream, rate in rates.items():
        if rate <= 0:
            raise DataError(f"{stream}_rate is {rate:g}. Give samples a second, above 0.")
    label = cells.get("label", "")
    if not isinstance(label, str):
        if not all(isinstance(name, str) for name in label):
            raise DataError("its label is an array. Give the class's name, not a one-hot vector.")
        label = "|".join(label)
    present = {
        stream: _recording(stream, cells, folder) if isinstance(cell, str) else cell
        for stream in streams
        if not isinstance(cell := cells[stream], str) or cell
    }
    identifier, subject = cells.get("id") or str(number), cells.get("subject", "")
    return Row(
        number, line, identifier, present, label, subject, SPLITS[split], start, end, offsets, rates
    )


def _recording(stream: str, cells: dict[str, Any], folder: Path) -> Path | Excerpt:
    path = path_in(cells[stream], folder)
    where, lines = (str(cells.get(f"{stream}_{setting}", "")) for setting in EXCERPT_SETTINGS)
    try:
        return Excerpt.from_cells(path, where, lines) if where or lines else path
    except DataError as error:
        raise DataError(f"{stream}_{error}") from None


def _number(cell: Any, source: Source, column: str) -> float | None:
    text = unicodedata.normalize("NFKC", str(cell))
    if text in BLANKS:
        return None
    try:
        value = float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        other = "" if column in RESERVED and column == source.title else f" {KEEP}"
        raise DataError(
            f"{source.title} is {text!r}. Give a plain number such as 1.5, or leave it empty."
            + other
        )
    return value * source.scale


def _settings(stream: str, columns: Mapping[str, list[Any]]) -> dict[str, Any]:
    settings = {}
    for setting in ("shape", *LAYOUT_SETTINGS):
        cells = columns.get(f"{stream}_{setting}", ())
        given = {cell if isinstance(cell, str) else "|".join(map(str, cell)) for cell in cells} - {
            ""
        }
        if given and setting == "shape":
            settings[setting] = _shape(stream, given)
        elif len(given) > 1:
            raise DataError(
                f"{stream}_{setting} holds {sorted(given)[:5]}. Give one for all of the stream's "
                f"files. {KEEP}"
            )
        elif given:
            settings[setting] = _setting(setting, min(given))
    return settings


def _setting(name: str, text: str) -> Any:
    if name in ("columns", "ignore"):
        return [part.strip() for part in text.split("|")]
    with suppress(ValueError):
        return json.loads(text.lower())  # a number, true or false
    return text


def _shape(stream: str, given: set[str]) -> tuple[int, ...]:
    if len(given) > 1 or not re.fullmatch(r"\d+(\s*x\s*\d+){1,2}", min(given), re.IGNORECASE):
        raise DataError(f"{stream}_shape holds {sorted(given)}. Give one shape, such as 12x16.")
    return tuple(map(int, re.findall(r"\d+", min(given))))


def path_in(text: str, folder: Path) -> Path:
    return Path(os.path.normpath(os.path.join(folder, os.path.expanduser(text.replace("\\", "/")))))  # noqa: PTH111, PTH118


def _holds_recordings(title: str, cells: list[Any], folder: Path) -> bool:
    filled = [cell for cell in cells if not isinstance(cell, str) or cell]
    sniffed = filled[:: max(1, len(filled) // SNIFFED_CELLS)]
    # Under a stream's name, any slash or folder is enough, so that a broken path is an error.
    named = kind_hint(title) is not None
    found = sum(_is_recording(cell, folder, named) for cell in sniffed)
    return bool(sniffed) and 2 * found >= len(sniffed)


def _is_recording(cell: Any, folder: Path, named: bool) -> bool:
    if not isinstance(cell, str):
        return True
    if "://" in cell or "\0" in cell or "\n" in cell or len(cell) > 1000:
        return False
    if has_known_suffix(cell) or re.search(r"[/\\].*(\*|\.[a-zA-Z]\w{1,4}$)", cell):
        return True
    if named and re.search(r"[^\W\d]\w[/\\]\w", cell):
        return True
    path = path_in(cell, folder)
    if os.path.isdir(path):  # noqa: PTH112 (pathlib raises on an overlong name)
        return named or any(entry.suffix.lower() in images.SUFFIXES for entry in path.iterdir())
    # A folder that is not there: "frames/clip01", but neither "left/right" nor "1/2/2024".
    like_folder = re.fullmatch(r"(?=.*\d)[^\s]*[^\W\d]{2}[^\s]*[/\\][^\s]+", cell)
    return bool(like_folder) or os.path.isfile(path)  # noqa: PTH113
