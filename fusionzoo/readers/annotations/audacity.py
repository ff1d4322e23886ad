"""Audacity's exported labels: a start, an end and a text on each line."""

from fusionzoo.errors import DataError
from fusionzoo.readers.annotations.spans import Annotated, Event, Line, as_seconds, seconds_in


def is_label(cells: list[str]) -> bool:
    """Or was meant as one: a bad time on the first line must not pass for a title."""
    is_time = [as_seconds(cell) is not None for cell in cells[:3]]
    return is_time[:2] == [True, True] or (len(cells) == 3 and sum(is_time[:2]) > is_time[2])


def read_audacity(lines: list[Line]) -> list[Annotated]:
    events = []
    for line, cells in lines:
        if cells[0] == "\\":  # the frequencies of the label above
            continue
        if len(cells) < 2 or any(cells[3:]):
            raise DataError(f"line {line} is not a start, an end and a label. Correct it.")
        start, end = (seconds_in(cell, line) for cell in cells[:2])
        events.append(Event(start, end, "".join(cells[2:3])))
    return [Annotated(events)]
