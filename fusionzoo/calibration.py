"""What a model measured of its training data, and answers by."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import numpy as np

# How far outside the training samples a size may lie. Gravity gives a steady one.
STEADY_FACTOR, FACTOR = 3.0, 6.0
# A clip is odd this many times outside the training clips' lengths. An activity is cut sooner.
ODD_FACTOR, SLIDING_FACTOR = 3.0, 1.25

# A row's seconds, if it has a clock, and each stream's number of samples.
type Length = Mapping[str, float]


@dataclass(frozen=True)
class Range:
    """One stream in training. The lists have an entry for each group of channels with one unit.

    `smallest` and `largest` are root mean squares. Without `largest`, units are not checked.
    """

    least_motion: float
    period: float = 0.0  # between samples, or 0 if there was no clock
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    smallest: Sequence[float] = ()
    largest: Sequence[float] = ()
    steady: Sequence[bool] = ()

    @classmethod
    def covering(cls, ranges: Sequence[Range]) -> Range:
        total, known = dict[str, Any](), [each.to_dict() for each in ranges]
        for key in known[0]:
            values = np.array([each[key] for each in known if key in each], float)
            if key == "steady":
                total[key] = (values.mean(0) >= 0.5).tolist()
            else:
                most = (np.fmax if key in ("high", "largest") else np.fmin).reduce(values)
                # Through text, so that the JSON has no more digits than a float32.
                total[key] = np.nan_to_num(most).astype("f4").astype(str).astype(float).tolist()
        return cls(**total)

    def agrees_with(self, other: Range, steady_alone: bool = False) -> bool:
        """Whether both could be in the same units, by all groups or by those that are steady."""
        if not self.largest or len(self.largest) != len(other.largest):
            return not (self.largest and other.largest)
        own = np.maximum([self.smallest, self.largest], 1e-30)
        ratios = np.array([other.smallest, other.largest]) / own
        differs = (ratios > STEADY_FACTOR).all(0) | (ratios < 1 / STEADY_FACTOR).all(0)
        return not (differs & np.array(self.steady, bool) if steady_alone else differs).any()

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value or key == "least_motion"}


@dataclass(frozen=True)
class Lengths:
    """Of the training events, in seconds. `tiled` ones were windows of longer activities."""

    short: float
    usual: float
    long: float
    tiled: bool


@dataclass(frozen=True)
class Clips:
    """The training clips show `ongoing` activities, or else single gestures. `spans` has the
    shortest, the usual and the longest of each part of a `Length`.
    """

    SECONDS: ClassVar[str] = "Seconds"  # no stream's name has a capital

    ongoing: bool
    spans: Mapping[str, Sequence[float]]

    def for_streams(self, origins: Mapping[str, str]) -> Clips:
        """`origins` has the old name for each new one."""
        names = {**origins, self.SECONDS: self.SECONDS}
        return Clips(self.ongoing, {k: self.spans[v] for k, v in names.items() if v in self.spans})

    def ratios(self, length: Length) -> tuple[float, float, float]:
        """Of a length to the three: in seconds, or else for the stream that is most as usual."""
        shared = self.spans.keys() & length.keys()
        names = {self.SECONDS} & shared or sorted(shared)
        found = [length[name] / np.maximum(self.spans[name], 1e-9) for name in names]
        return tuple(min(found, key=lambda own: abs(np.log(own[1])), default=np.ones(3)).tolist())

    def is_odd(self, length: Length) -> bool:
        to_shortest, _, to_longest = self.ratios(length)
        return to_shortest < 1 / ODD_FACTOR or (to_longest > ODD_FACTOR and not self.ongoing)

    def window(self, length: Length) -> float:
        """The share of a row that is a usual clip, or 1 if the row may be taken whole."""
        _, to_usual, to_longest = self.ratios(length)
        is_long = to_longest > (SLIDING_FACTOR if self.ongoing else ODD_FACTOR)
        return 1 / to_usual if is_long else 1.0


@dataclass(frozen=True)
class Calibration:
    ranges: Mapping[str, Range] = field(default_factory=dict)
    lengths: Lengths | None = None
    threshold: float | None = None  # the least score of an event
    clips: Clips | None = None
    ignored: Sequence[str] = ()  # streams whose presence gave the training labels away

    def to_dict(self) -> dict[str, Any]:
        events = asdict(self.lengths) if self.lengths else {}
        if self.threshold is not None:
            events["threshold"] = self.threshold
        ranges = {name: each.to_dict() for name, each in self.ranges.items()}
        own = {"ranges": ranges, "events": events, "clips": self.clips and asdict(self.clips)}
        return {key: value for key, value in (own | {"ignored": self.ignored}).items() if value}

    @classmethod
    def from_dict(cls, notes: Mapping[str, Any]) -> Calibration:
        events = dict(notes.get("events", {}))
        threshold = events.pop("threshold", None)
        ranges = {name: Range(**each) for name, each in notes.get("ranges", {}).items()}
        lengths, clips = Lengths(**events) if events else None, notes.get("clips")
        return cls(ranges, lengths, threshold, clips and Clips(**clips), notes.get("ignored", ()))
