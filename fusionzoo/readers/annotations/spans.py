"""What the readers of annotations return."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from fusionzoo.errors import DataError

MAX_ANNOTATION_BYTES = 2**28
WRITTEN = re.compile(r"(?:(\d+):)?(\d\d?):(\d\d(?:\.\d*)?)")

type Scale = Literal["seconds", "frames", "clock"]
type Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Event:
    """Its times count seconds, frames from 0, or are values of a table's own clock.

    One that `is_dependent` only adds to an event of another tier.
    """

    start: float
    end: float
    label: str
    tier: str = ""
    subject: str = ""
    scale: Scale = "seconds"
    is_dependent: bool = False


@dataclass(frozen=True)
class Annotated:
    """One recording's events. `names` tell it from the others in a file that may hold several.

    `origins` has, by a media file's name, the second of it at which the events' time begins.
    """

    events: Sequence[Event]
    names: tuple[str, ...] = ()
    origins: Mapping[str, float] = field(default_factory=dict)


def as_seconds(cell: str) -> float | None:
    """Of `3.5`, `3,5` or `00:00:03.500`. None for other text."""
    text = unicodedata.normalize("NFKC", cell).strip().replace(",", ".").replace("\u2212", "-")
    if found := WRITTEN.fullmatch(text):
        return 3600 * int(found[1] or 0) + 60 * int(found[2]) + float(found[3])
    try:
        return value if math.isfinite(value := float(text)) else None
    except ValueError:
        return None


def seconds_in(cell: str, line: int) -> float:
    if (seconds := as_seconds(cell)) is None:
        raise DataError(f"line {line}: {cell!r} is not a time. Give seconds, such as 1.5.")
    return seconds
