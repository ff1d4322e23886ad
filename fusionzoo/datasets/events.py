"""Recordings with a file of annotations each. Every event becomes a row."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fusionzoo.datasets.event_times import in_seconds
from fusionzoo.datasets.options import as_texts
from fusionzoo.datasets.pairing import paired
from fusionzoo.errors import DataError, log, raise_problems, refuse_unknown, some
from fusionzoo.manifest.csv_file import read_cells
from fusionzoo.manifest.reading import manifest_of, path_in, read_manifest
from fusionzoo.manifest.rows import Manifest, Row
from fusionzoo.outputs import Output
from fusionzoo.readers.annotations.formats import read_annotations
from fusionzoo.readers.annotations.spans import Annotated, Event
from fusionzoo.readers.tables.excerpts import file_of
from fusionzoo.spec import stream_name

COLUMN = re.compile(r"annotations?(_file|_path)?")


def rows(
    path: Path,
    output: Output | None,
    tiers: str | Sequence[str] | None = None,
    points: float | None = None,
    rate: float | None = None,
) -> list[dict[str, Any]]:
    """`points` is the length in seconds that an event of one moment gets."""
    manifest, columns, files = _recordings(path)
    if output:
        output.check_not_among(
            [path, *files.values(), *(f for r in manifest.rows for f in r.files)]
        )
    about = _annotations(files)
    wanted = _tiers([event for each in about.values() for event in each.events], tiers)
    found, problems, lost, idle = [], [], Counter[str](), []
    for row in manifest.rows:
        try:
            own = [e for e in about[row].events if e.tier in wanted] if row in about else []
            own = in_seconds(own, about[row], row, manifest, rate) if own else []
            events = _usable(own, row, points, lost)
        except DataError as error:
            problems.append(row.problem(f"{files[row]}: {error}"))
            continue
        idle += [f"row {row.number}"] * (not events)
        cells: dict[str, Any] = {title: each[row.number] or None for title, each in columns.items()}
        cells |= {name: file_of(row.cells.get(name)) for name in manifest.streams}
        name = cells.pop("id", None) or (row.files[0].stem if row.files else row.id)
        found += [
            {
                **{"id": f"{name}_{index}", **cells, "label": event.label},
                **{"start": round(event.start, 6), "end": round(event.end, 6)},
                "subject": row.subject or event.subject or None,
                "tier": event.tier if len(wanted) > 1 else cells.get("tier"),
            }
            for index, event in enumerate(events)
        ]
    raise_problems(problems)
    for reason, count in lost.items():
        log.warning("Left out %d event%s %s.", count, "s" * (count > 1), reason)
    if idle:
        log.warning("Left out %d recordings with no events: %s.", len(idle), some(idle))
    return found


def _recordings(path: Path) -> tuple[Manifest, dict[str, list[str]], dict[Row, Path]]:
    """And the columns that each event inherits, and each row's file of annotations."""
    try:
        header, lines, body = read_cells(path)
        pairs = [(title, [cells[at] for cells in body]) for at, title in enumerate(header) if title]
        named = [cells for title, cells in pairs if COLUMN.fullmatch(stream_name(title))]
        if len(named) != 1:
            raise DataError("it needs one column named annotations, with each recording's file.")
        pairs = [(title, cells) for title, cells in pairs if cells is not named[0]]
        manifest = manifest_of(pairs, lines, path.parent, None, str(path))
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    for row in read_manifest(manifest).rows:
        if row.start or not row.cells:
            cause = "it must be a whole recording, with a file and no start."
            raise DataError(f"{path}: {row.problem(cause)}")
    columns = {stream_name(title): cells for title, cells in pairs}
    if "label" in columns:
        columns["note_label"] = columns.pop("label")
    cells = zip(manifest.rows, named[0], strict=True)
    return manifest, columns, {row: path_in(cell, path.parent) for row, cell in cells if cell}


def _annotations(files: dict[Row, Path]) -> dict[Row, Annotated]:
    """Each file is read once, however many rows name it."""
    by_file, about, problems = defaultdict(list), dict[Row, Annotated](), []
    for row, file in files.items():
        by_file[file].append(row)
    for file, own in by_file.items():
        try:
            found = read_annotations(file)
            about |= (pairs := paired(own, found))
        except DataError as error:
            problems.append(own[0].problem(f"{file}: {error}"))
            continue
        used = set(map(id, pairs.values()))
        if spare := [each.names[0] for each in found if each.events and id(each) not in used]:
            log.warning("No row has the recordings %s, which %s annotates.", some(spare), file.name)
    raise_problems(problems)
    return about


def _tiers(events: Sequence[Event], asked: str | Sequence[str] | None) -> set[str]:
    """By default, those that stand by themselves."""
    known = list(dict.fromkeys(event.tier for event in events if event.label.strip()))
    if asked is not None:
        names = [asked] if asked in known else as_texts(asked)
        refuse_unknown("tier", known, *names, error=DataError)
        return set(map(str, names))
    free = {event.tier for event in events if event.label.strip() and not event.is_dependent}
    taken = [name for name in known if name in free or not free]
    if len(named := list(filter(None, known))) > 1:
        told = some([name for name in taken if name], 20), some(named, 20)
        log.warning("Events come from the tiers %s, of %s. --tiers chooses.", *told)
    return {*taken, *(() if named else {event.tier for event in events})}


def _usable(events: list[Event], row: Row, points: float | None, lost: Counter[str]) -> list[Event]:
    """In order. Where the annotations know the row's subject, other subjects' events go."""
    person = row.subject.casefold()
    is_known = bool(person) and any(event.subject.casefold() == person for event in events)
    kept = []
    for event in sorted(events, key=lambda event: (event.start, event.end)):
        start, end, label = event.start, event.end, " ".join(event.label.splitlines()).strip()
        if end < start:
            raise DataError(f"{label!r} starts at {start:g} s, and ends before. Correct its times.")
        if start == end and points:
            start, end = start - points / 2, end + points / 2
        if not label:
            lost["with no label"] += 1
        elif start == end:
            lost["of one moment, to which --points gives a length"] += 1
        elif end <= 0:
            lost["before the recording's start"] += 1
        elif is_known and event.subject.casefold() not in ("", person):
            lost["of another subject than the row's"] += 1
        else:
            kept.append(replace(event, start=max(start, 0.0), end=end, label=label))
    return kept
