"""Events from scores, one step or window at a time, so that chunk sizes change nothing."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

SMALLEST = 1e-7
# Windows that share more than this of the shorter one cannot both be events.
MOST_OVERLAP = 0.2
MOST_CANDIDATES, SCORED_STEPS = 256, 1024


@dataclass(frozen=True)
class Found:
    """A span in seconds, its class's number, and every class's probability and chance there."""

    start: float
    end: float
    label: int
    probabilities: np.ndarray
    chances: np.ndarray

    @property
    def score(self) -> float:
        return float(self.chances[self.label])


class Runs:
    """Runs of one class along the likeliest path, on which each change of class costs `penalty`.

    This is Viterbi's algorithm, with each step settled `lag` steps later. The path is drawn as if
    each class were `favour` times as likely.
    """

    def __init__(self, penalty: float, lag: int, favour: Any = 1.0) -> None:
        self.penalty, self.lag, self.favour = penalty, lag, favour
        self._count, self._totals, self._since = 0, np.zeros(1), np.zeros(1, int)
        # For each unsettled step: the best class there, where its run began, and the step itself.
        self._open: deque[tuple[int, int, Found]] = deque()
        self._run: Found | None = None
        self._steps: deque[np.ndarray] = deque(maxlen=SCORED_STEPS)

    def add(self, step: Found, scores: np.ndarray) -> Iterator[Found]:
        """`scores` draw the path, and the step's own label does not count."""
        changed = self._totals < -self.penalty
        self._since = np.where(changed, self._count, self._since + np.zeros(len(scores), int))
        evidence = np.log(scores * self.favour + SMALLEST)
        self._totals = np.maximum(self._totals, -self.penalty) + evidence
        best = int(self._totals.argmax())
        self._totals -= self._totals[best]
        self._open.append((best, int(self._since[best]), step))
        self._count += 1
        if len(self._open) > self.lag:
            yield from self._settle()

    def _settle(self) -> Iterator[Found]:
        oldest = self._count - len(self._open)
        label, since, _ = self._open[-1]
        while since > oldest:
            label, since, _ = self._open[since - 1 - oldest]
        step = self._open.popleft()[2]
        if self._run and self._run.label != label:
            yield from self._close()
        self._run = replace(step, start=(self._run or step).start, label=label)
        self._steps.append(np.stack([step.probabilities, step.chances]))

    def _close(self) -> Iterator[Found]:
        if run := self._run:
            # The better half of its steps, since the edges of any event are in doubt.
            steps = np.array(self._steps)
            core = steps[np.argsort(steps[:, 1, run.label])[len(steps) // 2 :]]
            self._run = None
            self._steps.clear()
            yield Found(run.start, run.end, run.label, *core.mean(0))

    def finish(self) -> Iterator[Found]:
        while self._open:
            yield from self._settle()
        yield from self._close()


class Peaks:
    """The best-scoring windows that do not overlap. Windows come in the order of their ends."""

    def __init__(self, longest: float) -> None:
        self.longest = longest
        self._candidates: list[Found] = []

    def add(self, windows: list[Found], now: float) -> Iterator[Found]:
        self._candidates += windows
        while self._candidates:
            best = max(self._candidates, key=lambda window: window.score)
            may_be_beaten = best.end + (1 - MOST_OVERLAP) * self.longest > now
            if may_be_beaten and len(self._candidates) < MOST_CANDIDATES:
                return
            earlier = [window for window in self._candidates if window.end <= best.end]
            later = [window for window in self._candidates if window.end > best.end]
            self._candidates, chosen = _clear_of(best, later), []
            while earlier:
                chosen.append(max(earlier, key=lambda window: window.score))
                earlier = _clear_of(chosen[-1], earlier)
            yield from sorted(chosen, key=lambda window: window.start)

    def finish(self) -> Iterator[Found]:
        return self.add([], np.inf)


def _clear_of(chosen: Found, windows: list[Found]) -> list[Found]:
    return [
        window
        for window in windows
        if min(window.end, chosen.end) - max(window.start, chosen.start)
        <= MOST_OVERLAP * min(window.end - window.start, chosen.end - chosen.start)
    ]
