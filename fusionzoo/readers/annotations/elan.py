"""ELAN's own `.eaf` documents, and its tab-delimited export."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from fusionzoo.errors import DataError
from fusionzoo.readers.annotations.spans import Annotated, Event, Line, as_seconds, seconds_in

# The forms in which the export gives a time, each with its seconds a count.
FORMS = ((r"\d+:\d\d:\d\d[.,]\d+", 1.0), (r"\d+[.,]\d+", 1.0), (r"\d+", 1e-3))
TIME_TITLE = re.compile(r"(begin time|end time|duration)\W+(\w.*)", re.IGNORECASE)


def read_eaf(path: Path) -> list[Annotated]:
    document = ElementTree.parse(path).getroot()
    if document.tag != "ANNOTATION_DOCUMENT":
        raise DataError("it is no ELAN document. Save it from ELAN again.")
    slots = {
        slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in document.iter("TIME_SLOT")
    }
    times = {name: int(value) / 1000 for name, value in slots.items() if value}
    tiers = [(tier, tier.findall("ANNOTATION/*")) for tier in document.iter("TIER")]
    parents = {each.get("ANNOTATION_ID"): each for _, own in tiers for each in own}
    for _, own in tiers:
        times |= _unaligned(own, times)
    events = []
    for tier, own in tiers:
        facts = tier.get("TIER_ID", ""), tier.get("PARTICIPANT", "").strip()
        is_dependent = "PARENT_REF" in tier.attrib
        for each in own:
            timed = each
            for _ in tiers:  # a reference has the times of what it refers to
                timed = parents.get(timed.get("ANNOTATION_REF"), timed)
            start, end = (times[timed.get(f"TIME_SLOT_REF{side}")] for side in (1, 2))
            label = each.findtext("ANNOTATION_VALUE", "")
            events.append(Event(start, end, label, *facts, is_dependent=is_dependent))
    origins = {
        address: int(media.get("TIME_ORIGIN") or 0) / 1000
        for media in document.findall("HEADER/*")
        if (address := media.get("MEDIA_URL") or media.get("LINK_URL"))
    }
    return [Annotated(events, origins=origins)]


def _unaligned(
    tier: list[ElementTree.Element], times: dict[str | None, float]
) -> dict[str | None, float]:
    """Subdivisions whose borders have no time share their parent's evenly."""
    following = {each.get("TIME_SLOT_REF1"): each.get("TIME_SLOT_REF2") for each in tier}
    found: dict[str | None, float] = {}
    for first in following.keys() & times.keys():
        chain = [first, following[first]]
        while chain[-1] not in times and len(chain) <= len(following):
            chain.append(following[chain[-1]])
        even = np.linspace(times[first], times[chain[-1]], len(chain)).tolist()
        found.update(zip(chain[1:-1], even[1:-1], strict=True))
    return found


def is_export_header(cells: list[str]) -> bool:
    return sum(bool(TIME_TITLE.fullmatch(cell)) for cell in cells) > 1


def read_tier_columns(lines: list[Line]) -> list[Annotated]:
    """The export with a column for each tier."""
    (_, titles), events = lines[0], []
    found = [(at, own) for at, title in enumerate(titles) if (own := TIME_TITLE.fullmatch(title))]
    edges = [
        next((at, own[2]) for at, own in found if own[1].lower() == side)
        for side in ("begin time", "end time")
    ]
    others = {at for at, title in enumerate(titles) if title.lower() in ("file", "file path")}
    others |= {at for at, _ in found}
    for line, cells in lines[1:]:
        start, end = (_time(cells[at], form, line) for at, form in edges)
        labels = enumerate(zip(titles, cells, strict=False))
        events += [Event(start, end, own, t) for at, (t, own) in labels if own and at not in others]
    return [Annotated(events)]


def _time(cell: str, form: str, line: int) -> float:
    if form.lower() != "msec":
        return seconds_in(cell, line)
    # Milliseconds are whole, so a mark before three digits parts thousands.
    return seconds_in(re.sub(r"[.,\s](?=\d{3}\b)", "", cell), line) / 1000


def is_export_line(cells: list[str]) -> bool:
    return len(cells) > 3 and as_seconds(cells[0]) is None and _span(cells) is not None


def read_tier_lines(lines: list[Line]) -> list[Annotated]:
    """The export with a tier, perhaps a participant, times and a value on each line."""
    events, width = [], max(at + 1 for _, own in lines for at, cell in enumerate(own) if cell)
    for line, cells in lines:
        cells = (cells + [""] * width)[:width]
        if (span := _span(cells)) is None:
            raise DataError(f"line {line} has no begin and end time. Give the .eaf file instead.")
        subject = cells[1] if as_seconds(cells[1]) is None else ""
        events.append(Event(*span, cells[-1], cells[0], subject))
    return [Annotated(events)]


def _span(cells: list[str]) -> tuple[float, float] | None:
    """Begin, end and perhaps duration come in each of the forms that were chosen."""
    for form, unit in FORMS:
        times = [as_seconds(cell) or 0 for cell in cells[1:-1] if re.fullmatch(form, cell)]
        has_duration = len(times) > 2 and abs(times[-2] - times[-3] - times[-1]) < 0.002
        if len(times) > 1:  # from the end, since a participant may be a number
            start, end = times[-3:-1] if has_duration else times[-2:]
            return start * unit, end * unit
    return None
