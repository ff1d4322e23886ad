"""The `Spec`: what a model eats and what it answers."""

import json
import keyword
import math
import numbers
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from fusionzoo import markup
from fusionzoo.errors import SpecError, refuse_unknown, whole
from fusionzoo.streams import Stream, stream_kind

TASKS = ("single", "multi", "continuous")
BACKGROUND = "background"
MAX_STEPS = 4096


def stream_name(text: object) -> str:
    """Turn any name into `[a-z][a-z0-9_]*`, since exports break on others."""
    plain = unicodedata.normalize("NFKD", str(text).strip()).casefold()
    name = re.sub(r"[^a-z0-9]+", "_", plain.encode("ascii", "ignore").decode()).strip("_")
    if any(letter.isalpha() and not letter.isascii() for letter in plain):
        # Keeps apart names that are written in other scripts.
        name = f"{name}_{zlib.crc32(plain.encode()):08x}".strip("_")
    if not name[:1].isalpha() or keyword.iskeyword(name) or name == "self":
        name = f"stream_{name}".strip("_")
    return name


@dataclass(frozen=True, init=False)
class Spec:
    """Named streams, a time base and class names.

        spec = fz.Spec({"wrist": fz.Signal(6)}, classes=["wave", "clap"], steps=64)

    Give `steps` for clips, which are stretched to that length, or `rate` (steps a second) for
    recordings of any length. `classes` is a list of names or a count. `task` is `"single"`,
    `"multi"` (several labels a sample) or `"continuous"`. That needs `rate`, scores every step,
    and ends the classes with `"background"`.
    """

    streams: Mapping[str, Stream]
    classes: tuple[str, ...]
    steps: int | None
    rate: float | None
    task: str

    def __init__(
        self,
        streams: Mapping[str, Stream],
        classes: int | Iterable[object],
        steps: int | None = None,
        *,
        rate: float | None = None,
        task: str = "single",
    ) -> None:
        if (steps is None) == (rate is None):
            raise SpecError(f"give either steps or rate, not steps={steps!r} and rate={rate!r}.")
        if rate is not None and not (isinstance(rate, numbers.Real) and 0 < float(rate) <= 1000):
            raise SpecError(f"rate must be above 0 and at most 1000 steps a second, not {rate!r}.")
        refuse_unknown("task", TASKS, task)
        if task == "continuous" and rate is None:
            raise SpecError(
                "the continuous task scores each step in time. Give rate= in place of steps=."
            )
        vars(self).update(
            streams=MappingProxyType(_named(streams, is_clip=rate is None)),
            classes=_class_names(classes, task),
            steps=None if steps is None else whole("steps", steps, MAX_STEPS),
            rate=None if rate is None else float(rate),
            task=task,
        )

    def input_shape(self, name: str) -> tuple[int | None, ...]:
        """The shape of one sample of a stream. Its length is None under `rate`."""
        stream = self.streams[name]
        return (stream.length(self.steps) if self.steps else None, *stream.shape)

    def values_in(self, steps: int) -> int:
        """How many numbers all streams hold in so many steps."""
        return sum(each.length(steps) * math.prod(each.shape) for each in self.streams.values())

    def column(self, name: str, given: Container[str] = ()) -> str:
        """Where a stream is read from: its source, unless a column of its own is `given`."""
        return name if name in given else self.streams[name].source or name

    @property
    def columns(self) -> dict[str, Stream]:
        """Those that a manifest needs, each with its own stream or else one derived from it."""
        derived = {self.column(name): stream for name, stream in self.streams.items()}
        return {name: self.streams.get(name, stream) for name, stream in derived.items()}

    def replace(self, **changes: Any) -> Spec:
        """A copy with some fields changed. Giving `rate` drops `steps`, and the reverse."""
        cleared = {"steps": None, "rate": None} if changes.keys() & {"steps", "rate"} else {}
        return Spec(**{**vars(self), **cleared, **changes})

    def with_streams(self, changed: Mapping[str, Stream]) -> Spec:
        return self.replace(streams={**self.streams, **changed})

    def ordered_like(self, others: Mapping[str, Stream]) -> Spec:
        """A copy whose streams order their table columns as their namesakes do."""
        shared = self.streams.keys() & others.keys()
        return self.with_streams({n: self.streams[n].ordered_like(others[n]) for n in shared})

    def reading_like(self, other: Spec) -> Spec:
        """A copy for files that are laid out as the other's are."""
        shared = self.streams.keys() & other.streams.keys()
        return self.with_streams(
            {n: self.streams[n].reading_like(other.streams[n]) for n in shared}
        )

    def select(self, streams: str | Iterable[str]) -> Spec:
        """A copy with only the named streams, in this spec's order."""
        wanted = select_names(streams, self.streams)
        return self.replace(streams={name: self.streams[name] for name in wanted})

    def to_dict(self) -> dict[str, Any]:
        streams = [{"name": name, **stream.to_dict()} for name, stream in self.streams.items()]
        # A list, since tools that sort JSON keys would otherwise change the streams' order.
        return dict(json.loads(json.dumps({**vars(self), "streams": streams})))

    @classmethod
    def from_dict(cls, config: Mapping[str, Any]) -> Spec:
        streams = {
            name: Stream.from_dict(stream_kind(options.get("kind")).as_first_stored | options)
            for name, options in stream_options(config["streams"]).items()
        }
        return cls(**{**config, "streams": streams})

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    @classmethod
    def from_json(cls, text: str) -> Spec:
        return cls.from_dict(json.loads(text))

    def __reduce__(self) -> tuple[Any, ...]:
        return Spec.from_dict, (self.to_dict(),)

    def __hash__(self) -> int:
        return hash((frozenset(self.streams.items()), self.classes, self.steps, self.rate))

    def __repr__(self) -> str:
        time = f"steps={self.steps}" if self.steps else f"rate={self.rate:g}"
        return f"Spec({dict(self.streams)}, {list(self.classes)}, {time}, task={self.task!r})"

    def _repr_html_(self) -> str:
        time = f"{self.steps} steps a clip" if self.steps else f"{self.rate:g} steps a second"
        rows = [
            (name, repr(kind), self.input_shape(name), kind.dtype)
            for name, kind in self.streams.items()
        ]
        names = ", ".join(self.classes[:100]) + (", ..." if len(self.classes) > 100 else "")
        return markup.table(["Stream", "Kind", "Shape", "Type"], rows) + markup.paragraph(
            f"{time}. Task: {self.task}. {len(self.classes)} classes: {names}"
        )


def stream_options(streams: Any) -> dict[str, dict[str, Any]]:
    """Options by stream name, from JSON that lists the streams or maps names to them."""
    if isinstance(streams, list):
        streams = {stream["name"]: stream for stream in streams}
    return {
        stream_name(name): {key: value for key, value in options.items() if key != "name"}
        for name, options in streams.items()
    }


def listed(names: str | Iterable[str]) -> list[str]:
    """Names, or one string of them with commas."""
    return names.split(",") if isinstance(names, str) else list(names)


def select_names(wanted: str | Iterable[str], available: Iterable[str]) -> list[str]:
    """Those of `available` that are `wanted`, as `listed` takes them."""
    choices = list(available)
    names = list(map(stream_name, listed(wanted)))
    refuse_unknown("stream", choices, *names)
    return [name for name in choices if name in names]


def _named(streams: Mapping[str, Stream], is_clip: bool) -> dict[str, Stream]:
    if not isinstance(streams, Mapping) or not streams:
        raise SpecError(f"streams must be a dict like {{'wrist': fz.Signal(6)}}, not {streams!r}.")
    named: dict[str, Stream] = {}
    for given, stream in streams.items():
        if not isinstance(stream, Stream):
            raise SpecError(f"stream {given!r} must be a kind like fz.Signal(6), not {stream!r}.")
        name = stream_name(given)
        if name in named:
            raise SpecError(f"{given!r} and another stream both become {name!r}. Rename one.")
        source = stream.source and stream_name(stream.source)
        steps = stream.steps if is_clip else None
        is_same = (source, steps) == (stream.source, stream.steps)
        named[name] = stream if is_same else stream.replace(source=source, steps=steps)
    return named


def _class_names(classes: int | Iterable[object], task: str) -> tuple[str, ...]:
    if isinstance(classes, str):
        raise SpecError(f"classes must be a list of names or a count, not {classes!r}.")
    given = classes if isinstance(classes, Iterable) else range(whole("classes", classes, 10**5))
    names = tuple(str(name) for name in given)
    for name, count in Counter(names).items():
        if count > 1:
            raise SpecError(f"class {name!r} is listed {count} times. List each class once.")
        if not name.strip() or (task == "multi" and "|" in name):
            raise SpecError(f"{name!r} cannot be a class name: it is blank or holds '|'.")
    if task == "continuous":
        return (*(name for name in names if name != BACKGROUND), BACKGROUND)
    return names
