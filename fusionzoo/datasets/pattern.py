"""Recordings whose file and folder names give their label, subject, take and stream."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fusionzoo.datasets.name_pattern import NamePattern, Reading, settled
from fusionzoo.datasets.search import find
from fusionzoo.datasets.table_files import is_earlier
from fusionzoo.errors import DataError, log, some
from fusionzoo.files import CLUTTER as SYSTEM_FILES
from fusionzoo.manifest.folders import CLUTTER, METADATA, STREAM_OF_FORMAT
from fusionzoo.manifest.titles import RESERVED, SPLITS
from fusionzoo.outputs import Output
from fusionzoo.readers.formats import FORMAT_OF_SUFFIX
from fusionzoo.readers.source import NoReadings
from fusionzoo.readers.tables.text import read_table
from fusionzoo.spec import select_names, stream_name

EXAMPLE = "'{subject}-{label}-{take}_{stream}.csv'"
# A sensor that never reported leaves at most a header and a line or two.
SMALL_BYTES, TRIED_FILES = 1024, 3

type Streams = dict[str, Path]
type Recording = tuple[dict[str, str], Streams]  # with its fields


def rows(
    root: Path,
    output: Output | None,
    pattern: str | None = None,
    streams: str | Sequence[str] | None = None,
    rate: float | None = None,
) -> list[dict[str, Any]]:
    """Files that differ in `{stream}` alone share a row."""
    if not pattern:
        raise DataError(f"give the files' names as --pattern, such as {EXAMPLE}.")
    files = [path for _, path in find(root, ".*") if path.name not in SYSTEM_FILES]
    files = [path for path in files if not is_earlier(path, output)]
    entries = _entries(root, files)
    options = _matched(root, entries, pattern)
    matched = dict(zip(options, settled(list(options.values())), strict=True))
    others = [path for path in files if path not in matched and path.parent not in matched]
    details = [path for path in others if _is_metadata(path.relative_to(root))]
    _report(root, sorted(set(others) - set(details)), "outside the pattern")
    _report(root, details, "of metadata")
    if unsure := [path for path, own in options.items() if len({str(r[0]) for r in own}) > 1]:
        read = ", ".join(f"{key} {text!r}" for key, text in matched[unsure[0]].fields.items())
        told = f"{unsure[0].relative_to(root)} is read as {read}"
        log.warning("%d names fit the pattern in several ways. %s.", len(unsure), told)
    recordings = _recordings(root, matched)
    names = list(dict.fromkeys(name for _, own in recordings for name in own))
    names = names if streams is None else select_names(streams, names)
    usable = _usable(root, {n: [own[n] for _, own in recordings if n in own] for n in names})
    rates = {f"{name}_rate": rate for name in usable if any(map(_may_lack_clock, usable[name]))}
    listed = []
    for fields, own in recordings:
        if any(own.get(name) in usable[name] for name in usable):
            cells = {name: own[name] if own.get(name) in usable[name] else None for name in usable}
            listed.append({"id": fields.pop(""), **cells, **fields, **rates})
    for name, paths in usable.items():
        if len(paths) < len(listed):
            log.warning(
                "%s is missing in %d of %d rows.", name, len(listed) - len(paths), len(listed)
            )
    return listed


def _may_lack_clock(path: Path) -> bool:
    return FORMAT_OF_SUFFIX.get(path.suffix.lower()) not in ("video", "sound")


def _is_metadata(path: Path) -> bool:
    return path.stem.lower() in CLUTTER or path.parent.name.lower() in METADATA


def _report(root: Path, paths: Sequence[Path], what: str) -> None:
    if paths:
        names = some([path.relative_to(root).as_posix() for path in paths], 10)
        log.warning("Left out %d file%s %s: %s.", len(paths), "s" * (len(paths) > 1), what, names)


def _entries(root: Path, files: list[Path]) -> list[Path]:
    """What a manifest's cell can name: readable files, and folders of frames."""
    formats = {
        path: format
        for path in files
        if (format := FORMAT_OF_SUFFIX.get(path.suffix.lower()))
        and not _is_metadata(path.relative_to(root))
    }
    frames = Counter(path.parent for path in formats if formats[path] == "images")
    folders = [folder for folder, count in frames.items() if count > 1 and folder != root]
    return [path for path in formats if formats[path] != "images"] + folders


def _matched(root: Path, entries: list[Path], pattern: str) -> dict[Path, list[Reading]]:
    """A pattern with no suffix may name folders. One that fits nothing is tried further down."""
    text = unicodedata.normalize("NFC", pattern.strip()).replace("\\", "/").removeprefix("./")
    body, suffix = os.path.splitext(text.rstrip("/"))  # noqa: PTH122 (a pattern is no path)
    if suffix.lower() not in (*FORMAT_OF_SUFFIX, ".*"):
        body, suffix = body + suffix, ""
    names = {
        path: unicodedata.normalize("NFC", path.relative_to(root).as_posix()).removesuffix(
            "" if path.is_dir() else path.suffix
        )
        for path in entries
        if suffix.lower() in ("", ".*", path.suffix.lower())
    }
    is_open = not suffix and "stream" not in NamePattern(body).fields
    for above in ("", "**/"):
        tries = []
        for form in map(NamePattern, [f"{above}{body}/{{stream}}"] * is_open + [above + body]):
            tries.append({path: own for path in names if (own := form.readings(names[path]))})
        if best := max(tries, key=len):
            return best
    found = some([path.relative_to(root).as_posix() for path in entries], 3) or "no recordings"
    raise DataError(
        f"no file fits the pattern {pattern!r}: {root} holds {found}. Write the pattern from "
        "there, with / after each folder, and unpack any archives."
    )


def _recordings(root: Path, matched: dict[Path, Reading]) -> list[Recording]:
    """What wildcards stand for tells recordings apart only where the fields do not."""
    for heeds_spare in (False, True):
        found, clash = dict[tuple[str, ...], Recording](), None
        for path, (given, spare) in matched.items():
            fields = {name: text.strip() for name, text in given.items()}
            stream = stream_name(fields.pop("stream", "") or STREAM_OF_FORMAT[_format(path)])
            stream = f"{stream}_stream" if stream in (*RESERVED, *fields) else stream
            folders = [part for text in spare for part in text.casefold().split("/")]
            if split := next((SPLITS[part] for part in folders if part in SPLITS), None):
                fields.setdefault("split", split)
            key = (*fields.values(), *(spare if heeds_spare else ()))
            name = "_".join(filter(None, (re.sub(r"/$", "", part) for part in key)))
            own = found.setdefault(key, ({"": name, **fields}, {}))[1]
            if own.setdefault(stream, path) != path:
                clash = own[stream].relative_to(root), path.relative_to(root), stream
        if not clash:
            return list(found.values())
    raise DataError(
        "{} and {} would both be the {} stream of one recording. Add a field to the pattern that "
        "tells them apart.".format(*clash or ())
    )


def _format(path: Path) -> str:
    return "images" if path.is_dir() else FORMAT_OF_SUFFIX[path.suffix.lower()]


def _usable(root: Path, streams: dict[str, list[Path]]) -> dict[str, set[Path]]:
    """Apps write a table for every sensor, even one that was silent or that gives only text."""
    usable, empty, causes = defaultdict[str, set[Path]](set), [], {}
    for name, paths in streams.items():
        tables = [path for path in paths if _format(path) == "table"]
        silent = {p for p in tables if p.stat().st_size < SMALL_BYTES and _lacks_readings(p)}
        tried = [path for path in tables if path not in silent][:TRIED_FILES]
        empty += sorted(silent)
        if tried and len(streams) > 1 and all(map(_lacks_readings, tried)):
            causes[name] = tried[0].relative_to(root)
        elif len(silent) < len(paths):
            usable[name] = set(paths) - silent
    _report(root, empty, "with no readings")
    for name, path in causes.items():
        log.warning("Left out the stream %s, since files such as %s hold no readings.", name, path)
    return dict(usable)


def _lacks_readings(path: Path) -> bool:
    """Any other fault is reported with its row, when the manifest is read."""
    try:
        return not path.stat().st_size or len(read_table(path).values) < 2
    except DataError as error:
        return isinstance(error, NoReadings)
