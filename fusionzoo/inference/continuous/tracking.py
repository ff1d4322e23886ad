"""Follows a recording from its start to a given time. `detect` and `Live` both run on this.

A tracker asks `read` for spans in seconds, and gets a stored sample of each.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fusionzoo.errors import SpecError, below, log
from fusionzoo.inference.answers import FOREIGN, Answers
from fusionzoo.inference.continuous.events import Found, Peaks, Runs
from fusionzoo.inference.exported import Predictor, answers_of
from fusionzoo.inference.inputs import BATCH_VALUES
from fusionzoo.kinds import has_data
from fusionzoo.pipeline.align import steps_in
from fusionzoo.pipeline.ranges import UnitsCheck, is_active
from fusionzoo.pipeline.views import Batch, Sample, by_sample, nothing, to_batch
from fusionzoo.spec import BACKGROUND
from fusionzoo.streams import MOTION

type Read = Callable[[list[tuple[float, float]]], list[Sample]]

DEFAULT_THRESHOLD = 0.5
FEW_STEPS, MOST_STEPS, MOST_WINDOWS = 4, 1024, 96
# As shares of a usual event: the cost of a change of class in steps, and the wait for more steps.
PENALTY, LAG = 0.06, 0.5
# So that even a shallow dip between two events of one class parts them.
BACKGROUND_FAVOUR = 3.0
# An event is at least this share of a short one in training.
SHORTEST = 0.4
HOPS_A_WINDOW, WINDOW_SCALES = 6, (0.75, 1.0, 1.3)
UNITS_SECONDS = 2.0
# A stream is named once it has looked foreign in this share of so many steps or windows.
FOREIGN_SHARE, FEWEST_FOR_FOREIGN = 0.5, 30


class Update(NamedTuple):
    """What is new: `scores` (steps, classes), their `times`, and the `events` that have ended."""

    times: np.ndarray
    scores: np.ndarray
    events: list[Any]


class Tracker:
    """`needed` is the earliest time that will still be read. `delay` is how long after a moment
    its scores come, and `patience` how much later still an event that ended then is reported.
    """

    delay: float
    patience: float
    step: float  # the seconds in one of the spec's steps

    def __init__(self, model: Predictor, threshold: float | None, check_units: bool) -> None:
        self.model, self.spec, known = model, model.spec, model.calibration
        usual = DEFAULT_THRESHOLD if known.threshold is None else known.threshold
        self.threshold = below("threshold", usual if threshold is None else threshold, 1)
        self.lengths, self.origin, self.needed = known.lengths, 0.0, 0.0
        self._units = UnitsCheck(self.spec, known.ranges if check_units else {})
        self._unchecked: dict[str, list[np.ndarray]] = {name: [] for name in self._units.sizes}
        self._answered, self._foreign = 0, np.zeros(len(self.spec.streams))
        self.named: set[str] = set()  # the foreign streams that were warned of

    def start_at(self, time: float) -> None:
        self.origin = self.needed = time

    def advance(self, read: Read, until: float, final: bool) -> Iterator[Update]:
        raise NotImplementedError

    def _check_units(self, inputs: Batch, least_steps: float) -> None:
        """Once for each stream, on its first `least_steps` present steps or more."""
        for name in list(self._units.sizes):
            seen = self._unchecked[name]
            seen += filter(has_data, inputs[name])
            if seen and sum(map(len, seen)) >= least_steps * self.spec.streams[name].multiple:
                self._units.add({name: [np.concatenate(seen)]}).judge()

    def _name_foreign(self, answers: Answers | None) -> None:
        """None ends the recording."""
        if answers:
            self._answered += len(answers.score)
            self._foreign += answers.unfamiliar.sum(0)
        if answers is None or self._answered >= FEWEST_FOR_FOREIGN:
            for name, count in zip(self.spec.streams, self._foreign, strict=True):
                if count > FOREIGN_SHARE * self._answered and name not in self.named:
                    log.warning("%s.", FOREIGN.format(name))
                    self.named.add(name)

    def without_scores(self, found: list[Found]) -> Update:
        return Update(np.zeros(0), np.zeros((0, len(self.spec.classes)), np.float32), found)

    def _worthy(self, found: Iterable[Found], shortest: float = 0.0) -> list[Found]:
        events = (each for each in found if self.spec.classes[each.label] != BACKGROUND)
        return [e for e in events if e.score >= self.threshold and e.end - e.start >= shortest]


def tracker_for(
    model: Predictor, window: float | None, threshold: float | None, check_units: bool, live: bool
) -> Tracker:
    """`live`, a rate model of whole clips scores all that it has seen, unless given a window."""
    if model.spec.task == "continuous" and window is not None:
        raise SpecError("a continuous model scores every step, and takes no window.")
    if model.spec.task == "continuous" or (live and model.spec.rate and window is None):
        return StepTracker(model, threshold, check_units, live)
    return WindowTracker(model, window, threshold, check_units)


class StepTracker(Tracker):
    """A rate model, with its state."""

    def __init__(
        self, model: Predictor, threshold: float | None, check_units: bool, live: bool
    ) -> None:
        super().__init__(model, threshold, check_units)
        self.rate, self.per_step = self.spec.rate or 1.0, self.spec.task == "continuous"
        usual = (self.lengths.usual if self.lengths else 1.0) * self.rate
        favour = np.append(np.ones(len(self.spec.classes) - 1), BACKGROUND_FAVOUR)
        lag = math.ceil(min(LAG * usual, self.rate))
        self._runs = Runs(PENALTY * np.clip(usual, 10, 50), lag, favour)
        self._state = np.zeros((1, model.state_size), np.float32)
        self._chunk = max(1, min(MOST_STEPS, BATCH_VALUES // 4 // self.spec.values_in(1)))
        self._read, self._fed, self._singly = 0, 0, FEW_STEPS * live
        self._last: Answers | None = None
        self.step = 1 / self.rate
        self.delay, self.patience = (model.look_ahead + 1) * self.step, (lag + 1) * self.step
        for count in (1, FEW_STEPS + 1) if live else ():  # so that no push waits for a trace
            model.step(nothing(self.spec, 1, count), self._state, count == 1)

    def advance(self, read: Read, until: float, final: bool) -> Iterator[Update]:
        seconds = until - self.origin
        total = steps_in(self.spec, seconds) if final else math.floor(seconds * self.rate + 1e-6)
        while self._read < total:
            last = min(total, self._read + self._chunk)
            span = self.needed, min(until, self.origin + last / self.rate)
            inputs = to_batch(read([span]), self.spec)
            self._check_units(inputs, 0 if final else UNITS_SECONDS * self.rate)
            count, self._read, self.needed = last - self._read, last, self.origin + last / self.rate
            yield self._feed(inputs, count)
        if final:
            yield self._finish(until)

    def _finish(self, until: float) -> Update:
        times, scores, found = self.without_scores([])
        if count := self.model.look_ahead:
            times, scores, found = self._feed(nothing(self.spec, 1, count), count)
        if (last := self._last) is not None:
            whole = Found(
                self.origin, until, int(last.trusted.argmax()), last.probabilities, last.chances
            )
            labels = range(len(last.trusted)) if self.spec.task == "multi" else [whole.label]
            found += self._worthy(replace(whole, label=label) for label in labels)
        self._name_foreign(None)
        return Update(times, scores, found + self._long_enough(self._runs.finish()))

    def _feed(self, inputs: Batch, count: int) -> Update:
        if self.per_step and count > self._singly:
            answers = self._stepped(inputs, single=False).at(0)
        else:
            steps = {
                key: each.reshape(count, 1, -1, *each.shape[2:]) for key, each in inputs.items()
            }
            answers = Answers.joined([self._stepped(one, single=True) for one in by_sample(steps)])
            answers = answers.at(np.s_[:, 0]) if self.per_step else answers
            self._last = None if self.per_step else answers.at(-1)
        places = np.arange(self._fed, self._fed + count) - self.model.look_ahead
        self._fed += count
        times, answers = self.origin + places[places >= 0] / self.rate, answers.at(places >= 0)
        self._name_foreign(answers)
        own = zip(
            times.tolist(), answers.probabilities, answers.chances, answers.trusted, strict=True
        )
        found = [
            event
            for time, plain, chances, trusted in (own if self.per_step else ())
            for event in self._runs.add(Found(time, time + self.step, 0, plain, chances), trusted)
        ]
        return Update(times, answers.probabilities, self._long_enough(found))

    def _stepped(self, inputs: Batch, single: bool) -> Answers:
        outputs, self._state = self.model.step(inputs, self._state, single)
        return Answers.of(outputs, len(self.spec.streams))

    def _long_enough(self, found: Iterable[Found]) -> list[Found]:
        return self._worthy(found, SHORTEST * self.lengths.short if self.lengths else 0)


class WindowTracker(Tracker):
    """A clip model, slid along. Gestures are its best windows, and activities its runs of them."""

    def __init__(
        self, model: Predictor, window: float | None, threshold: float | None, check_units: bool
    ) -> None:
        super().__init__(model, threshold, check_units)
        window = self.lengths.usual if window is None and self.lengths else window
        if window is None:
            raise SpecError(
                "this model does not know how long its clips were. Give their usual length in "
                "seconds as window= (--window)."
            )
        if below("window", window, 10**6) < 0.01:
            raise SpecError(f"window must be 0.01 seconds or more, not {window!r}.")
        self.hop, multi = window / HOPS_A_WINDOW, self.spec.task == "multi"
        self._in_runs = multi or bool(self.lengths and self.lengths.tiled)
        is_slow = any(each.encoder not in (None, MOTION) for each in self.spec.streams.values())
        scales = (1.0,) if self._in_runs or self.spec.rate or is_slow else WINDOW_SCALES
        self._lengths = [scale * window for scale in scales]
        self._runs = [Runs(1.0, HOPS_A_WINDOW) for _ in (self.spec.classes if multi else "1")]
        self._peaks, self._done, self._reached = Peaks(self._lengths[-1]), 0, -math.inf
        values = self.spec.values_in(steps_in(self.spec, window))
        self._chunk = max(1, min(MOST_WINDOWS, BATCH_VALUES // values) // len(scales))
        steps, rate = self.spec.steps, self.spec.rate or 1
        self.step = self._lengths[-1] / steps if steps else 1 / rate
        self.delay, self.patience = window / 2 + self.hop, 2 * self._lengths[-1]

    def advance(self, read: Read, until: float, final: bool) -> Iterator[Update]:
        first_end = self.origin + self._lengths[0]
        hops = (until - first_end) / self.hop
        total = max(1, math.ceil(hops - 1e-3) + 1) if final else math.floor(hops + 1e-6) + 1
        while self._done < total:
            places = range(self._done, min(total, self._done + self._chunk))
            ends = [min(until, first_end + place * self.hop) for place in places]
            spans = [(max(self.origin, end - each), end) for end in ends for each in self._lengths]
            inputs = to_batch(read(spans), self.spec)
            self._check_units(inputs, 0)
            self._name_foreign(answers := answers_of(self.model, inputs))
            self._done, self.needed = places.stop, spans[-1][0]
            known = {} if self._in_runs else self.model.calibration.ranges
            active = np.array([[is_active(sample, known)] for sample in by_sample(inputs)])
            trusted, chances = answers.trusted * active, answers.chances * active
            windows = [
                Found(*span, int(own.argmax()), *rest)
                for span, own, *rest in zip(
                    spans, trusted, answers.probabilities, chances, strict=True
                )
            ]
            count, found = len(self._lengths), list[Found]()
            for at in range(0, len(spans), count):
                is_last = final and spans[at][1] >= until
                found += self._add(windows[at : at + count], trusted[at], is_last)
            usual = slice(count // 2, None, count)
            yield Update(np.mean(spans[usual], 1), answers.probabilities[usual], found)
        if final:
            self._name_foreign(None)
            rest = [e for at, runs in enumerate(self._runs) for e in self._of(at, runs.finish())]
            yield self.without_scores(self._worthy([*rest, *self._peaks.finish()]))

    def _add(self, windows: list[Found], trusted: np.ndarray, is_last: bool) -> list[Found]:
        if not self._in_runs:
            confident = [window for window in windows if window.score >= max(self.threshold, 1e-6)]
            return self._worthy(self._peaks.add(confident, windows[0].end))
        [window], found = windows, []
        # Each window speaks for the hop around its middle, and the outer ones for the ends too.
        start = max(self._reached, self.origin)
        self._reached = window.end if is_last else (window.start + window.end + self.hop) / 2
        for index, runs in enumerate(self._runs):
            scores = [window.probabilities, window.chances, trusted]
            if self.spec.task == "multi":
                scores = [np.array([1 - each[index], each[index]]) for each in scores]
            step = Found(start, self._reached, 0, scores[0], scores[1])
            found += self._of(index, runs.add(step, scores[2]))
        return self._worthy(found)

    def _of(self, index: int, events: Iterable[Found]) -> list[Found]:
        """With several labels, each class has a path of its own, through "no" and "yes"."""
        if self.spec.task != "multi":
            return list(events)
        own = np.where(np.arange(len(self.spec.classes)) == index, 1, np.nan)
        return [
            Found(
                event.start, event.end, index, own * event.probabilities[1], own * event.chances[1]
            )
            for event in events
            if event.label
        ]
