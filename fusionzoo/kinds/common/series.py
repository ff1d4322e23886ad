"""What the kinds share whose steps are numbers that may be blended."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fusionzoo.errors import DataError
from fusionzoo.kinds.common import base, drawing, resample
from fusionzoo.kinds.common.base import Description, Kind
from fusionzoo.kinds.common.buffer import Buffer
from fusionzoo.kinds.common.grid import Grid
from fusionzoo.kinds.common.variation import Variation, View
from fusionzoo.layout import Layout, settle
from fusionzoo.readers.arrays import StoredArray
from fusionzoo.readers.formats import table_samples
from fusionzoo.readers.ntu import read_ntu
from fusionzoo.readers.source import Samples
from fusionzoo.readers.tables.columns import Wanted
from fusionzoo.streams import Series, Stream

MOST_LINES, MOST_MIXED_CHANNELS, MOST_COURSE_CHANNELS = 12, 16, 64


def step_of(samples: Samples | None, kind: str) -> tuple[tuple[int, ...], tuple[str, ...] | None]:
    """The shape of one of a file's samples, and the names of its columns."""
    if samples is None:
        raise DataError(f"a {kind} stream is read from tables and arrays. Choose another kind.")
    return samples.values.shape[1:] or (1,), samples.columns if samples.found.has_header else None


def _comparable(stored: np.ndarray) -> np.ndarray:
    values = stored.reshape(len(stored), -1)
    if values.shape[1] > MOST_MIXED_CHANNELS:
        return values
    # A sensor's channels come in different units.
    return np.asarray(
        values / (np.nan_to_num(values - np.nan_to_num(values).mean(0)).std(0) + 1e-9)
    )


class _SeriesBuffer(Buffer):
    kind: SeriesKind

    def checked(self, values: np.ndarray) -> np.ndarray:
        steps = np.array(self.kind.as_source(Samples(values), self.name).values, np.float32)
        return resample.cleaned(steps, self.kind.zeros_are_missing)

    def _keep(self, values: np.ndarray) -> None:
        self._values = np.concatenate([self._values, values]) if len(self._values) else values

    @property
    def reach(self) -> float:
        is_filtered = self.period is None or self.step / self.period > 1.001
        return resample.LOBES * self.step if is_filtered else 0.0

    @property
    def settled(self) -> float:
        if self.period is None:
            return -math.inf
        last = self.times[-1]
        if np.isnan(self._values[-1]).any():  # the blanks may yet be bridged
            known = ~np.isnan(self._values.reshape(len(self.times), -1))
            latest = np.where(known, self.times[:, None], -np.inf).max(0)
            last = latest[latest >= last - resample.longest_bridge(self.period)].min(initial=last)
        return float(last + self.period / 2 + (-self.reach if self.reach else self.step / 2))

    def forget_before(self, time: float, spare: int = 2) -> None:
        margin = (resample.LOBES + 1) * self.step + resample.longest_bridge(self._period)
        super().forget_before(time - margin, spare)

    def _source(self) -> tuple[Any, float]:
        return Samples(self._values, self.times), float(self.times[0])


class SeriesKind(Kind):
    stream: Series
    formats, buffer = ("table", "ntu"), _SeriesBuffer
    width_option: str | None = None  # the option that a list of columns sets too
    zeros_are_missing = False
    remedy = "Check that it is the right file for this stream."

    def paced(self, seen: Description, steps: int | None, rate: float) -> Stream:
        multiple = 1
        if seen.count and steps:
            wanted = min(max(base.USUAL_STEPS, seen.count // 2), 256)
            wanted = base.SHORT_STEPS if seen.count <= base.SHORT_SAMPLES else wanted
            multiple = 2 ** int(math.log2(max(1, wanted / steps)))
        elif seen.count and seen.seconds and len(self.stream.shape) == 1:
            multiple = int(np.clip(round(seen.count / seen.seconds / rate), 1, 4))
        return replace(self.stream, multiple=multiple)

    def overridden(self, options: Mapping[str, Any]) -> Stream:
        if self.width_option and options.get("columns"):
            width = len(Layout.among(options).columns or ())
            is_same = width == math.prod(self.stream.shape)
            options = options if is_same else {self.width_option: width, **options}
        unnamed = super().overridden({**options, "columns": None})
        is_same = math.prod(unnamed.shape) == math.prod(self.stream.shape)
        return super().overridden(options if is_same else {"columns": None, **options})

    def resembles(self, found: Stream) -> bool:
        return super().resembles(found) and found.shape == self.stream.shape

    def moved_to(self, found: Any) -> Stream:
        own = self.stream
        if math.prod(own.shape) != math.prod(found.shape):
            own = replace(found, multiple=own.multiple)
        # The user's files may name their columns, and order their axes, in their own way.
        return replace(own, **found.settings).ordered_like(own)

    def wanted(self) -> Wanted:
        return Wanted(self.stream, math.prod(self.stream.shape))

    def read(self, cell: Any, format: str) -> Samples:
        if format == "ntu":
            return read_ntu(cell)
        return table_samples(cell, self.wanted())

    def runs_time_last(self, stored: StoredArray) -> bool:
        shape, width = stored.values.shape, math.prod(self.stream.shape)
        if len(shape) == 2:
            return shape[0] == width and (self.stream.time_last or (width == 1 and shape[1] > 1))
        first, last = self._fits(shape[1:]), self._fits(shape[:-1])
        return last and (not first or stored.from_matlab or self.stream.time_last)

    def _fits(self, step: tuple[int, ...]) -> bool:
        """Whether a step has the stream's shape, or the same values flattened or padded by 1s."""
        if math.prod(step) != math.prod(self.stream.shape):
            return False
        given, wanted = ([side for side in each if side > 1] for each in (step, self.stream.shape))
        return given == wanted or len(given) <= 1 or len(wanted) <= 1

    def as_source(self, samples: Samples, name: str) -> Samples:
        values, shape, remedy = samples.values, self.stream.shape, self.remedy
        if self._fits(values.shape[1:]):
            return replace(samples, values=values.reshape(len(values), *shape))
        if values.ndim == 2 and len(values) == math.prod(shape):
            remedy = "Transpose it so that each row is one sample, or " + settle(
                "time_last", "true"
            )
        elif samples.columns and len(samples.columns) > math.prod(shape):
            listed = ", ".join(samples.columns[:12])
            remedy = f"Of {listed}, " + settle("ignore", "those that are no channels")
        raise DataError(
            f"it has {' x '.join(map(str, values.shape[1:] or (1,)))} channels a sample, but "
            f"the stream takes {' x '.join(map(str, shape))}. {remedy}"
        )

    def holds_several(self, shape: tuple[int, ...], is_list: bool) -> bool:
        step = self.stream.shape
        # Steps may be flattened, as in (samples, time, 60) for 20 joints.
        is_flat = len(shape) == 3 and shape[2] == math.prod(step) and shape[:2] != step
        return is_flat or len(shape) == len(step) + 2

    def sample(self, source: Samples, grids: list[Grid], period: float | None) -> list[np.ndarray]:
        return resample.resample(source, grids, self.zeros_are_missing, period)

    def view(self, stored: np.ndarray, view: View) -> np.ndarray:
        return stored

    def warped(self, stored: np.ndarray, variation: Variation) -> np.ndarray:
        places = variation.places(stored.shape[1])
        rows, low = np.arange(len(stored))[:, None], places.astype(int)
        share = (places - low).astype(np.float32).reshape(*places.shape, *[1] * (stored.ndim - 2))
        below = stored[rows, low]
        return below + share * (stored[rows, np.ceil(places).astype(int)] - below)

    def motion(self, stored: np.ndarray) -> np.ndarray:
        return base.change_of(_comparable(stored))

    def course(self, stored: np.ndarray) -> np.ndarray:
        values = _comparable(stored)
        return values[:, :: values.shape[1] // MOST_COURSE_CHANNELS | 1]

    def draw(self, axis: Any, values: np.ndarray, span: tuple[float, float]) -> None:
        if values.ndim > 2:
            drawing.draw_pictures(axis, values, lambda each: drawing.shaded(each.mean(-1)), span)
        elif values.shape[1] <= MOST_LINES:
            axis.plot(drawing.step_times(values, span), values, linewidth=1)
        else:
            drawing.draw_image(axis, values.T, span)
