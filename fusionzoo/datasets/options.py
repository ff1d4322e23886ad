"""Options of the importers that may be one value or several."""

from collections.abc import Iterable
from typing import Any

from fusionzoo.spec import listed


def as_texts(given: Any) -> list[str]:
    """Of a number, a list, or a string with commas."""
    values = listed(given) if isinstance(given, Iterable) else [given]
    return [text for value in values if (text := str(value).strip())]
