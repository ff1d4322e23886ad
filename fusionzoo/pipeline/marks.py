"""Digests of what a recording holds, whatever its name, its file's format or its timestamps."""

import hashlib
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fusionzoo.readers import container, images
from fusionzoo.readers.formats import format_of
from fusionzoo.readers.source import Samples

DIGEST_LENGTH = 16
BLOCK_VALUES = 2**22
# A run has so many values that two recordings cannot share it by chance.
RUN_VALUES, RUN_STEPS = 64, 8
KEPT_ONE_IN, MOST_RUNS = 4, 256


class Marks(NamedTuple):
    """`digest` is "" for a stream that is absent. `runs` are digests of short stretches, which
    their own values choose, so that a recording shares them with any piece of it.
    """

    digest: str = ""
    runs: list[int] = []  # noqa: RUF012 (never changed)
    is_constant: bool = False


def digest_of(parts: Iterable[Any]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(part)
    return total.hexdigest()[:DIGEST_LENGTH]


def marks_of_file(path: Path) -> Marks | None:
    """For media, which are not decoded. None for files of numbers."""
    if (format := format_of(path)) == "images":
        return Marks(digest_of(each.read_bytes() for each in images.frame_files(path)))
    if format not in ("video", "sound"):
        return None
    # Track by track, as a copy in another container may interleave them otherwise.
    with container.explained(), container.open_media(path) as file:
        tracks = {track: hashlib.sha256() for track in (*file.streams.video, *file.streams.audio)}
        for packet in file.demux(*tracks):
            tracks[packet.stream].update(packet if packet.size else b"")
    return Marks(digest_of(each.digest() for each in tracks.values()))


def marks_of_source(source: Any) -> Marks:
    if not hasattr(source, "values"):  # pictures
        return Marks(digest_of(_plain(source.read(index)) for index in range(source.count)))
    values = source.values
    size = max(1, BLOCK_VALUES // math.prod(values.shape[1:]))
    first = _plain(values[:size]).reshape(min(size, len(values)), -1)
    is_constant = len(values) <= size and bool((first == first[:1]).all())
    digest = digest_of(_plain(values[at : at + size]) for at in range(0, len(values), size))
    return Marks(digest, _runs(first) if isinstance(source, Samples) else [], is_constant)


def _plain(values: np.ndarray) -> np.ndarray:
    """With one form for each number."""
    return np.ascontiguousarray(np.nan_to_num(np.asarray(values, np.float32)) + np.float32(0))


def _runs(steps: np.ndarray) -> list[int]:
    length = max(RUN_STEPS, math.ceil(RUN_VALUES / steps.shape[1]))
    if len(steps) <= length:
        return []
    # Without the last bits, which writing a number as text may change.
    rounded = (steps.view(np.uint32) + np.uint32(2**10)) >> np.uint32(11)
    factors = np.random.RandomState(0).randint(2**62, size=steps.shape[1] + length, dtype="u8") | 1
    each = rounded.astype(np.uint64) @ factors[length:]
    changes = np.cumsum((rounded[1:] != rounded[:-1]).sum(1))
    # A sensor at rest, or one with few levels, does repeat itself.
    is_lively = changes[length - 1 :] - changes[: 1 - length] >= RUN_VALUES // 2
    runs = (sliding_window_view(each[1:], length) @ factors[:length])[is_lively] >> np.uint64(12)
    runs, counts = np.unique(runs, return_counts=True)
    return list(runs[(counts == 1) & (runs % KEPT_ONE_IN == 0)][:MOST_RUNS].tolist())
