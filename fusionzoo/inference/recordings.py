"""Recordings that are named one by one, with no manifest."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fusionzoo.errors import DataError
from fusionzoo.kinds import kind_of
from fusionzoo.kinds.recognise import describe
from fusionzoo.manifest import folders
from fusionzoo.manifest.reading import NoStreams, read_manifest
from fusionzoo.readers.formats import FORMAT_OF_SUFFIX
from fusionzoo.spec import Spec, stream_name


def as_manifest(data: Any, spec: Spec) -> Any:
    """The columns for a file, a folder of files, or a list of files or of `STREAM=FILE`. Any other
    data passes as it is.
    """
    given = [data] if isinstance(data, str | os.PathLike) else data
    if not (isinstance(given, list | tuple) and given):
        return data
    if not all(isinstance(each, str | os.PathLike) for each in given):
        return data
    if any(pairs := [_pair(str(each)) for each in given]):
        if not all(pairs):
            raise DataError("give every file as STREAM=FILE, or none of them.")
        return _paired([pair for pair in pairs if pair])
    paths = [Path(each).expanduser() for each in given]
    if all(named := [_streams_in(path, spec) for path in paths]):
        return {
            "id": _names(paths),
            **{key: [own.get(key) for own in named] for key in spec.columns},
        }
    if len(paths) == 1 and _is_manifest(paths[0], spec):
        return given[0]
    files = [file for path in paths for file in folders.loose_files(path) or [path]]
    streams = [_columns_for(file, spec) for file in files]
    columns = {
        name: [file if name in own else None for file, own in zip(files, streams, strict=True)]
        for name in spec.columns
    }
    return {"id": _names(files), **columns}


def _streams_in(folder: Path, spec: Spec) -> dict[str, Path]:
    """The files of one recording, if a folder has them under the names of the model's streams."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    readable = (file for file in files if file.suffix.lower() in FORMAT_OF_SUFFIX)
    named = {stream_name(file.stem): file for file in readable if not file.name.startswith(".")}
    own = {name: named[name] for name in spec.columns if name in named}
    # Without an app's metadata, one such name may be a chance among many recordings.
    is_export = any(file.stem.lower() in folders.METADATA for file in files)
    return own if len(own) > 1 or is_export else {}


def _pair(text: str) -> tuple[str, Path] | None:
    name, equals, file = text.partition("=")
    is_pair = equals and not os.path.exists(text) and os.sep not in name  # noqa: PTH110
    return (stream_name(name), Path(file)) if is_pair else None


def _paired(pairs: Sequence[tuple[str, Path]]) -> dict[str, list[Any]]:
    """A stream that is named again begins to fill the next sample."""
    columns: dict[str, list[Any]] = {}
    for name, file in pairs:
        columns.setdefault(name, []).append(file)
    if len(set(map(len, columns.values()))) > 1:
        counts = ", ".join(f"{name} has {len(files)}" for name, files in columns.items())
        raise DataError(f"give each stream the same number of files, but {counts}.")
    return {"id": _names(next(iter(columns.values()))), **columns}


def _names(files: Sequence[Path]) -> list[str]:
    names = [file.name for file in files]
    return names if len(set(names)) == len(names) else list(map(str, files))


def _is_manifest(path: Path, spec: Spec) -> bool:
    """A table is one, unless it lists no files and the model reads tables."""
    if path.is_dir():
        return not folders.loose_files(path) and not folders.holds_frames(path)
    if FORMAT_OF_SUFFIX.get(path.suffix.lower(), "table") != "table":
        return False
    if any("table" in kind_of(own).formats and not own.source for own in spec.streams.values()):
        with suppress(DataError):  # reading it again says why
            try:
                read_manifest(path, lenient=True)
            except NoStreams:
                return False
    return True


def _columns_for(file: Path, spec: Spec) -> list[str]:
    """The one that it resembles. A video also fills those of its motion and sound."""
    if len(spec.columns) == 1:
        return list(spec.columns)
    try:
        found = describe(file, "").stream
    except (DataError, OSError) as error:
        raise DataError(f"{file}: {error}") from None
    kinds = {name: kind_of(own) for name, own in spec.columns.items()}
    alike = [name for name, kind in kinds.items() if kind.resembles(found)]
    within = [name for name, kind in kinds.items() if found.kind in kind.also_within]
    if len(alike) > 1 or not alike + within:
        raise DataError(
            f"it is unclear which stream {file} is. Give it as STREAM=FILE, with one of: "
            f"{', '.join(spec.columns)}."
        )
    return alike + within
