"""`fz.Live`: scores and events while the samples arrive."""

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fusionzoo.errors import DataError, SpecError, failing_as, log, refuse_unknown
from fusionzoo.files import PathLike
from fusionzoo.inference.continuous.feeds import Feeds
from fusionzoo.inference.continuous.tracking import Update, tracker_for
from fusionzoo.inference.exported import Predictor, open_model
from fusionzoo.layout import Layout
from fusionzoo.layout.matching import channel_places
from fusionzoo.layout.names import keys_of
from fusionzoo.spec import select_names, stream_name


class Event(NamedTuple):
    start: float
    end: float
    label: str
    score: float


class Live:
    """Runs a model on streams as they arrive, each at its own rate and in chunks of any size.

        live = fz.Live(model)
        for values, times in sensor:
            for event in live.push("wrist", values, times).events:
                print(event.label, event.start, event.end)
        live.flush()

    Args:
        model: A model, or the name or path of a preset or a SavedModel.
        streams: The streams that will be pushed. By default, all of the model's. Pose, like any
            derived stream, comes from the frames that are pushed under its source's name.
        patience: The seconds for which a silent stream is awaited. After that it counts as
            missing until it returns, and the answers come this much later.
        threshold, window: As for `fz.detect`.
        check_units: Refuse values of quite another size, or times of quite another rate, than in
            training.
    """

    def __init__(
        self,
        model: Predictor | PathLike,
        *,
        streams: str | Iterable[str] | None = None,
        patience: float = 1.0,
        threshold: float | None = None,
        window: float | None = None,
        check_units: bool = True,
    ) -> None:
        self.model = open_model(model)
        self.spec, self.patience = self.model.spec, patience
        if not patience >= 0:
            raise SpecError(f"patience must be 0 seconds or more, not {patience!r}.")
        columns = list(self.spec.columns)
        self.streams = columns if streams is None else select_names(streams, columns)
        self._fed = [name for name in self.spec.streams if self.spec.column(name) in self.streams]
        self._window, self._threshold, self._check_units = window, threshold, check_units
        self._start_over()

    def _start_over(self) -> None:
        options = self._window, self._threshold, self._check_units
        self._tracker = tracker_for(self.model, *options, live=True)
        ranges = self.model.calibration.ranges if self._check_units else None
        self._feeds = Feeds(self.spec, self._tracker.step, self.patience, ranges)
        self._began = self._warned = False

    @property
    def delay(self) -> float:
        """The seconds from a moment to its scores, while every stream arrives on time."""
        return self._tracker.delay + max(self._feeds.buffers[name].reach for name in self._fed)

    @property
    def event_delay(self) -> float:
        """The seconds from an event's end to its report."""
        return self.delay + self._tracker.patience

    def push(self, stream: str, values: Any, times: Any, *, rate: float | None = None) -> Update:
        """Add one sample or several, with their times in seconds on a clock that all streams share.

        With `rate`, in samples a second, `times` is the time of the first sample alone.
        """
        name = stream if stream in self.streams else stream_name(stream)
        refuse_unknown("stream", self.streams, name, error=DataError)
        values, times = self._as_samples(name, values, times, rate)
        if len(times):
            for own in (own for own in self._fed if self.spec.column(own) == name):
                self._feeds.push(own, values, times)
            if self._began and times[0] < self._tracker.needed and not self._warned:
                log.warning("%s came too late to be used. Raise patience= to wait longer.", name)
                self._warned = True
        return self._advance(min(map(self._feeds.settled, self._fed)), final=False)

    def flush(self) -> Update:
        """End the recording, and return what was held back. The next push starts a new one."""
        try:
            self._feeds.finish()
            return self._advance(self._feeds.end, final=True)
        finally:
            self._start_over()

    def _as_samples(
        self, name: str, values: Any, times: Any, rate: float | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(values, pd.DataFrame) and isinstance(
            layout := self.spec.streams.get(name), Layout
        ):
            try:
                values = values.iloc[:, channel_places(layout, keys_of(values.columns))]
            except DataError as error:
                raise DataError(f"{name}: {error}") from None
        with failing_as(DataError, f"{name} cannot be read", "Give arrays of numbers."):
            values, times = np.asarray(values), np.asarray(times)
            if times.dtype.kind in "Mm":
                times = times.astype(f"{times.dtype.kind}8[us]").astype(np.int64) / 1e6
            times = times.astype(np.float64)
        if times.ndim == 0 and rate is not None and values.ndim and rate > 0:
            times = times + np.arange(len(values)) / rate
        elif times.ndim == 0:
            values, times = values[None], times[None]
        is_timed = values.shape[:1] == times.shape and np.isfinite(times).all()
        if values.dtype.kind not in "biuf" or not is_timed:
            raise DataError(
                f"{name}: give numbers, with one finite time for each sample. There are "
                f"values of shape {values.shape} and times of shape {times.shape}."
            )
        return values, times

    def _advance(self, until: float, final: bool) -> Update:
        tracker, parts = self._tracker, []
        if math.isfinite(until):
            if not self._began:
                tracker.start_at(self._feeds.first)
                self._began = True
            parts = list(tracker.advance(self._feeds.read, until, final))
        if not parts:
            return tracker.without_scores([])
        for buffer in self._feeds.buffers.values():
            buffer.forget_before(tracker.needed)
        times, scores, found = zip(*parts, strict=True)
        events = [
            Event(event.start, min(event.end, until), self.spec.classes[event.label], event.score)
            for event in itertools.chain(*found)
        ]
        return Update(np.concatenate(times), np.concatenate(scores), events)
