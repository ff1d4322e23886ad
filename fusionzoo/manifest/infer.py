"""Infers a spec from a manifest: each stream's kind and shape, the time base and the classes."""

import json
import math
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fusionzoo.errors import DataError, SpecError, failing_as, raise_problems, refuse_unknown
from fusionzoo.kinds import kind_of
from fusionzoo.kinds.common.base import SHORT_SAMPLES, SHORT_STEPS, Description, Options
from fusionzoo.kinds.recognise import describe, kind_hint, wanted_of
from fusionzoo.manifest import derived
from fusionzoo.manifest.labels import infer_classes, infer_task
from fusionzoo.manifest.layouts import rows_in, spaced, table_layout, time_is_last
from fusionzoo.manifest.rows import Manifest, Row
from fusionzoo.readers.source import NoTrack
from fusionzoo.spec import Spec, listed, select_names, stream_name, stream_options
from fusionzoo.streams import Audio, Stream, stream_kind

RATES, EVENT_STEPS = (1, 2, 5, 10, 15, 25), 14
FIELDS = ("streams", "classes", "steps", "rate", "task")


def _described(
    rows: list[Row], name: str, kind: str | None, options: Options
) -> Callable[[Row], Description]:
    """What describes a row's file, by the user's options and by what the files show together."""
    wanted, options = wanted_of(name, kind, options), dict(options)
    if "time_last" not in options:
        may_ask = (kind or kind_hint(name)) in (None, "signal") and not wanted.width
        if (is_last := time_is_last(rows, name, may_ask)) is not None:
            options["time_last"] = is_last
    read, known = dict[Hashable, Any](), dict[Hashable, Description]()
    if tables := table_layout(rows, name, wanted):
        options["found"], read = tables.found, tables.read

    def of_row(row: Row) -> Description:
        if (key := row.recording(name)) not in known:
            known[key] = describe(read.get(key, row.cells[name]), name, kind, options)
        return known[key]

    return of_row


def describe_column(
    manifest: Manifest, name: str, kind: str | None, options: Options | None = None
) -> Description:
    """What most of a sample of the column's files agree on, with their usual length."""
    filled = [row for row in manifest.rows if name in row.cells]
    if not filled:
        raise DataError(
            f"{manifest.name}: the column {name} is empty. Fill it in, or leave it out."
        )
    described, found, problems = _described(filled, name, kind, options or {}), [], []
    for row in spaced(filled):
        try:
            seen = described(row)
        except NoTrack:
            seen = Description(Audio())
        except (DataError, SpecError, OSError) as error:
            problems.append(row.problem(error, name))
            continue
        count, seconds = seen.count or 0, seen.seconds
        if seconds := seconds or count / row.rates.get(name, math.inf):
            share = min(1.0, ((row.end or seconds) - (row.start or 0)) / seconds)
            seen = Description(seen.stream, round(count * share), seconds * share)
        found.append(seen)
    if not found:
        raise_problems(problems)
    usual = Counter(seen.stream for seen in found).most_common(1)[0][0]
    alike = [seen for seen in found if seen.stream == usual]
    # Equal streams may differ in their layouts. One that names its columns says the most.
    layouts = Counter(str(seen.stream.to_dict()) for seen in alike)
    streams = (seen.stream for seen in alike)
    stream = max(streams, key=lambda each: (bool(each.names), layouts[str(each.to_dict())]))
    count = statistics.median_low([seen.count for seen in alike if seen.count] or [0])
    spans = [seen.seconds for seen in alike if seen.seconds] or [0.0]
    usually, longest = statistics.median_low(spans), max(spans)
    return Description(stream, count or None, usually or None, longest or None)


def infer_spec(
    manifest: Manifest,
    streams: str | Iterable[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    pretrained: bool = False,
) -> Spec:
    """The spec that suits a manifest. `overrides` is part of a spec's dict, and wins."""
    overrides = dict(overrides or {})
    refuse_unknown("spec field", FIELDS, *overrides)
    options = stream_options(overrides.pop("streams", {}))
    for name, given in (kinds or {}).items():
        options.setdefault(stream_name(name), {})["kind"] = given
    streams = None if streams is None else listed(streams)
    # The column of each stream that may be named.
    columns = derived.named(manifest, options, streams) if pretrained else {}
    columns = {name: name for name in manifest.streams} | columns
    select_names(options, columns)
    wanted, unwanted = derived.chosen(streams, manifest.streams, columns)
    names, seen = [name for name in manifest.streams if name in map(columns.get, wanted)], {}
    for name in names:
        options[name] = {**manifest.settings.get(name, {}), **options.get(name, {})}
        kind = options[name].pop("kind", None)
        if shape := options[name].pop("shape", None):
            kind = kind or _kind_for_shape(manifest, name)
            options[name] = (
                {"channels": shape, **options[name]} if kind == "signal" else options[name]
            )
        seen[name] = describe_column(manifest, name, kind and stream_kind(kind).kind, options[name])
    task = overrides.get("task") or infer_task(manifest.rows)
    if not overrides.keys() & {"rate", "steps"}:
        key, choose = ("rate", _event_rate) if task == "continuous" else ("steps", _clip_steps)
        overrides[key] = choose(list(seen.values()))
    steps, rate, inferred = overrides.get("steps"), overrides.get("rate", 0), dict[str, Stream]()
    for name, found in seen.items():
        is_paced = steps or (rate and task == "continuous")
        stream = kind_of(found.stream).paced(found, steps, rate) if is_paced else found.stream
        own = {name: kind_of(stream).overridden(options[name])}
        if pretrained:
            own = derived.with_pretrained(manifest, name, stream, found, steps, options)
        kept = (key for key in own if key in wanted or (name in wanted and key not in unwanted))
        inferred |= {key: own[key] for key in kept}
    if absent := [name for name in wanted if name not in inferred]:
        raise derived.not_derived(absent[0], columns[absent[0]])
    classes = overrides.get("classes") or infer_classes(manifest.rows, task)
    return Spec(inferred, **{"classes": classes, **overrides, "task": task})


def _kind_for_shape(manifest: Manifest, name: str) -> str | None:
    """`<stream>_shape` makes small images of rows of numbers, and leaves pictures as they are."""
    rows = spaced([row for row in manifest.rows if name in row.cells])
    return "signal" if rows_in(rows, name, "table") or rows_in(rows, name, "array") else None


def _clip_steps(seen: Sequence[Description]) -> int:
    are_short = all(found.count and found.count <= SHORT_SAMPLES for found in seen)
    most = min(kind_of(found.stream).most_steps for found in seen)
    return min(most, SHORT_STEPS) if are_short else most


def _event_rate(seen: Sequence[Description]) -> float:
    """The rate at which a usual event has `EVENT_STEPS` steps or more, within limits."""
    seconds = max((found.seconds for found in seen if found.seconds), default=None)
    if seconds is None:
        raise SpecError(
            "the continuous task needs a clock. Give a stream's samples a second in a "
            "<stream>_rate column."
        )
    return next((rate for rate in RATES if rate * seconds >= EVENT_STEPS), RATES[-1])


def read_overrides(text: str) -> dict[str, Any]:
    """Part of a spec, from JSON or from the path of a JSON file."""
    remedy = 'Give JSON like {"streams": {"rgb": {"size": 96}}}, or the path of such a file.'
    with failing_as(SpecError, "the spec cannot be read", remedy):
        config = json.loads(text if text.lstrip().startswith("{") else Path(text).read_bytes())
        if not config.keys() & set(FIELDS):
            config = {"streams": config}
        stream_options(config.get("streams", {}))
    return dict(config)
