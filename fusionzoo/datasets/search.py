"""Finds a data set's files, however deep its archives were unpacked."""

import os
import re
from pathlib import Path

from fusionzoo.errors import DataError
from fusionzoo.readers.delimited import open_text
from fusionzoo.readers.source import natural_order


def find(root: Path, pattern: str, example: str | None = None) -> list[tuple[re.Match[str], Path]]:
    """Files below `root` whose names match. With an `example` to show, none is an error."""
    matches, visited = [], set()
    for folder, folders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        folders[:] = (
            []
            if real in visited
            else sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        )
        if real not in visited:
            matches += [
                (found, Path(folder, name))
                for name in names
                if not name.startswith(".")
                and (found := re.fullmatch(pattern, name, re.IGNORECASE))
            ]
        visited.add(real)
    if example and not matches:
        raise DataError(f"{root} holds no file like {example}. Give the data set's own folder.")
    return sorted(matches, key=lambda match: natural_order(str(match[1])))


def lines_of(path: Path) -> list[list[str]]:
    """The words of each line of a list that is not blank."""
    with open_text(path) as text:
        return [line.split() for line in text if line.strip()]
