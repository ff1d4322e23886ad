"""BORIS: its project files, and its exports of aggregated and of tabular events."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fusionzoo.errors import DataError
from fusionzoo.layout.names import column_name
from fusionzoo.readers.annotations.spans import Annotated, Event, Line, as_seconds, seconds_in

NO_SUBJECT = "no_focal_subject"


class _Mark(NamedTuple):
    """`status` is POINT, START or STOP, or empty where the starts and stops just take turns."""

    time: float
    subject: str
    behavior: str
    modifiers: str
    status: str


def read_project(project: Mapping[str, Any]) -> list[Annotated]:
    ethogram = project["behaviors_conf"].values()
    points = {each["code"] for each in ethogram if "point" in each["type"].lower()}
    found = []
    for name, own in project["observations"].items():
        marks = (
            _Mark(float(time), subject, code, modifiers, "POINT" if code in points else "")
            for time, subject, code, modifiers, *_ in own["events"]
        )
        players = [files for files in dict(own.get("file") or {}).values() if files]
        known = own.get("media_info", {}).get("length", {})
        lengths = [known.get(file) for file in players[0]] if players else []
        offset = float(own.get("time offset") or 0)
        found += _by_file(_paired(marks), name, offset, players, lengths)
    return found


def is_export_header(cells: list[str]) -> bool:
    keys = set(map(column_name, cells))
    return "behavior" in keys and ("time" in keys or {"start_s", "stop_s"} <= keys)


def read_export(above: list[Line], lines: list[Line]) -> list[Annotated]:
    """Older releases put the observation's name and offset `above` the header."""
    details = {column_name(cells[0]): cells[1] for _, cells in above if len(cells) > 1}
    keys, observations = list(map(column_name, lines[0][1])), defaultdict(list)
    for line, cells in lines[1:]:
        row = defaultdict(str, details | dict(zip(keys, cells, strict=False)))
        observations[row["observation_id"]].append((line, row))
    found = []
    for name, rows in observations.items():
        if "start_s" in keys:
            events = [
                _event(seconds_in(row["start_s"], line), seconds_in(row["stop_s"], line), row)
                for line, row in rows
            ]
        else:
            events = _paired(_mark(line, row) for line, row in rows)
        first = rows[0][1]
        offset = as_seconds(first["time_offset_s"]) or 0
        found += _by_file(events, name, offset, *_media([row for _, row in rows]))
    return found


def _event(start: float, end: float, row: Mapping[str, str]) -> Event:
    subject = "" if column_name(row["subject"]) == NO_SUBJECT else row["subject"]
    return Event(start, end, row["behavior"], subject=subject)


def _mark(line: int, row: Mapping[str, str]) -> _Mark:
    status = (row["status"] or row["behavior_type"]).upper()
    if status not in ("START", "STOP", "POINT"):
        raise DataError(f"line {line} is marked {status!r}, and not START, STOP or POINT.")
    modifiers = "|".join(text for key, text in row.items() if key.startswith("modifier"))
    return _Mark(seconds_in(row["time"], line), row["subject"], row["behavior"], modifiers, status)


def _media(rows: Sequence[Mapping[str, str]]) -> tuple[list[list[str]], list[float | None]]:
    """Each player's files, and the lengths of the first one's."""
    if (source := rows[0]["source"]).lower().startswith("player #"):
        players = [re.sub(r"^[^:]*: ?", "", own).split(";") for own in source.split("|")]
        return players, list(map(as_seconds, rows[0]["media_duration_s"].split("|")[0].split(";")))
    names = (row["media_file_path"] or row["media_file"] or row["media_file_name"] for row in rows)
    files = [name for name in dict.fromkeys(names) if name not in ("", "NA")]
    return [files] * bool(files), [None] * len(files)


def _paired(marks: Iterable[_Mark]) -> list[Event]:
    events, begun = [], dict[tuple[str, ...], _Mark]()
    for mark in sorted(marks, key=lambda mark: mark.time):
        names = mark.subject, mark.behavior, mark.modifiers
        key = tuple(unicodedata.normalize("NFKC", name) for name in names)
        row = {"subject": mark.subject, "behavior": mark.behavior}
        if mark.status == "POINT":
            events.append(_event(mark.time, mark.time, row))
        elif key in begun and mark.status != "START":
            events.append(_event(begun.pop(key).time, mark.time, row))
        elif key in begun or mark.status == "STOP":
            raise _unpaired(begun.get(key, mark))
        else:
            begun[key] = mark
    for mark in begun.values():
        raise _unpaired(mark)
    return events


def _unpaired(mark: _Mark) -> DataError:
    return DataError(
        f"{mark.behavior} at {mark.time:g} s lacks its start or its stop. Fix the unpaired events "
        "in BORIS."
    )


def _by_file(
    events: list[Event],
    name: str,
    offset: float,
    players: list[list[str]],
    lengths: Sequence[float | None],
) -> list[Annotated]:
    """An observation's time has an offset added, and runs on through files played in a row."""

    def moved(by: float, length: float = float("inf")) -> list[Event]:
        own = (replace(e, start=e.start - by, end=min(e.end - by, length)) for e in events)
        return [each for each in own if each.start < length and (each.end > 0 or each.start == 0)]

    if not players or len(players[0]) == 1:
        return [Annotated(moved(offset), (name, *(files[0] for files in players)))]
    if None in lengths or len(lengths) != len(players[0]):
        raise DataError(
            f"the observation {name} plays several files of unknown lengths. Give the .boris file."
        )
    found = []
    for file, length in zip(players[0], lengths, strict=True):
        found.append(Annotated(moved(offset, length or 0), (file,)))
        offset += length or 0
    return found
