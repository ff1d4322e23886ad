"""Your own recordings in a folder for each class, inside `train`, `val` and `test` or not.

A class folder holds, for each sample, one of:

    take1.mp4, take1.csv, take1_depth.mkv    files that share a name
    take1/0001.png, ...                      a folder of frames
    take1/rgb.mp4, take1/wrist.csv           a folder with a file or frame folder for each stream

A level of subjects may lie above the classes, or within them.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from fusionzoo.errors import DataError, refuse_unknown
from fusionzoo.kinds.recognise import kind_hint
from fusionzoo.layout.names import words
from fusionzoo.manifest.titles import RESERVED, SPLITS
from fusionzoo.readers.formats import FORMAT_OF_SUFFIX
from fusionzoo.readers.source import natural_order
from fusionzoo.spec import stream_name

STREAM_OF_FORMAT = {
    "video": "video", "images": "video", "sound": "audio", "ntu": "skeleton", "table": "signal",
    "array": "signal",
}  # fmt: skip
SENSOR_WORD = re.compile(
    r"(inertial|imu|acc|accel\w*|gyro?|gyroscope\w*|mag|magnet\w*|gravity|orientation|barometer|emg"
    r"|ecg|eeg|eda|bvp|ppg|wrist|thigh|ankle|chest|waist|pressure)\d*"
)
SUBJECT = re.compile(
    r"(s|p|sub|subj|subject|participant|person|user|patient|volunteer)[-_ ]?\d+", re.IGNORECASE
)
METADATA = ("meta", "metadata")
CLUTTER = ("readme", "notes", *METADATA, "annotation")
LEVELS = ("class", "subject/class", "class/subject")


def rows(root: Path, levels: str | None = None) -> list[dict[str, Any]]:
    """`levels` says what the folders stand for, from the outside in."""
    folders = _folders(root)
    has_splits = bool(folders) and all(folder.name.lower() in SPLITS for folder in folders)
    parts = folders if has_splits else [root]
    levels = levels or _levels([folder for part in parts for folder in _folders(part)])
    refuse_unknown("levels", LEVELS, levels, error=DataError)
    listed, roles = [], levels.replace("class", "label").split("/")
    for part in parts:
        split, folders = SPLITS[part.name.lower()] if has_splits else None, [part]
        for _ in roles:
            folders = [inner for folder in folders for inner in _folders(folder)]
        for folder in folders:
            names = dict(zip(roles, folder.relative_to(part).parts, strict=True))
            for name, streams in _samples(folder, is_nested=len(roles) > 1).items():
                key = (folder / name).relative_to(root).as_posix()
                listed.append({"id": key, **streams, **dict(sorted(names.items())), "split": split})
    if not listed:
        raise DataError(f"{root} holds no recordings in class folders, such as wave/take1.mp4.")
    return listed


def loose_files(path: Path) -> list[Path]:
    """The recordings in a folder that holds nothing else."""
    is_plain = path.is_dir() and not _folders(path) and not holds_frames(path)
    return _entries(path) if is_plain else []


def holds_frames(folder: Path) -> bool:
    return _format(folder) == "images"


def _levels(outer: list[Path]) -> str:
    """What the folders' names show. A guess could turn people into classes, so none is made."""
    inner = [folder for each in outer for folder in _folders(each)]
    if outer and (all(map(_is_one_recording, outer)) or _differ_in_name_alone(outer)):
        raise DataError(
            f"{outer[0]} seems to hold the sensor files of one recording. Move each such folder "
            "into one that is named after its class or, if it is a class, give fusionzoo manifest "
            "folders --levels class."
        )
    is_outer, is_inner = (
        bool(own) and all(SUBJECT.fullmatch(folder.name) for folder in own)
        for own in (outer, inner)
    )
    nested = [folder for folder in inner if _format(folder) is None]
    holds_takes = any(_holds_takes(folder) for folder in nested)
    if is_outer and not all(_is_numbered(folder.name) for folder in inner):
        return "subject/class"
    if is_inner and not is_outer:
        return "class/subject"
    # Takes are numbered, where the names of classes and of people come again in each folder.
    names = Counter(folder.name for folder in inner if not _is_numbered(folder.name))
    is_repeated = 2 * sum(count for count in names.values() if count > 1) > len(inner)
    if is_outer or holds_takes or is_repeated:
        raise DataError(
            f"folders such as {(inner or outer)[0]} could stand for subjects or for classes. Say "
            f"which, from the outside in, with fusionzoo manifest folders --levels: "
            f"{', '.join(LEVELS)}."
        )
    return "class"


def _names_a_stream(entry: Path) -> bool:
    return bool(kind_hint(entry.stem) or any(map(SENSOR_WORD.fullmatch, words(entry.stem))))


def _is_numbered(name: str) -> bool:
    return len(name) == 1 or any(map(str.isdigit, name))


def _is_one_recording(folder: Path) -> bool:
    """Whether its entries are named after sensors, and some after nothing else."""
    entries = _entries(folder)
    streams = [each for each in entries if _names_a_stream(each) and not _is_numbered(each.stem)]
    return 2 * len(streams) > len(entries) and any(len(words(each.stem)) == 1 for each in streams)


def _differ_in_name_alone(folders: list[Path]) -> bool:
    """Whether each holds the same few files, under a date or a take's number."""
    names = {tuple(entry.name for entry in _entries(folder)) for folder in folders}
    if len(folders) < 2 or len(names) > 1 or _folders(folders[0]):
        return False
    are_takes = all(_is_numbered(each.name) and len(each.name) > 2 for each in folders)
    return are_takes and not any(_is_numbered(Path(name).stem) for name in names.pop())


def _holds_takes(folder: Path) -> bool:
    """Whether its entries are numbered alike, as takes are and sensors seldom."""
    entries = [each for each in _entries(folder) if not _names_a_stream(each)]
    stems = (re.sub(r"\d+", "#", each.name) for each in entries if re.search(r"\d", each.stem))
    return any(
        count > 1 and not re.match(r"sensor|device|node|unit", stem)
        for stem, count in Counter(stems).items()
    )


def _folders(folder: Path) -> list[Path]:
    return [entry for entry in _entries(folder) if entry.is_dir()]


def _entries(folder: Path) -> list[Path]:
    kept = (
        entry
        for entry in folder.iterdir()
        if not entry.name.startswith((".", "__MACOSX"))
        and entry.stem.lower() not in CLUTTER
        and entry.suffix.lower() != ".log"  # more often a program's than a sensor's
        and (entry.is_dir() or entry.suffix.lower() in FORMAT_OF_SUFFIX)
    )
    return sorted(kept, key=lambda entry: natural_order(entry.name))


def _format(entry: Path) -> str | None:
    """None for a folder that is not one of frames."""
    if not entry.is_dir():
        return FORMAT_OF_SUFFIX[entry.suffix.lower()]
    formats = {None if inner.is_dir() else _format(inner) for inner in _entries(entry)}
    return "images" if formats == {"images"} else None


def _samples(folder: Path, is_nested: bool) -> dict[str, dict[str, Path]]:
    """Below a subject and a class, the folder may itself be the one take."""
    if is_nested and _format(folder) == "images":
        return {"": {"video": folder}}
    entries = _entries(folder)
    if is_nested and entries and not any(_is_numbered(entry.stem) for entry in entries):
        return {"": {stream_name(entry.stem): entry for entry in entries}}
    samples: dict[str, dict[str, Path]] = {}

    def add(sample: str, stream: str, path: Path) -> None:
        stream = f"{stream}_stream" if stream in RESERVED else stream
        other = samples.setdefault(sample, {}).setdefault(stream, path)
        if other != path:
            raise DataError(
                f"{other} and {path.name} would both be the {stream} stream. Put each sample in "
                "a folder of its own, with each file named after its stream."
            )

    for entry in entries:
        name, found = entry.name if entry.is_dir() else entry.stem, _format(entry)
        tail = re.fullmatch(r"(.+)[-_. ]([^-_. ]+)", name)
        if found is None:
            for inner in _entries(entry):
                add(name, stream_name(inner.stem), inner)
        elif tail and (kind_hint(tail[2]) or SENSOR_WORD.fullmatch(tail[2].lower())):
            add(tail[1], stream_name(tail[2]), entry)
        else:
            add(name, STREAM_OF_FORMAT[found], entry)
    return samples
