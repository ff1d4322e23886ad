"""Body pose from video: a skeleton stream that has a `source`."""

import statistics
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, ClassVar

import cv2
import numpy as np

from fusionzoo.errors import DataError
from fusionzoo.kinds import skeleton
from fusionzoo.kinds.common import drawing
from fusionzoo.kinds.common.frames import FrameBuffer, FramesKind
from fusionzoo.kinds.common.grid import Grid
from fusionzoo.pose.tracker import JOINTS, Body, Tracker
from fusionzoo.readers.formats import format_of, stored_array
from fusionzoo.readers.source import FrameStack, Samples
from fusionzoo.streams import Skeleton, Stream, Video

SHORT_SIDE = 480
SHOULDERS, ELBOWS, HIPS = [11, 12], [13, 14], [23, 24]
LIMBS = ((15, 13, 11, 12, 14, 16), (31, 27, 25, 23, 24, 26, 28, 32), (23, 11), (24, 12), (7, 0, 8))
# Where in a clip to look for people, and the least share of the clips that must show one.
GLANCES, WITH_PEOPLE = (0.2, 0.5, 0.8), 0.25

type Crop = tuple[float, ...] | None


class _Pictures(FramesKind):
    """Frames in their own shape, and no larger than the tracker needs."""

    def __init__(self) -> None:
        super().__init__(Video(SHORT_SIDE, resize=SHORT_SIDE))
        self.in_shape = True

    def fitted(self, frame: np.ndarray) -> np.ndarray:
        if (scale := SHORT_SIDE / min(frame.shape[:2])) >= 1:
            return np.array(frame)
        return cv2.resize(frame, None, None, scale, scale, cv2.INTER_AREA)

    def colours(self, frames: np.ndarray) -> np.ndarray:
        return frames / 255

    def at(self, source: Any, times: np.ndarray, crop: Crop) -> Iterator[np.ndarray]:
        left, top, right, bottom = crop or (0, 0, 1, 1)
        for [frame] in self.runs(source, times, None):
            height, width = frame.shape[:2]
            rows = slice(int(top * height), int(bottom * height) + 1)
            yield frame[rows, int(left * width) : int(right * width) + 1]


def glance(sources: Iterable[Any], crop: Crop) -> tuple[bool, tuple[float, float]]:
    """Whether recordings show people, and more of them than a face, and their usual size."""
    found, shapes = [], []
    for source, row in sources:
        first, last = 0.0, source.clock.duration if source.clock else 1.0
        if source.clock and row.is_span:
            first, last = row.start or first, row.end or last
        with suppress(DataError):  # reported with the row when it is read
            frames = list(_Pictures().at(source, first + (last - first) * np.array(GLANCES), crop))
            shapes.append(frames[0].shape[:2])
            bodies = filter(None, map(Tracker(), frames))
            found.append(any(b.seen[SHOULDERS].all() and b.seen[ELBOWS].any() for b in bodies))
    return sum(found) > WITH_PEOPLE * len(found), statistics.mode(shapes or [(240, 320)])


class _PoseBuffer(FrameBuffer):
    def checked(self, values: np.ndarray) -> np.ndarray:
        pictures = _Pictures()
        stack = pictures.as_source(Samples(values), self.name)
        return np.array([pictures.prepared(stack.read(index)) for index in range(stack.count)])

    @property
    def reach(self) -> float:
        return self.step / 2

    def forget_before(self, time: float, spare: int = 2) -> None:
        super(FrameBuffer, self).forget_before(time - self.step, spare)


class Handler(skeleton.Handler):
    """One of these follows one recording. Files of joints are read as any skeleton's are."""

    buffer: ClassVar[Any] = _PoseBuffer
    may_be_empty = True

    def __init__(self, stream: Skeleton) -> None:
        super().__init__(stream)
        self._tracker: Tracker | None = None
        self._bodies: dict[float, Body | None] = {}
        self._first: float | None = None

    def moved_to(self, found: Any) -> Stream:
        return self.stream

    def resembles(self, found: Stream) -> bool:
        return isinstance(found, Video) or super().resembles(found)

    def open(self, cell: Any, name: str, rate: float | None = None) -> Any:
        format = format_of(cell)
        is_frames = format == "array" and self._are_frames(stored_array(cell, name).values.shape)
        if is_frames or format in _Pictures.formats:
            return _Pictures().open(cell, name, rate)
        return super().open(cell, name, rate)

    def _are_frames(self, shape: tuple[int, ...]) -> bool:
        return len(shape) > 2 and not (self._fits(shape[1:]) or self._fits(shape[-2:]))

    def holds_several(self, shape: tuple[int, ...], is_list: bool) -> bool:
        if self._are_frames(shape):
            return _Pictures().holds_several(shape, is_list)
        return super().holds_several(shape, is_list)

    def sample(self, source: Any, grids: list[Grid], period: float | None) -> list[np.ndarray]:
        if isinstance(source, Samples):
            return super().sample(source, grids, period)
        # A live stream's source begins ever later, as its old frames are dropped.
        is_timed = isinstance(source, FrameStack) and source.times is not None
        begins = float(source.times[0]) if is_timed else 0.0
        self._first = begins if self._first is None else self._first
        passed, clock = begins - self._first, source.clock
        period = period or (clock.period if clock else 1 / source.count)
        duration = clock.duration if clock else period if is_timed else 1.0
        wanted = [_moments(grid, passed, duration, period) for grid in grids]
        times = np.unique(np.concatenate(wanted))
        times = times[np.isfinite(times)].tolist()
        known = {time: self._bodies[time] for time in times if time in self._bodies}
        fresh = [time for time in times if time not in known]
        self._tracker = self._tracker or Tracker()
        frames = _Pictures().at(source, np.array(fresh) - passed, self.stream.crop)
        known |= zip(fresh, map(self._tracker, frames), strict=True)
        earliest = min(times, default=0.0)
        self._bodies = {time: body for time, body in self._bodies.items() if time >= earliest}
        self._bodies |= known
        return [_travelling([known.get(time) for time in own.tolist()]) for own in wanted]

    def draw(self, axis: Any, values: np.ndarray, span: tuple[float, float]) -> None:
        joints = drawing.some_steps(values)[..., :2] - np.nanmean(values[..., :2], axis=(0, 1))
        joints /= 2 * np.nanmax(np.abs(values[..., :2] - np.nanmean(values[..., :2], (0, 1))))
        # A panel is about as high as one of its figures is wide.
        width = (span[1] - span[0]) / len(joints)
        for middle, (x, y) in zip(drawing.step_times(joints, span), joints.mT, strict=True):
            for limb in map(list, LIMBS):
                axis.plot(middle + width * x[limb], -y[limb], color="C0", linewidth=1.2)
        axis.set(yticks=[], ylim=(-0.55, 0.55))


def _moments(grid: Grid, passed: float, duration: float, period: float) -> np.ndarray:
    """For each step, when in the recording its frame is, or NaN outside the source.

    Steps of one length share their moments, so that windows that overlap track each frame once.
    """
    centres, step = grid.centres(), round(grid.step, 9)
    times = (np.floor((centres + passed) / step + 1e-6) + 0.5) * step
    frames = np.floor(np.clip(times, 0, passed + duration - period / 2) / period + 1e-3)
    is_inside = (centres > -0.499 * step) & (centres < duration + 0.499 * step)
    return np.where(is_inside, np.round((frames + 0.5) * period, 7), np.nan)


def _travelling(bodies: list[Body | None]) -> np.ndarray:
    """The tracker's joints are about the hips. These also move as the hips do in the picture, from
    where they are first seen, since a jump shows in little else.
    """
    steps = np.full((len(bodies), JOINTS, 3), np.nan, np.float32)
    if present := [body for body in bodies if body]:
        joints = np.array([body.joints for body in present])
        places = np.array([body.places for body in present])
        metres = np.sqrt(joints[..., :2].var(1).sum(1)) / (places.std(1) + 1e-9)  # in a pixel
        moves = np.diff(places[:, HIPS].mean(1)) * (metres[1:] + metres[:-1]) / 2
        path = np.append(0, np.cumsum(moves))[:, None]
        joints[..., :2] += np.stack([path.real, path.imag], -1)
        steps[[body is not None for body in bodies]] = joints
    return steps
