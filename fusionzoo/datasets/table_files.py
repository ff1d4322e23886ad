"""The files of long tables, and what their names tell."""

import re
from collections.abc import Sequence
from pathlib import Path

from fusionzoo.datasets.search import find
from fusionzoo.errors import DataError
from fusionzoo.layout.names import words
from fusionzoo.manifest.folders import CLUTTER, SUBJECT
from fusionzoo.outputs import Output, is_recorded
from fusionzoo.readers.tables.text import SUFFIXES

SUBJECT_IN_NAME = re.compile(rf"(?<![a-z\d]){SUBJECT.pattern}", re.IGNORECASE)
SENSORS = (r"acc|accel\w*", r"gyro?|gyroscope", r"mag|magnet\w*")


def is_earlier(path: Path, output: Output | None) -> bool:
    """Whether a file that was found is the manifest that the same command wrote before."""
    if not (output and (target := Path(output.path).expanduser()).is_file()):
        return False
    return path.is_file() and path.samefile(target) and is_recorded(target, output.sort)


def tables_among(paths: Sequence[Path], output: Output | None) -> list[Path]:
    """A folder stands for all the tables below it."""
    files = []
    for path in paths:
        found = (file for _, file in find(path, r".*") if file.suffix.lower() in SUFFIXES)
        own = [f for f in found if f.stem.lower() not in CLUTTER] if path.is_dir() else [path]
        if not own:
            raise DataError(f"{path} holds no table. Give the files themselves.")
        files += own
    files = [file for file in files if len(files) == 1 or not is_earlier(file, output)]
    if output:
        output.check_not_among(files)
    return list({file.resolve(): file for file in files}.values())


def check_one_sensor(files: Sequence[Path]) -> None:
    """Two sensors' tables look alike, and would pass for more recordings of one."""
    having: dict[tuple[str, ...], Path] = {}
    for file in files:
        parts = words(f"{file.parent.name} {file.stem}")
        if own := tuple(s for s in SENSORS if any(re.fullmatch(s, part) for part in parts)):
            having.setdefault(own, file)
    if len(having) > 1:
        first, second, *_ = having.values()
        raise DataError(
            f"{first} and {second} seem to hold different sensors, but all tables become one "
            "stream. Give one sensor's tables, or join the sensors side by side."
        )


def subjects_of(files: Sequence[Path], level: str | None) -> dict[Path, str]:
    """By the name of each `"file"` or `"folder"`, or else by names such as `subject101`."""
    names = {"file": [file.stem for file in files], "folder": [file.parent.name for file in files]}
    if level:
        return dict(zip(files, names[level], strict=True))
    for own in names.values():
        found = [match[0] for match in map(SUBJECT_IN_NAME.search, own) if match]
        if len(found) == len(files) and len(set(found)) > 1:
            return dict(zip(files, found, strict=True))
    return {}
