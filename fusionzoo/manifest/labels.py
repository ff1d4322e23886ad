"""Class names from a manifest's labels, and labels as one-hot targets."""

import functools
import re
from collections.abc import Callable, Sequence

import numpy as np

from fusionzoo.errors import DataError, unknown
from fusionzoo.manifest.rows import Row
from fusionzoo.readers.source import natural_order
from fusionzoo.readers.tables.cells import NUMBER
from fusionzoo.spec import Spec

MOST_DECIMAL_CLASSES = 30


def names_in(row: Row, task: str) -> list[str]:
    parts = row.label.split("|") if task == "multi" else [row.label]
    return [name for part in parts if (name := part.strip())]


def is_test(row: Row) -> bool:
    return row.split == "test"


def infer_task(rows: Sequence[Row]) -> str:
    return "multi" if any("|" in row.label for row in rows) else "single"


def infer_classes(rows: Sequence[Row], task: str) -> list[str]:
    names = {name for row in rows for name in names_in(row, task)}
    is_many = len(names) > MOST_DECIMAL_CLASSES or (len(names) > 6 and 2 * len(names) > len(rows))
    decimals = [
        name for name in names if re.fullmatch(r"[+-]?\d*[.,]\d*[1-9]\d*(e[+-]?\d+)?", name)
    ]
    if is_many and 3 * len(decimals) > len(names) and all(map(NUMBER.fullmatch, names)):
        raise DataError(
            f"the labels are {len(names)} different decimal numbers, such as {min(decimals)}, and "
            "regression is not offered. Sort them into named classes or, if each is a class, list "
            "them as classes in the spec."
        )
    return sorted(names, key=natural_order)


def unknown_names(rows: Sequence[Row], spec: Spec) -> list[str]:
    names = {name for row in rows for name in names_in(row, spec.task)}
    return sorted(names - {*spec.classes}, key=natural_order)


def label_problems(
    rows: Sequence[Row], spec: Spec, may_be_unknown: Callable[[Row], bool] = lambda row: False
) -> list[str]:
    known, problems = set(spec.classes), []
    cause = functools.cache(lambda name: unknown("label", name, spec.classes))
    for row in rows:
        names = names_in(row, spec.task)
        # In the continuous task, a row with no label and no span is a recording of background.
        if not names and (spec.task == "single" or (spec.task == "continuous" and row.is_span)):
            problems.append(row.problem("it has no label. Fill in the label, or remove the row."))
        for name in (name for name in names if name not in known and not may_be_unknown(row)):
            problems.append(row.problem(f"{cause(name)} To learn new classes, load with classes=."))
    return problems


def targets(rows: Sequence[Row], spec: Spec) -> np.ndarray:
    """An unknown label marks no class."""
    places = {name: index for index, name in enumerate(spec.classes)}
    hot = np.zeros((len(rows), len(places)), np.float32)
    for index, row in enumerate(rows):
        hot[index, [places[name] for name in names_in(row, spec.task) if name in places]] = 1
    return hot
