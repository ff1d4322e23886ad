"""Fits a spec that a model already has to a manifest."""

import difflib
import math
from collections.abc import Iterable, Mapping
from typing import Any

from fusionzoo.errors import DataError
from fusionzoo.kinds import kind_of
from fusionzoo.kinds.common.series import SeriesKind
from fusionzoo.manifest.derived import chosen
from fusionzoo.manifest.infer import describe_column, infer_spec
from fusionzoo.manifest.layouts import other_columns, table_layout
from fusionzoo.manifest.rows import Manifest
from fusionzoo.spec import Spec, stream_options
from fusionzoo.streams import Skeleton, Stream


def adapted_spec(
    spec: Spec,
    manifest: Manifest,
    streams: str | Iterable[str] | None,
    kinds: Mapping[str, str],
    overrides: Mapping[str, Any],
) -> Spec:
    """The spec for fine-tuning: the manifest's classes and sensors, prepared as `spec` does.

    By default, the streams are those that both have.
    """
    shared = [name for name in spec.columns if name in manifest.streams]
    if streams is None and len(shared) < len(spec.columns):
        try:
            check_streams(manifest, spec)
        except DataError as error:
            raise DataError(f"{error} To fine-tune, pair them with --rename ITS=YOURS.") from None
    kept: dict[str, Any] = {"task": spec.task} if spec.task != "single" else {}
    needs_rate = overrides.get("task") == "continuous" and spec.steps
    changes_time = overrides.keys() & {"steps", "rate"} or needs_rate
    if not changes_time:
        kept.update({"steps": spec.steps} if spec.steps else {"rate": spec.rate})
    derived = {k: v for k, v in spec.streams.items() if v.source and k not in manifest.streams}
    wanted, unwanted = chosen(streams, shared, [*manifest.streams, *derived])
    derived = {
        name: stream
        for name, stream in derived.items()
        if name in wanted or (stream.source in wanted and name not in unwanted)
    }
    changes = stream_options(overrides.get("streams", {}))
    given = {**kept, **overrides, "streams": {k: changes[k] for k in changes.keys() - derived}}
    own_kinds = {name: spec.streams[name].kind for name in shared if name in spec.streams}
    columns = [spec.column(name) if name in derived else name for name in wanted]
    target = infer_spec(manifest, columns, {**own_kinds, **kinds}, given)
    # A column that is only the source of a stream does not become one.
    names = [name for name in target.streams if name in (wanted if streams else spec.streams)]
    result = {}
    for name in sorted([*names, *derived], key=lambda name: [*spec.streams, name].index(name)):
        own = spec.streams.get(name)
        found = result[name] = target.streams.get(name) or derived[name].replace(multiple=1)
        # What was sized for a whole clip would not do for each step.
        if own is None or own.kind != found.kind or (own.steps and target.rate):
            continue
        own = kind_of(own).moved_to(found)
        if changes_time:
            own = own.replace(multiple=found.multiple)
        # `moved_to` has taken the given columns already, in the model's order.
        own_options = {k: v for k, v in changes.get(name, {}).items() if k != "columns"}
        result[name] = kind_of(own).overridden(own_options)
    same = set(target.classes) == set(spec.classes) and "classes" not in overrides
    return target.replace(streams=result, classes=spec.classes if same else target.classes)


def check_streams(manifest: Manifest, spec: Spec) -> None:
    """Refuse a manifest that has none of a spec's streams, or one under another name."""
    given = {name: own for name, own in spec.streams.items() if name in manifest.streams}
    others = [name for name in spec.streams if name not in given]
    taken = given | (spec.select(others).columns if others else {})
    spare = [name for name in manifest.streams if name not in taken]
    for name in taken.keys() - set(manifest.streams):
        for other in spare:
            is_close = difflib.get_close_matches(name, [other])
            if is_close or _alike(manifest, other, taken[name]):
                raise DataError(
                    f"{manifest.name}: the model takes a stream {name!r}, and there is a column "
                    f"{other!r} instead. Rename it, or add an empty column {name!r} if that "
                    "stream is missing."
                )
    if not taken.keys() & set(manifest.streams):
        raise DataError(
            f"{manifest.name}: its streams are {', '.join(manifest.streams)}, but the model "
            f"takes {', '.join(spec.columns)}. Rename the columns."
        )


def spec_for(manifest: Manifest, spec: Spec, streams: str | Iterable[str] | None = None) -> Spec:
    """The spec by which a model reads a manifest: its own, with the manifest's settings."""
    spec = spec if streams is None else spec.select(streams)
    check_streams(manifest, spec)
    changed = {}
    for name in spec.streams.keys() & manifest.settings.keys():
        options = {key: value for key, value in manifest.settings[name].items() if key != "shape"}
        own = spec.streams[name]
        if isinstance(own, Skeleton) and own.layout and "layout" in options and not own.source:
            found = describe_column(manifest, name, own.kind, options).stream
            own = own.reading_like(kind_of(found).overridden(options))
        options = {**other_columns(own, options), **options}
        if (stream := kind_of(own).overridden(options)) != spec.streams[name]:
            raise DataError(
                f"{manifest.name}: its settings make {name} a {stream!r}, but the model takes "
                f"{spec.streams[name]!r}. Correct the columns that start with {name}_."
            )
        changed[name] = stream
    return spec.with_streams(changed) if changed else spec


def laid_out(manifest: Manifest, spec: Spec) -> Spec:
    """With the layout of the manifest's tables, for each stream that has yet to meet a table."""
    changed = {}
    for name, stream in spec.streams.items():
        rows, kind = [row for row in manifest.rows if name in row.cells], kind_of(stream)
        if not isinstance(kind, SeriesKind) or kind.stream.known.width:
            continue
        if getattr(stream, "files", None):
            continue
        if tables := table_layout(rows, name, kind.wanted()):
            is_named = tables.found.has_header and len(tables.columns) == math.prod(stream.shape)
            columns = stream.names or (tables.columns if is_named else None)
            changed[name] = stream.replace(found=tables.found, columns=columns)
    return spec.with_streams(changed) if changed else spec


def _alike(manifest: Manifest, name: str, stream: Stream) -> bool:
    try:
        return kind_of(stream).resembles(describe_column(manifest, name, None).stream)
    except DataError:
        return False
