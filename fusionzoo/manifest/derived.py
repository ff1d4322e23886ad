"""The streams that an inferred spec derives from a column, and those that it gives an encoder."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from fusionzoo.errors import DataError
from fusionzoo.kinds import kind_of
from fusionzoo.kinds.common.base import Description, Options
from fusionzoo.manifest.layouts import spaced
from fusionzoo.manifest.rows import Manifest
from fusionzoo.spec import listed, select_names, stream_name
from fusionzoo.streams import Stream

ROLES = ("pose", "appearance")


def _name(role: str, column: str, manifest: Manifest) -> str:
    """`pose` for the column `video`, and `front_pose` for `front`."""
    name = role if column == "video" else f"{column}_{role}"
    return name if name not in manifest.streams else f"{column}_derived_{role}"


def named(
    manifest: Manifest, options: Mapping[str, Options], streams: Sequence[str] | None
) -> dict[str, str]:
    """The derived streams that a user's options or streams mention, each with its column."""
    given = {*options, *map(stream_name, streams or ())}
    names = {_name(role, column, manifest): column for column in manifest.streams for role in ROLES}
    names = {name: column for name, column in names.items() if name in given}
    stated = {name: own.get("source") for name, own in options.items()}
    return names | {name: str(own) for name, own in stated.items() if own in manifest.streams}


def chosen(
    streams: str | Iterable[str] | None, usual: Sequence[str], known: Collection[str]
) -> tuple[list[str], list[str]]:
    """The names that are wanted, and those that are not, as in `video,-pose`."""
    given = [] if streams is None else listed(streams)
    unwanted = [name for name in given if str(name).strip().startswith("-")]
    wanted = [name for name in given if name not in unwanted]
    is_all = streams is None or (unwanted and not wanted)
    wanted, unwanted = (select_names(each, known) for each in (wanted, unwanted))
    return [n for n in (usual if is_all else wanted) if n not in unwanted], unwanted


def not_derived(name: str, column: str) -> DataError:
    return DataError(
        f"{name} is not among the streams of {column}. Pose is derived from video in which people "
        "show, and appearance from other video. fusionzoo check lists the streams."
    )


def with_pretrained(
    manifest: Manifest,
    column: str,
    stream: Stream,
    seen: Description,
    steps: int | None,
    options: Mapping[str, Options],
) -> dict[str, Stream]:
    """A column's own stream, and then those derived from it. The user's `options` win."""
    given, kind = options[column], kind_of(stream)
    parts = kind.pretrained(seen, steps, given, _opened(manifest, column, stream))
    streams = {column: kind.overridden({**parts.pop("", {}), **given})}
    added = {_name(role, column, manifest): own for role, own in parts.items()}
    stated = [name for name, own in options.items() if own.get("source") == column != name]
    for name in (*added, *stated):
        own = {"source": column, **added.get(name, {}), **options.get(name, {})}
        streams[name] = Stream.from_dict(own)
    return streams


def _opened(manifest: Manifest, column: str, stream: Stream) -> Iterator[Any]:
    for row in spaced([row for row in manifest.rows if column in row.cells]):
        with suppress(DataError, OSError):  # reported with the row when it is read
            yield kind_of(stream).open(row.cells[column], column, row.rates.get(column)), row
