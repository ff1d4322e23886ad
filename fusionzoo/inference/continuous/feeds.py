"""The streams of a live recording on their one clock, guarded against times that are wrong."""

import math
from collections.abc import Mapping

import numpy as np

from fusionzoo.calibration import Range
from fusionzoo.errors import DataError, log
from fusionzoo.kinds import Buffer, kind_of
from fusionzoo.kinds.common.resample import longest_bridge
from fusionzoo.pipeline.align import grid_over
from fusionzoo.pipeline.views import Sample, by_sample
from fusionzoo.spec import Spec

# A leap waits for the next push, which shows whether it was a gap or a stray time. A longer one
# is another clock, and following it would mean scoring all the time between.
LEAP, LONGEST_LEAP = 2.0, 3600.0
# How far a period may be from that in training or, where that is unknown, from the model's step.
NEAR_PERIOD, NEAR_STEP = (1 / 100, 100), (1 / 900, 40)


class Feeds:
    """`step` is the length of the spec's steps. With `ranges`, rates are checked against them."""

    def __init__(
        self, spec: Spec, step: float, patience: float, ranges: Mapping[str, Range] | None
    ) -> None:
        self.spec, self.step, self.patience, self.ranges = spec, step, patience, ranges
        self.buffers = {name: self._buffer(name) for name in spec.streams}
        self._waiting: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        # The start of the latest chunk, so that a long one never makes other streams look silent.
        self._now = -math.inf
        self._heard: dict[str, float] = {}

    def _buffer(self, name: str) -> Buffer:
        kind, steps = kind_of(self.spec.streams[name]), self.spec.steps or 1
        return kind.buffer(name, kind, self.step * steps / kind.stream.length(steps))

    @property
    def first(self) -> float:
        return min(each.first for each in self.buffers.values() if each.first is not None)

    @property
    def end(self) -> float:
        return max(each.end for each in self.buffers.values())

    def settled(self, name: str) -> float:
        buffer = self.buffers[name]
        if self._heard and self._now - self._heard[name] > self.patience:
            return max(buffer.settled, self._now - self.patience - buffer.reach)
        return buffer.settled

    def push(self, name: str, values: np.ndarray, times: np.ndarray) -> None:
        values = self.buffers[name].checked(values)
        if name in self._waiting and times[0] < self._waiting[name][1][0] - LEAP:
            stray = self._waiting.pop(name)[1][0]
            log.warning("%s: the samples at the stray time %g were left out.", name, stray)
        elif name in self._waiting:
            self._take(name, *self._waiting.pop(name))
        count = self._before_leap(name, times)
        if count:
            self._take(name, values[:count], times[:count])
        for other, (_, when) in list(self._waiting.items()):
            if when[0] <= self.end + LEAP:
                self._take(other, *self._waiting.pop(other))
        if count < len(times):
            self._waiting[name] = values[count:], times[count:]

    def finish(self) -> None:
        for name, (values, times) in self._waiting.items():
            if times[-1] > times[0] or not self._heard:  # one time alone proves no gap
                self._take(name, values, times)
        for buffer in self.buffers.values():
            buffer.finish()

    def _before_leap(self, name: str, times: np.ndarray) -> int:
        """How many of these samples need not wait."""
        buffer, gaps = self.buffers[name], np.diff(times)
        apart = min(abs(times[0] - self._now), abs(times[0] - buffer.end)) if self._heard else 0
        if max(apart, np.abs(gaps).max(initial=0)) > LONGEST_LEAP:
            outlier = times[np.abs(times - np.median(times)).argmax()]
            far = times[0] if apart > LONGEST_LEAP else outlier
            raise DataError(
                f"{name}: its time {far:g} is far from the others. Give seconds on one clock, and "
                "call flush() between recordings."
            )
        if (gaps < 0).any():  # the buffer says so
            return len(times)
        leap = max(LEAP, longest_bridge(buffer.period or 0))
        last = int(times.searchsorted(times[-1]))
        if times[0] > self.end + leap and (self._heard or not last):
            return 0
        return last if last and times[-1] > max(self.end, times[last - 1]) + leap else len(times)

    def _take(self, name: str, values: np.ndarray, times: np.ndarray) -> None:
        buffer, had_period = self.buffers[name], self.buffers[name].period
        buffer.add(values, times)
        if buffer.period and not had_period and self.ranges is not None:
            self._check_rate(name, buffer.period, self.ranges.get(name))
        self._now = max(self._now, float(times[0]))
        self._heard = self._heard or dict.fromkeys(self.buffers, self._now)
        self._heard[name] = self._now

    def _check_rate(self, name: str, period: float, known: Range | None) -> None:
        buffer = self.buffers[name]
        stated = 1 / getattr(buffer.kind.stream, "sample_rate", math.inf)
        trained = (known and known.period) or stated
        usual, (least, most) = (trained, NEAR_PERIOD) if trained else (buffer.step, NEAR_STEP)
        if least < period / usual < most:
            return
        self.buffers[name] = self._buffer(name)
        if self.end == -math.inf:
            self._now, self._heard = -math.inf, {}
        raise DataError(
            f"{name}: its times give {1 / period:.3g} samples a second, and the model expects "
            f"about {1 / usual:.3g}. Give times in seconds, and rate= in samples a second. If they "
            "are right, pass check_units=False."
        )

    def read(self, spans: list[tuple[float, float]]) -> list[Sample]:
        grids = {key: [grid_over(self.spec, key, *span) for span in spans] for key in self.buffers}
        return by_sample({name: each.sample(grids[name]) for name, each in self.buffers.items()})
