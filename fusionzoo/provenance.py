"""How a model came to be. It only grows, and changes no answer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

type Span = tuple[float, float]
WHOLE = (0.0, 1e9)
# Spans that touch may overlap by the rounding of their times: a share of their length, or seconds.
ROUNDING_SHARE, MOST_ROUNDING = 0.01, 0.02


def inner(span: Span) -> Span:
    """The part of a span that another must reach to overlap it."""
    margin = min(ROUNDING_SHARE * (span[1] - span[0]), MOST_ROUNDING)
    return span[0] + margin, span[1] - margin


@dataclass(frozen=True)
class Source:
    """Someone's pretrained weights were taken over."""

    name: str


@dataclass(frozen=True)
class Rebuilt:
    """`fz.load` adapted the model, and these layers were new."""

    layers: Sequence[str]


@dataclass(frozen=True)
class Training:
    """One `fz.fit`, or plain Keras. `samples` is None for data that came with no rows.

    `leaks` say what would make scores on its data look too good.
    """

    samples: int | None
    subjects: int = 0
    epochs: int = 0
    seed: int | None = None
    held_out_accuracy: Mapping[str, float] | None = None
    leaks: Sequence[str] = ()

    @classmethod
    def on(cls, rows: Sequence[Any], seed: int, leaks: Sequence[str]) -> Training:
        return cls(len(rows), len({row.subject for row in rows} - {""}), seed=seed, leaks=leaks)


@dataclass(frozen=True)
class Command:
    line: str


type Step = Source | Rebuilt | Training | Command
STEPS = {step.__name__.lower(): step for step in (Source, Rebuilt, Training, Command)}


@dataclass(frozen=True)
class Provenance:
    """`recordings` has, by digest, the spans that the model trained on: all, if `is_complete`."""

    steps: tuple[Step, ...] = ()
    recordings: Mapping[str, Sequence[Span]] = field(default_factory=dict)
    is_complete: bool = True

    def _pieces(self) -> list[tuple[str, Span]]:
        return [(digest, span) for digest, spans in self.recordings.items() for span in spans]

    def having_seen(self, pieces: Iterable[tuple[str, Span]] | None) -> Provenance:
        """None stands for data whose recordings are unknown."""
        recordings = defaultdict[str, list[Span]](list)
        for digest, (first, last) in sorted([*self._pieces(), *(pieces or ())]):
            if (own := recordings[digest]) and first <= own[-1][1]:
                first, last = own[-1][0], max(last, own.pop()[1])
            own.append((first, last))
        return Provenance(self.steps, dict(recordings), self.is_complete and pieces is not None)

    def knows(self, digests: Iterable[str]) -> bool:
        """Whether it has trained on any part of these recordings."""
        return not self.recordings.keys().isdisjoint(digests)

    def covers(self, digest: str, span: Span) -> bool:
        first, last = inner(span)
        return any(low < last and high > first for low, high in self.recordings.get(digest, ()))

    def joined(self, other: Provenance) -> Provenance:
        both = replace(self.having_seen(other._pieces()), steps=self.steps + other.steps)
        return replace(both, is_complete=self.is_complete and other.is_complete)

    def last_measured(self) -> Training | None:
        """The last training with held-out rows, unless that was of a model this one came from."""
        has_trained = False
        for step in reversed(self.steps):
            if isinstance(step, Rebuilt) or (isinstance(step, Source) and has_trained):
                break
            if isinstance(step, Training) and step.held_out_accuracy:
                return step
            has_trained |= isinstance(step, Training)
        return None

    def to_notes(self) -> dict[str, Any]:
        """Every step under `history`, and the last of each sort under that sort's name."""
        notes: dict[str, Any] = {"history": []}
        for step in self.steps:
            sort, fields = type(step).__name__.lower(), asdict(step)
            if not fields.get("leaks", True):
                del fields["leaks"]
            notes["history"].append({"step": sort, **fields})
            notes[sort] = fields if len(fields) > 1 else next(iter(fields.values()))
        return notes

    def to_dict(self) -> dict[str, Any]:
        return {
            "history": self.to_notes()["history"],
            "is_complete": self.is_complete,
            "recordings": " ".join(
                digest if span == WHOLE else f"{digest}:{span[0]}:{span[1]}"
                for digest, span in self._pieces()
            ),
        }

    @classmethod
    def from_dict(cls, config: Mapping[str, Any]) -> Provenance:
        steps = tuple(STEPS[each.pop("step")](**each) for each in map(dict, config["history"]))
        words = (word.split(":") for word in config["recordings"].split())
        pieces = [
            (key, (float(ends[0]), float(ends[1])) if ends else WHOLE) for key, *ends in words
        ]
        return cls(steps, is_complete=config["is_complete"]).having_seen(pieces)
