"""Sound: a window of fixed length around each step, never stretched."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import signal

from fusionzoo.errors import DataError
from fusionzoo.kinds.common import drawing
from fusionzoo.kinds.common.base import USUAL_STEPS, Description, Options, Picked, level_of
from fusionzoo.kinds.common.buffer import Buffer
from fusionzoo.kinds.common.grid import Grid
from fusionzoo.kinds.common.variation import Variation, present_mean
from fusionzoo.readers.arrays import StoredArray
from fusionzoo.readers.sound import GAP_SECONDS, SoundArray, SoundFile
from fusionzoo.readers.source import Clock, Samples
from fusionzoo.streams import Audio, Stream

# Windows further apart than this are read one by one, so that an hour is never decoded at once.
BRIDGE_SECONDS = 3.0
SPAN_SECONDS = 120.0
FILTER_LOBES = 10
WINDOWS_A_SECOND, MOST_WINDOWS = 50, 256
DRAWN_WINDOWS = 400
RESAMPLING_SECONDS = 0.005
LOUDER, INAUDIBLE = 1.25, 1e-8  # as powers
# The encoder's cost grows with the square of a window, so a longer clip gets several.
ENCODER, ENCODER_SECONDS, SPARE = "whisper_tiny", 6.0, 1.5
USUAL_RATES = (8000, 11025, 16000, 22050, 32000, 44100, 48000, 96000)


class _SoundBuffer(Buffer):
    """Sound is counted in samples from its first, as a file's is. It is its own source."""

    kind: Handler
    rate = _count = 0

    def checked(self, values: np.ndarray) -> np.ndarray:
        _check_sound(values)
        return np.array(values)

    def add(self, values: np.ndarray, times: np.ndarray) -> None:
        if not self.rate and times[-1] <= times[0]:
            raise DataError(
                f"{self.name}: the first push needs two or more samples, to show their rate."
            )
        rate = self.rate or _usual_rate((len(times) - 1) / (times[-1] - times[0]))
        first = float(times[0]) if self.first is None else self.first
        place = round((times[0] - first) * rate)
        if abs(place - self._count) <= GAP_SECONDS * rate:
            place = self._count
        elif place < self._count - len(values) / 2:
            raise self._backwards(times[0])
        self.rate, self.first, self.period = rate, first, 1 / rate
        self._values.append((place, SoundArray(values, rate)))
        self._count = place + len(values)
        self.times = np.array([first + (self._count - 1) / rate])

    @property
    def reach(self) -> float:
        stream = self.kind.stream
        window = 0 if stream.steps else stream.samples / stream.sample_rate
        return max(0.0, window - self.step) / 2 + RESAMPLING_SECONDS

    @property
    def settled(self) -> float:
        return self.end - self.reach

    def forget_before(self, time: float, spare: int = 2) -> None:
        oldest = (time - (self.first or 0) - self.reach - self.step) * self.rate
        self._values = [(at, part) for at, part in self._values if at + len(part.values) > oldest]

    def _source(self) -> tuple[Any, float]:
        return self, self.first or 0.0

    @property
    def clock(self) -> Clock:
        return Clock(0.0, self._count / self.rate)

    def read(self, first: int, last: int) -> np.ndarray:
        sound = np.full(last - first, np.nan, np.float32)
        for place, chunk in self._values:
            low, high = max(first, place), min(last, place + len(chunk.values))
            if low < high:
                sound[low - first : high - first] = chunk.read(low - place, high - place)
        return sound


class Handler(Picked):
    stream: Audio
    formats, buffer = ("video", "sound"), _SoundBuffer
    also_within, has_pretrained = ("video",), True

    @staticmethod
    def describe(kind: str, samples: Samples | None, format: str, options: Options) -> Stream:
        return Audio()

    def paced(self, seen: Description, steps: int | None, rate: float) -> Stream:
        if steps:
            # Windows that meet hear the whole clip. None is longer than a second.
            seconds = seen.seconds or 1.0
            multiple = max(USUAL_STEPS // steps, math.ceil(min(seconds, MOST_WINDOWS) / steps))
            samples = seconds * self.stream.sample_rate / (steps * multiple)
            return Audio(min(max(160 * math.ceil(samples / 160), 480), 16000), multiple=multiple)
        multiple = int(np.clip(round(WINDOWS_A_SECOND / rate), 1, 8))
        samples = 80 * math.ceil(self.stream.sample_rate / (rate * multiple) / 80)
        return Audio(int(np.clip(samples, 400, 16000)), multiple=multiple)

    def pretrained(
        self, seen: Description, steps: int | None, given: Options, sources: Iterable[Any]
    ) -> dict[str, dict[str, Any]]:
        """The encoder hears a clip whole, so a live model, or one with chosen windows, has none."""
        if not steps or given.keys() & {"samples", "multiple", "sample_rate"}:
            return {}
        usual, longest = seen.seconds or 1.0, seen.longest or 1.0
        count = math.ceil(min(usual, MOST_WINDOWS) / ENCODER_SECONDS)
        # Where lengths vary, other clips will be longer than those that were looked at.
        seconds = longest * (SPARE if longest > 1.05 * usual else 1) / count
        samples = 320 * math.ceil(50 * np.clip(seconds, 0.2, ENCODER_SECONDS) - 0.5)
        return {"": {"samples": samples, "multiple": 1, "steps": count, "encoder": ENCODER}}

    def without_encoder(self, steps: int) -> Stream:
        if not self.stream.steps:
            return super().without_encoder(steps)
        seconds = self.stream.steps * self.stream.samples / self.stream.sample_rate
        return Handler(Audio()).paced(Description(self.stream, None, seconds), steps, 0)

    def read(self, cell: Any, format: str) -> SoundFile:
        return SoundFile(cell)

    def runs_time_last(self, stored: StoredArray) -> bool:
        return stored.values.ndim == 2 and len(stored.values) < stored.values.shape[1]

    def as_source(self, samples: Samples, name: str) -> SoundArray:
        _check_sound(samples.values, f", or read it as a signal (--kind {name}=signal)")
        if samples.times is None or samples.doubt:
            raise DataError(f"its sample rate is unknown. Give it in a column named {name}_rate.")
        return SoundArray(samples.values, round(1 / samples.period), float(samples.times[0]))

    def holds_several(self, shape: tuple[int, ...], is_list: bool) -> bool:
        # Two rows are stereo, unless they come as a list.
        is_rows = len(shape) == 2 and (min(shape) > 2 or (is_list and shape[1] > 2))
        return is_rows or len(shape) > 2

    def sample(self, source: Any, grids: list[Grid], period: float | None) -> list[np.ndarray]:
        size, rate = self.stream.samples, self.stream.sample_rate
        results = [self.absent(grid.count).copy() for grid in grids]
        wanted = Grid.half_steps_within(grids, source.clock.duration)
        heard = [self._heard(grid) for grid in grids]
        firsts = [round(time * rate - heard[index] / 2 + 1e-3) for time, index, _ in wanted]
        span_first, span = 0, np.zeros(0, np.float32)
        # A recording clicks where it was cut.
        edge, total = round(RESAMPLING_SECONDS * rate), round(source.clock.duration * rate)
        for position, (_, index, place) in enumerate(wanted):
            first, last = firsts[position], firsts[position] + heard[index]
            if first < span_first or last > span_first + len(span):
                for later in range(position, len(firsts)):
                    is_apart = firsts[later] - last > BRIDGE_SECONDS * rate
                    if is_apart or firsts[later] - first > SPAN_SECONDS * rate:
                        break
                    last = max(last, firsts[later] + heard[wanted[later][1]])
                span_first, span = first, _read(source, rate, first, last)
            within = range(edge - first, total - edge - first)
            window = _loudest(span[first - span_first :][: heard[index]], size, within)
            if not np.isnan(window).all():
                window = np.nan_to_num(window, posinf=0, neginf=0)
                results[index][place] = np.pad(window, (0, size - len(window)))
        return results

    def _heard(self, grid: Grid) -> int:
        """How many samples around a step its window is chosen from."""
        own, size = int(grid.step * self.stream.sample_rate + 1e-6), self.stream.samples
        own = own if self.stream.loudest else min(own, size)
        return max(own, 1 if self.stream.steps else size)

    def varied(self, values: np.ndarray, variation: Variation) -> np.ndarray:
        # Noise from 40 dB below the sound to as loud as it: rooms and microphones differ.
        share = 10 ** -variation.random.uniform(0, 2, (len(values), 1, 1))
        level = (np.sqrt(present_mean(values**2, (1, 2))) * share).astype(np.float32)
        level = level * (values != 0) if self.stream.steps else level  # padding stays so
        noisy = values + level * variation.normal(1.0, values, *values.shape[1:])
        return noisy * np.exp(variation.normal(0.4, values))

    def coarse(self, rate: int) -> Stream:
        return Audio(16000 // rate)

    def motion(self, stored: np.ndarray) -> np.ndarray:
        return level_of(stored[::2])

    def course(self, stored: np.ndarray) -> np.ndarray:
        windows = stored[::2]
        return level_of(_in_parts(windows, USUAL_STEPS) if self.stream.steps else windows)

    def prominence(self, values: np.ndarray) -> float:
        return float(np.nansum(np.square(values), dtype=np.float64))

    def draw(self, axis: Any, values: np.ndarray, span: tuple[float, float]) -> None:
        values = _in_parts(values, DRAWN_WINDOWS) if self.stream.steps else values
        times = drawing.step_times(values, span)
        axis.fill_between(times, values.min(axis=1), values.max(axis=1), step="mid")
        axis.set_yticks([])


def _in_parts(windows: np.ndarray, count: int) -> np.ndarray:
    """Long windows, without their padding, as `count` short ones."""
    sound = np.concatenate([np.trim_zeros(window, "b") for window in windows])
    width = max(1, len(sound) // count)
    return np.resize(sound, (count, width))


def _check_sound(values: np.ndarray, alternative: str = "") -> None:
    if values.ndim > 2 or values.size > 8 * len(values) or values.dtype == np.int64:
        raise DataError(
            f"an array of shape {values.shape} and type {values.dtype} is not sound. Give floats "
            f"or 16-bit samples, as (samples,) or (samples, channels){alternative}."
        )


def _loudest(sound: np.ndarray, size: int, within: range) -> np.ndarray:
    """The middle window, unless one is clearly louder `within` those samples. They overlap by
    half, so that one of them holds a short sound well inside.
    """
    if len(sound) <= size:
        return sound
    count = 2 * math.ceil((len(sound) - size) / size) + 1
    starts = np.linspace(0, len(sound) - size, count).astype(int)
    power = np.nan_to_num(sound, posinf=0, neginf=0) ** 2
    power[: max(0, within.start)] = power[max(0, within.stop) :] = 0
    total = np.cumsum(np.append(0, power + INAUDIBLE * np.isfinite(sound)), dtype=np.float64)
    energies = total[starts + size] - total[starts]
    energies[count // 2] *= LOUDER
    return sound[starts[energies.argmax()] :][:size]


@lru_cache(16)
def _filter(factor: int) -> np.ndarray:
    return signal.firwin(2 * FILTER_LOBES * factor + 1, 1 / factor, window=("kaiser", 5.0))


def _read(source: SoundFile | SoundArray, rate: int, first: int, last: int) -> np.ndarray:
    """Samples `first` to `last` at `rate`, equal to that slice of the whole sound resampled."""
    if source.rate == rate:
        return source.read(first, last)
    common = math.gcd(rate, source.rate)
    up, down = rate // common, source.rate // common
    # Whole cycles of the two rates keep the filter's phase the same for any slice.
    margin = math.ceil(FILTER_LOBES / min(up, down)) + 1
    low, high = first // up - margin, last // up + 1 + margin
    native = source.read(low * down, high * down)
    sound = signal.resample_poly(np.nan_to_num(native), up, down, window=_filter(max(up, down)))
    sound[np.isnan(native)[np.arange(len(sound)) * down // up]] = np.nan
    return np.asarray(sound[first - low * up : last - low * up], np.float32)


def _usual_rate(measured: float) -> int:
    """Timestamps of a short chunk are too coarse to give the rate to the hertz."""
    nearest = min(USUAL_RATES, key=lambda rate: abs(rate - measured))
    return nearest if abs(nearest - measured) < 0.005 * nearest else max(1, round(measured))
