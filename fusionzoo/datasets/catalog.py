"""`fz.make_manifest`: the manifest of a public data set."""

import importlib
import inspect
import os
from pathlib import Path
from typing import Any

import pandas as pd

from fusionzoo.datasets import DATASETS
from fusionzoo.errors import DataError, failing_as, refuse_unknown
from fusionzoo.files import PathLike
from fusionzoo.manifest.csv_file import files_in, write_csv
from fusionzoo.outputs import Output


def make_manifest(
    dataset: str,
    root: PathLike,
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """List a data set's samples, with absolute paths, and write them to `out` if it is given.

        fz.make_manifest("utd-mhad", "UTD-MHAD", "utd.csv")

    Options: `split` (1 to 3) for ucf101, `window` (seconds) for mex, `top` (a number of classes)
    for isogd, and `levels` (such as `"subject/class"`) for folders. In the file, paths are
    relative to it, so that both can move together. An unedited earlier manifest is replaced, any
    other file only with `overwrite`, and a recording never.
    """
    refuse_unknown("data set", DATASETS, dataset, error=DataError)
    folder = Path(root).expanduser().resolve()
    if not folder.is_dir():
        raise DataError(f"{root} is not a folder. Give the data set's own folder.")
    rows = importlib.import_module(f"fusionzoo.datasets.{dataset.replace('-', '_')}").rows
    options = {name: value for name, value in options.items() if value is not None}
    for name in options.keys() - inspect.signature(rows).parameters.keys():
        raise DataError(f"{dataset} has no option {name!r}. Leave it out.")
    with failing_as(DataError, f"{root} is not laid out as {dataset} is published", "Check it."):
        table = pd.DataFrame(rows(folder, **options), dtype=object).dropna(axis=1, how="all")
    if table.empty:
        raise DataError(
            f"{root} holds no labelled sample of {dataset}. Check the folder and options."
        )
    if out is not None:
        base = Path(out).expanduser().absolute().parent.resolve()
        output = Output(out, "manifest", overwrite)
        # A manifest may lie among the data set's files, but not in place of its annotations.
        is_csv = Path(out).suffix.lower() == ".csv"
        output.check_not_among(files_in(table.to_numpy().flat) if is_csv else [folder])
        write_csv(table.map(lambda cell: _written(cell, base)), output)
    return table.map(lambda cell: str(cell) if isinstance(cell, Path) else cell)


def _written(path: Any, base: Path) -> Any:
    if not isinstance(path, Path):
        return path
    # With only the root in common, the two will not move together.
    if path.anchor != base.anchor or path.parts[1:2] != base.parts[1:2]:
        return path.as_posix()
    return Path(os.path.relpath(path, base)).as_posix()
