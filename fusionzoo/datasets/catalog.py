"""`fz.make_manifest`: the manifest of a public data set, or of your own files."""

import importlib
import inspect
import math
import numbers
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from fusionzoo.datasets import DATASETS, IMPORTERS
from fusionzoo.datasets.holding_out import with_test_rows
from fusionzoo.errors import DataError, failing_as, log, refuse_unknown
from fusionzoo.files import PathLike
from fusionzoo.manifest.csv_file import files_in, write_csv
from fusionzoo.manifest.reading import read_manifest
from fusionzoo.outputs import Output
from fusionzoo.pipeline.windows import in_windows

type Lister = Callable[..., list[dict[str, Any]]]

# What every importer takes.
SHARED_OPTIONS = ("window", "test", "test_subjects")


def make_manifest(
    dataset: str,
    root: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """List a data set's samples, with absolute paths, and write them to `out` if it is given.

        fz.make_manifest("utd-mhad", "UTD-MHAD", "utd.csv")
        fz.make_manifest("table", "long.csv", "mine.csv", label="activity", subject="user")
        fz.make_manifest("pattern", "data", "mine.csv", pattern="{label}/{take}_{stream}.csv")
        fz.make_manifest("events", "recordings.csv", "mine.csv")

    In the file, paths are relative to it, so that both can move together. An unedited earlier
    manifest is replaced, any other file only with `overwrite`, and a recording never.

    Options, as `fusionzoo manifest --help` describes them:
        table, pattern and events: `window`, `rate`, and `test` or `test_subjects`. By default, a
            fifth of the subjects are marked `test`.
        table, whose `root` may be several files: `label`, `subject`, `take`, `unlabelled`,
            `stream`, `ignore`, `clock`, `time_unit`, `date_order` and `first_line`.
        pattern: `pattern` and `streams`.
        events: `tiers` and `points`.
        Others: `split` for ucf101, `window` for mex, `top` for isogd, and `levels` for folders.
    """
    refuse_unknown("data set", DATASETS, dataset, error=DataError)
    rows = importlib.import_module(f"fusionzoo.datasets.{dataset.replace('-', '_')}").rows
    options = {name: value for name, value in options.items() if value is not None}
    known = {*inspect.signature(rows).parameters, *SHARED_OPTIONS * (dataset in IMPORTERS)}
    for name in options.keys() - (known - {"path", "paths", "output"}):
        raise DataError(f"{dataset} has no option {name!r}. Leave it out.")
    source, output = _source(dataset, root), out and Output(out, "manifest", overwrite)
    if dataset in IMPORTERS:
        table = _imported(dataset, rows, source, output or None, options)
    else:
        what = f"{source} is not laid out as {dataset} is published"
        with failing_as(DataError, what, "Check it."):
            table = _table(rows(source, **options), dataset, source)
    if output:
        base = Path(output.path).expanduser().absolute().parent.resolve()
        # A manifest may lie among the data set's files, but not in place of its annotations.
        is_apart = Path(output.path).suffix.lower() == ".csv" or dataset in ("table", "events")
        output.check_not_among(files_in(table.to_numpy().flat) if is_apart else [source])
        written = {path: _written(path, base) for path in _paths_in(table)}
        write_csv(table.map(lambda cell: written.get(cell, cell)), output)
    return table.map(lambda cell: str(cell) if isinstance(cell, Path) else cell)


def _source(dataset: str, root: Any) -> Any:
    """A folder, or a file for `events`, or a list of either for `table`."""
    given = list(root) if isinstance(root, Iterable) and not isinstance(root, str) else [root]
    is_paths = given and all(isinstance(each, str | os.PathLike) for each in given)
    if not is_paths or isinstance(root, pd.DataFrame | dict):
        raise DataError(f"{dataset} takes the path of files, which a manifest then points to.")
    paths = [Path(each).expanduser().absolute() for each in given]
    # A link to a file keeps its own name, which may tell its type and its subject.
    paths = [p.resolve() if p.is_dir() else p.parent.resolve() / p.name for p in paths]
    if dataset == "table":
        return paths
    if len(paths) > 1:
        raise DataError(f"{dataset} takes one path, and not {len(paths)}. Quote any pattern.")
    if dataset != "events" and not paths[0].is_dir():
        raise DataError(f"{given[0]} is not a folder. Give the data set's own folder.")
    return paths[0]


def _table(rows: list[dict[str, Any]], dataset: str, source: object) -> pd.DataFrame:
    table = pd.DataFrame(rows, dtype=object).dropna(axis=1, how="all")
    if table.empty:
        raise DataError(
            f"{source} holds no labelled sample of {dataset}. Check the folder and options."
        )
    return table


def _imported(
    dataset: str, rows: Lister, source: Any, output: Output | None, options: dict[str, Any]
) -> pd.DataFrame:
    for name in options.keys() & {"rate", "points"}:
        if not (isinstance(options[name], numbers.Real) and 0 < options[name] < math.inf):
            raise DataError(f"{name} must be a number above 0, not {options[name]!r}.")
    share, subjects = options.pop("test", None), options.pop("test_subjects", None)
    # A table's importer knows its samples' times already, and cuts its own windows.
    window = None if dataset == "table" else options.pop("window", None)
    table = _table(rows(source, output, **options), dataset, source)
    manifest = read_manifest(table)
    if window:
        cut = read_manifest(in_windows(manifest, window, manifest.rows))
        for note in cut.notes[len(manifest.notes) :]:
            log.warning("%s", note)
        spans = {key: [getattr(row, key) for row in cut.rows] for key in ("id", "start", "end")}
        table = table.iloc[[row.number for row in cut.rows]].reset_index(drop=True).assign(**spans)
        manifest = cut
    return with_test_rows(table, manifest, share, subjects, by_file=dataset == "table")


def _paths_in(table: pd.DataFrame) -> set[Path]:
    return {cell for cell in table.to_numpy().flat if isinstance(cell, Path)}


def _written(path: Path, base: Path) -> str:
    # With only the root in common, the two will not move together.
    if path.anchor != base.anchor or path.parts[1:2] != base.parts[1:2]:
        return path.as_posix()
    return Path(os.path.relpath(path, base)).as_posix()
