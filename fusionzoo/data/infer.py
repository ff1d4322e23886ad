"""Infers a spec from a manifest: each stream's kind and shape, the time base and the classes."""

import difflib
import json
import math
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fusionzoo.data.describe import Description, describe
from fusionzoo.data.labels import infer_classes, infer_task
from fusionzoo.data.manifest import Manifest, Row
from fusionzoo.errors import DataError, SpecError, raise_problems, unknown
from fusionzoo.readers.formats import format_of, stored_array
from fusionzoo.readers.source import NoTrack
from fusionzoo.spec import Spec, select_names, stream_name, stream_options
from fusionzoo.streams import (
    Audio,
    Features,
    Frames,
    Series,
    Signal,
    Skeleton,
    Stream,
    stream_kind,
)

SAMPLED_ROWS = 9
FRAME_STEPS, SHORT_STEPS, SERIES_STEPS = 16, 32, 64


def _time_axis_is_last(rows: Sequence[Row], name: str) -> bool | None:
    """Recordings differ in length but not in channels, so the axis that varies is time."""
    shapes = []
    for row in rows:
        try:
            if format_of(row.cells[name]) == "array":
                shapes.append(stored_array(row.cells[name], name).values.shape)
        except (DataError, OSError):  # reported with the row when it is described
            continue
    firsts, lasts = (len({shape[axis] for shape in shapes}) for axis in (0, -1))
    if firsts == 1 and lasts > 2:
        return True
    return False if lasts == 1 and firsts > 2 else None


def _describe_column(manifest: Manifest, name: str, kind: str | None) -> Description:
    """What most of a sample of the column's files agree on, with their usual length."""
    filled = [row for row in manifest.rows if name in row.cells]
    if not filled:
        raise DataError(
            f"{manifest.name}: the column {name} is empty. Fill it in, or leave it out."
        )
    places = np.unique(np.linspace(0, len(filled) - 1, SAMPLED_ROWS).astype(int))
    rows = [filled[place] for place in places]
    time_last = _time_axis_is_last(rows, name)
    found, problems = [], []
    for row in rows:
        try:
            seen = describe(row.cells[name], name, kind, time_last)
        except NoTrack:
            seen = Description(Audio())
        except (DataError, SpecError, OSError) as error:
            problems.append(row.problem(error, name))
            continue
        seconds = seen.seconds or (
            seen.count / row.rates[name] if seen.count and name in row.rates else None
        )
        if seconds:
            share = min(1.0, ((row.end or seconds) - (row.start or 0)) / seconds)
            seen = Description(
                seen.stream, seen.count and round(seen.count * share), seconds * share
            )
        found.append(seen)
    if not found:
        raise_problems(problems)
    usual = Counter(seen.stream for seen in found).most_common(1)[0][0]
    alike = [seen for seen in found if seen.stream == usual]
    stream = next((s.stream for s in alike if getattr(s.stream, "columns", None)), usual)
    if name in manifest.shapes and isinstance(stream, Series):
        stream = Signal(manifest.shapes[name], columns=stream.columns)
    counts, seconds_seen = (
        [getattr(s, of) for s in alike if getattr(s, of)] for of in ("count", "seconds")
    )
    return Description(
        stream,
        statistics.median_low(counts or [None]),
        statistics.median_low(seconds_seen or [None]),
    )


def _paced(seen: Description, steps: int) -> Stream:
    """The stream at the multiple of `steps` that keeps enough of its detail."""
    stream = seen.stream
    if isinstance(stream, Audio):
        multiple = max(1, SERIES_STEPS // steps)
        # Windows that meet hear the whole clip. Long clips are heard in samples of a second.
        samples = (seen.seconds or 1.0) * stream.sample_rate / (steps * multiple)
        return Audio(int(np.clip(160 * math.ceil(samples / 160), 480, 16000)), multiple=multiple)
    if isinstance(stream, Series) and seen.count:
        wanted = SHORT_STEPS if seen.count <= 40 else min(max(SERIES_STEPS, seen.count // 2), 256)
        return replace(stream, multiple=2 ** int(math.log2(max(1, wanted / steps))))
    return stream


def infer_spec(
    manifest: Manifest,
    streams: str | Iterable[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Spec:
    """The spec that suits a manifest. `overrides` is part of a spec's dict, and wins."""
    overrides = dict(overrides or {})
    for key in overrides.keys() - {"streams", "classes", "steps", "rate", "task"}:
        raise SpecError(unknown("spec field", key, ("streams", "classes", "steps", "rate", "task")))
    options = stream_options(overrides.pop("streams", {}))
    for name, kind in (kinds or {}).items():
        options.setdefault(stream_name(name), {})["kind"] = kind
    select_names(options, manifest.streams)
    names = manifest.streams if streams is None else select_names(streams, manifest.streams)
    seen = {}
    for name in names:
        kind = options.get(name, {}).pop("kind", None)
        seen[name] = _describe_column(manifest, name, kind and stream_kind(kind).kind)
    if any(isinstance(found.stream, Frames) for found in seen.values()):
        steps = FRAME_STEPS
    else:
        steps = (
            SHORT_STEPS
            if all((found.count or 99) <= 40 for found in seen.values())
            else SERIES_STEPS
        )
    steps = overrides.get("steps") or steps
    task = overrides.get("task") or infer_task(manifest.rows)
    classes = infer_classes(manifest.rows, task)
    inferred = {
        name: _overridden(
            found.stream if overrides.get("rate") else _paced(found, steps), options.get(name, {})
        )
        for name, found in seen.items()
    }
    return Spec(inferred, classes, steps, task=task).replace(**overrides)


def _overridden(stream: Stream, options: Mapping[str, Any]) -> Stream:
    config = stream.to_dict()
    # What was derived from the old size must follow the new one.
    if "size" in options:
        config.pop("resize", None)
    if "channels" in options:
        config.pop("vectors", None)
    if options.keys() & {"channels", "joints", "dims", "size"} and "columns" not in options:
        config.pop("columns", None)
    if isinstance(stream, Signal | Features) and "columns" in options:
        config.pop("vectors", None)
        config["channels" if isinstance(stream, Signal) else "size"] = len(options["columns"])
    return Stream.from_dict({**config, **options})


def read_overrides(text: str) -> dict[str, Any]:
    """Part of a spec, from JSON or from the path of a JSON file."""
    try:
        config = json.loads(text if text.lstrip().startswith("{") else Path(text).read_bytes())
        if not config.keys() & {"streams", "classes", "steps", "rate", "task"}:
            config = {"streams": config}
        stream_options(config.get("streams", {}))
    except (ValueError, OSError, AttributeError, KeyError, TypeError) as error:
        raise SpecError(
            f'the spec cannot be read ({error}). Give JSON like {{"streams": {{"rgb": '
            '{"size": 96}}}, or the path of such a file.'
        ) from None
    return dict(config)


def match_spec(manifest: Manifest, spec: Spec) -> Spec:
    """Check that a manifest has a spec's streams, and learn the column order of its tables.

    A preset trained on arrays names no columns. Without this, tables that differ in their
    columns' order would be misread.
    """
    spare = [name for name in manifest.streams if name not in spec.streams]
    for name in spec.streams.keys() - set(manifest.streams):
        for other in spare:
            if difflib.get_close_matches(name, [other]) or _alike(
                manifest, other, spec.streams[name]
            ):
                raise DataError(
                    f"{manifest.name}: the model takes a stream {name!r}, and there is a column "
                    f"{other!r} instead. Rename it, or add an empty column {name!r} if that "
                    "stream is missing."
                )
    if not spec.streams.keys() & set(manifest.streams):
        raise DataError(
            f"{manifest.name}: its streams are {', '.join(manifest.streams)}, but the model "
            f"takes {', '.join(spec.streams)}. Rename the columns."
        )
    streams = dict(spec.streams)
    for name, stream in spec.streams.items():
        cells = [row.cells[name] for row in manifest.rows if name in row.cells]
        if isinstance(stream, Series) and stream.columns is None and cells:
            try:
                if format_of(cells[0]) == "table" and (
                    len(cells) > 1 or isinstance(stream, Skeleton)
                ):
                    seen = describe(cells[0], name, stream.kind).stream
                    streams[name] = replace(stream, columns=getattr(seen, "columns", None))
            except (DataError, SpecError, OSError):  # loading the row reports it in full
                continue
    return spec.replace(streams=streams)


def _alike(manifest: Manifest, name: str, stream: Stream) -> bool:
    try:
        seen = _describe_column(manifest, name, None).stream
    except DataError:
        return False
    return seen.kind == stream.kind and (not isinstance(seen, Series) or seen.shape == stream.shape)
