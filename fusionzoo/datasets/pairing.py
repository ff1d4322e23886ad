"""Finds a manifest's recordings among those that a file of annotations names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from urllib.parse import unquote

from fusionzoo.errors import DataError
from fusionzoo.manifest.rows import Row
from fusionzoo.readers.annotations.spans import Annotated

# What Label Studio puts before the name of an upload.
UPLOAD = re.compile(r"^[0-9a-f]{8}-(?=.)")
BY_ID, BY_STEM = 1000.0, 0.5


@lru_cache(2**16)
def _parts(address: str) -> tuple[str, ...]:
    """A path's or an address's names from the last back, without what an upload changes."""
    text = unquote(re.sub(r"\?(?!d=).*", "", address)).replace("?d=", "")
    *folders, name = re.split(r"[/\\]", unicodedata.normalize("NFC", text).casefold())
    names = (UPLOAD.sub("", name), *folders[::-1])
    return tuple(re.sub(r"[^\w.-]", "", each.replace(" ", "_")) for each in names)


def _stem(address: str) -> str:
    return PurePosixPath(_parts(address)[0]).stem


def likeness(address: str, path: object) -> float:
    """How many names two paths share at their ends. A file of another type counts less."""
    own, other = _parts(address), _parts(str(path))
    shared = next((at for at, (a, b) in enumerate(zip(own, other, strict=False)) if a != b), None)
    shared = min(len(own), len(other)) if shared is None else shared
    return shared or BY_STEM * (_stem(address) == _stem(str(path)))


def paired(rows: Sequence[Row], found: Sequence[Annotated]) -> dict[Row, Annotated]:
    """For the rows that name one file of annotations, the part of it that is about each."""
    by_stem = defaultdict(list)
    for place, each in enumerate(found):
        for name in each.names:
            by_stem[_stem(name)].append((place, name))
    claims = defaultdict(list)
    for row in rows:
        # A row with no id has its number, which an observation's name may equal by chance.
        ids = [row.id] if row.id != str(row.number) else []
        scores = {
            (place, name): BY_ID if name in ids else max(likeness(name, f) for f in row.files)
            for text in (*ids, *map(str, row.files))
            for place, name in by_stem[_stem(text)]
        }
        if best := max(scores.values(), default=0):
            keys = [key for key, score in scores.items() if score == best]
            if len({place for place, _ in keys}) > 1:
                raise DataError(
                    f"several of its tasks or observations are about row {row.number} "
                    f"({keys[0][1]}). Keep one, or give the row an observation's name as its id."
                )
            claims[keys[0]].append((best, row))
    if not claims and len(found) == 1:
        return dict.fromkeys(rows, found[0])
    pairs = {}
    for (place, name), own in claims.items():
        best = max(score for score, _ in own)
        first, *others = (row for score, row in own if score == best)
        shared = {file for file in first.files if likeness(name, file)}
        for other in (row for row in others if shared.isdisjoint(row.files)):
            raise DataError(
                f"{name} could be the file of row {first.number} or of row {other.number}. Give "
                "each row its own file of annotations."
            )
        pairs.update(dict.fromkeys((first, *others), found[place]))
    return pairs
