"""Tells a stream's kind and shape from its column's name and one of its files."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from fusionzoo.kinds import handler_of, kind_of
from fusionzoo.kinds.common.base import Description, Options
from fusionzoo.kinds.common.joints import ends_in_confidence
from fusionzoo.layout import Found, Layout
from fusionzoo.layout.names import confidences, words
from fusionzoo.readers.formats import format_of, stored_array, table_samples
from fusionzoo.readers.ntu import read_ntu
from fusionzoo.readers.source import Samples
from fusionzoo.readers.tables.columns import Wanted
from fusionzoo.streams import MIN_CONFIDENCE

SMALL_IMAGE_PIXELS = 80 * 80
WIDE_VECTOR = 256
NAME_HINTS = {
    "flow": r"flow|opticalflow",
    "depth": r"depth\d*",
    "skeleton": r"skel\w*|joints?|poses?|keypoints?|landmarks?|mocap",
    "features": r"feats?|features?|embeddings?",
    "audio": r"audio\d*|sound|speech|voice|mic\d*|microphone|wav|waveform",
    "video": r"video\d*|rgb\d*|colou?r|camera\d*|cam\d*",
}


def kind_hint(name: str) -> str | None:
    parts = words(name)
    hits = (kind for kind, word in NAME_HINTS.items() if any(re.fullmatch(word, p) for p in parts))
    return next(hits, None)


def wanted_of(name: str, kind: str | None, options: Options) -> Wanted:
    """What to ask of a table before its stream is known."""
    sizes = [options.get(key) for key in ("channels", "size")]
    width = next(
        (int(np.prod(size)) for size in sizes if isinstance(size, int | list | tuple)), None
    )
    is_skeleton = (kind or kind_hint(name)) == "skeleton"
    return Wanted(Layout.among(options), width, MIN_CONFIDENCE if is_skeleton else None)


def describe(
    cell: Any, name: str, kind: str | None = None, options: Options | None = None
) -> Description:
    """Read enough of a cell to tell its kind and shape. `options` are those that are settled.

    A table that was read already may come as its `Samples`.
    """
    format = "table" if isinstance(cell, Samples) else format_of(cell)
    hint, options = kind_hint(name), dict(options or {})
    if format in ("video", "sound", "images"):
        return _describe_media(cell, name, format, kind, hint)
    if format == "array":
        stored = stored_array(cell, name)
        is_last = _usually_time_last(stored.values.shape, stored.from_matlab, kind or hint)
        samples = stored.samples(options.setdefault("time_last", is_last), Layout.among(options))
    elif isinstance(cell, Samples):
        samples = cell
    elif format == "table":
        samples = table_samples(cell, wanted_of(name, kind, options))
    else:
        samples = read_ntu(cell)
    kind = kind or _kind_of_values(samples, hint, format == "table")
    stream = handler_of(kind).describe(kind, samples, format, options)
    if isinstance(stream, Layout):
        found = stream.found or samples.found
        time_last = options.get("time_last", False)
        stream = stream.replace(time_last=time_last, found=None if found == Found() else found)
    return Description(stream, len(samples.values), getattr(samples.clock, "duration", None))


def _describe_media(
    cell: Path, name: str, format: str, kind: str | None, hint: str | None
) -> Description:
    hint = hint if hint != "features" else None
    given = kind or ("audio" if format == "sound" else hint)
    stream = handler_of(given or "video").describe(given or "video", None, format, {"column": name})
    source = kind_of(stream).open(cell, name)
    if not given and _is_16_bit(source, format):
        stream = handler_of("depth").describe("depth", None, format, {})
    return Description(stream, None, source.clock and source.clock.duration)


def _is_16_bit(source: Any, format: str) -> bool:
    return bool(source.read(0).dtype == np.uint16 if format == "images" else source.is_16_bit_grey)


def _usually_time_last(shape: tuple[int, ...], from_matlab: bool, kind: str | None) -> bool:
    if len(shape) == 2 and from_matlab:
        return shape[0] == 1 < shape[1]
    if len(shape) == 2:
        return kind == "audio" and shape[0] <= 2 < 1000 < shape[1]
    if len(shape) == 3 and (shape[1] in (2, 3)) != (shape[2] in (2, 3)):
        return shape[1] in (2, 3)
    return len(shape) > 2 and from_matlab and shape[-1] > 3


def _kind_of_values(samples: Samples, hint: str | None, is_table: bool) -> str:
    values, step = samples.values, samples.values.shape[1:]
    if len(set(confidences(samples.columns or ()).values())) > 2 and hint != "features":
        return "skeleton"
    if hint in ("skeleton", "features"):
        return hint if math.prod(step) > 3 else "signal"
    if len(step) <= 1:
        if hint == "audio" and not is_table and math.prod(step) <= 2 and len(values) > 1000:
            return "audio"
        return "features" if math.prod(step) >= WIDE_VECTOR and not is_table else "signal"
    has_confidence = step[1:] == (4,) and step[0] > 16 and ends_in_confidence(values)
    if len(step) == 2 and (step[1] in (2, 3) or has_confidence) and step[0] > 3:
        return "skeleton"
    if hint == "flow" or step[2:] == (2,):
        return "flow"
    small = step[0] * step[1] <= SMALL_IMAGE_PIXELS
    fractional = values.dtype.kind == "f" and bool((np.nan_to_num(values[0]) % 1).any())
    if hint == "depth" and not (small and fractional):
        return "depth"
    if values.dtype == np.uint8 and (hint == "video" or step[2:] == (3,)):
        return "video"
    return "signal" if small else "depth" if values.dtype == np.uint16 else "video"
