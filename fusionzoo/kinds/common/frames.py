"""What video, depth and optical flow share: pictures over time."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import cv2
import numpy as np

from fusionzoo.errors import DataError
from fusionzoo.kinds.common import drawing
from fusionzoo.kinds.common.base import Options, Picked, change_of, missing_value
from fusionzoo.kinds.common.buffer import Buffer
from fusionzoo.kinds.common.geometry import fit_frame, working_size
from fusionzoo.kinds.common.grid import Grid
from fusionzoo.readers import images, pixels, video
from fusionzoo.readers.arrays import StoredArray
from fusionzoo.readers.source import FrameStack, Samples, check_resolution
from fusionzoo.streams import Frames, Stream

# Small enough to train on a laptop. The whole view is kept, but for a margin to crop at random.
FRAME_SIZE = (64, 64)

type Runs = Iterator[list[np.ndarray]]


class FrameBuffer(Buffer):
    kind: FramesKind

    def checked(self, values: np.ndarray) -> np.ndarray:
        stack = self.kind.as_source(Samples(values), self.name)
        return np.array([stack.read(index) for index in range(stack.count)])

    @property
    def reach(self) -> float:
        return max(0.0, self.kind.lead(self.period))

    @property
    def settled(self) -> float:
        if self.period is None:
            return -math.inf
        return float(self.times[-1] + self.step / 2 - self.reach - 1e-5)

    def forget_before(self, time: float, spare: int = 2) -> None:
        super().forget_before(time, spare + self.kind.frames_before(self._period))

    def _source(self) -> tuple[Any, float]:
        stack = FrameStack(len(self.times), self._values.__getitem__, self.times)
        return stack, float(self.times[0])


class FramesKind(Picked):
    stream: Frames
    formats, buffer = ("video", "images"), FrameBuffer
    most_steps = 16
    array_planes: tuple[int, ...] = (3, 4)  # what an array's last axis may hold, beside grey
    stored_dtype: ClassVar[Any] = np.uint8

    def __init__(self, stream: Frames) -> None:
        self.stream, self.stored_step = stream, (*stream.resized, stream.planes)
        self.channels = stream.planes  # that are decoded
        self.has_crops = stream.resized != stream.size or not stream.encoder
        self.in_shape = bool(stream.encoder)  # whether `fitted` needs a frame's own shape

    @staticmethod
    def describe(kind: str, samples: Samples | None, format: str, options: Options) -> Stream:
        return Stream.from_dict({"kind": kind, "size": FRAME_SIZE})

    def overridden(self, options: Mapping[str, Any]) -> Stream:
        return super().overridden({"resize": None, **options} if "size" in options else options)

    def without_encoder(self, steps: int) -> Stream:
        return self.overridden({"size": FRAME_SIZE, "steps": None, "encoder": None})

    def read(self, cell: Any, format: str) -> Any:
        return video.VideoFile(cell) if format == "video" else images.read_frames(cell)

    def runs_time_last(self, stored: StoredArray) -> bool:
        """MATLAB has height x width x time, or height x width x colour x time."""
        shape = stored.values.shape
        return stored.from_matlab and (len(shape) == 3 or shape[2:3] in ((1,), (2,), (3,)))

    def as_source(self, samples: Samples, name: str) -> FrameStack:
        frames = samples.values
        if frames.ndim == 4 and frames.shape[-1] == 1:
            frames = frames[..., 0]
        if frames.ndim != 3 and not (frames.ndim == 4 and frames.shape[-1] in self.array_planes):
            raise DataError(
                f"an array of shape {frames.shape} is not {self.stream.kind}. Give (time, height, "
                f"width){' or (time, height, width, channels)' if self.array_planes else ''}."
            )
        check_resolution(frames.shape[2], frames.shape[1])
        scale = self.scale_of(frames)

        def read(index: int) -> np.ndarray:
            return np.asarray(frames[index]) if scale == 1 else frames[index] * np.float32(scale)

        return FrameStack(len(frames), read, samples.times, samples.doubt)

    def scale_of(self, frames: np.ndarray) -> int:
        """255 for pixels from 0 to 1."""
        if frames.dtype.kind not in "fb" or frames.shape[3:] == (2,):
            return 1
        some = frames[:: max(1, len(frames) // 8)]
        return 255 if np.max(some, where=np.isfinite(some), initial=0) <= 1 else 1

    def holds_several(self, shape: tuple[int, ...], is_list: bool) -> bool:
        return len(shape) > 4 or (len(shape) == 4 and shape[-1] > 4)

    def sample(self, source: Any, grids: list[Grid], period: float | None) -> list[np.ndarray]:
        """From a single pass over the source."""
        results = [self.absent(grid.count).copy() for grid in grids]
        wanted = Grid.half_steps_within(grids, source.clock.duration if source.clock else 1.0)
        if period is None and source.clock and not source.clock.doubt:
            period = source.clock.period
        times = np.array([time for time, _, _ in wanted]) + self.lead(period)
        runs = self.runs(source, times, period)
        pictures = self.pictures(runs, period)
        for (_, index, place), picture in zip(wanted, pictures, strict=True):
            results[index][place] = picture.reshape(*self.stream.resized, -1)
        return results

    def frames_before(self, period: float | None) -> int:
        """How many earlier frames a step needs, if they are `period` seconds apart."""
        return 0

    def lead(self, period: float | None) -> float:
        """How many seconds after a step its frame is taken."""
        return 0.0

    def pictures(self, runs: Runs, period: float | None) -> Iterator[np.ndarray]:
        # All zeros means a missing step, so a truly black frame is lifted by one count.
        return (frame if frame[0].any() or frame.any() else frame + 1 for *_, frame in runs)

    def runs(self, source: Any, times: np.ndarray, period: float | None) -> Runs:
        """For each time, the prepared frame shown then, after those before it that it needs."""
        before = self.frames_before(period)
        if isinstance(source, video.VideoFile):
            yield from source.frames_at(times + source.clock.first, self.converter(), before)
            return
        if source.clock is None:
            shown = np.floor(times * source.count + 1e-6).astype(int)
        else:
            shown = np.searchsorted(source.times - source.times[0], times + 1e-6, side="right") - 1
        held: dict[int, np.ndarray] = {}
        for last in np.minimum(np.maximum(shown, before), source.count - 1):
            run = range(max(0, last - before), last + 1)
            held = {at: held[at] if at in held else self.prepared(source.read(at)) for at in run}
            yield list(held.values())

    def converter(self) -> pixels.Convert:
        """What prepares a decoder's frame."""
        decode = pixels.picture_converter(self.channels, working_size(self.stream), self.in_shape)
        return lambda frame: self.fitted(decode(frame))

    def fitted(self, frame: np.ndarray) -> np.ndarray:
        return fit_frame(frame, self.stream)

    def prepared(self, frame: np.ndarray) -> np.ndarray:
        """An image's or an array's frame."""
        if frame.dtype == np.uint16:
            frame = frame >> 8
        if frame.dtype != np.uint8:
            frame = np.nan_to_num(frame)
            if frame.min() < -0.5 or frame.max() > 255.5:
                raise DataError(
                    f"its pixels run from {frame.min():g} to {frame.max():g}. "
                    "Give 0 to 255, or 0 to 1."
                )
            frame = np.rint(frame).clip(0, 255).astype(np.uint8)
        frame = self.fitted(frame[..., :3] if frame.ndim == 3 else frame)
        if (frame.ndim == 3) == (self.channels == 3):
            return frame
        return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY if frame.ndim == 3 else cv2.COLOR_GRAY2RGB)

    def picked(self, stored: np.ndarray, places: np.ndarray, corners: np.ndarray) -> np.ndarray:
        """Frames cropped to the model's size."""
        height, width, _ = self.stream.shape
        picked = np.empty((*places.shape, *self.stream.shape), self.stream.dtype)
        spare = np.array(self.stream.resized) - (height, width)
        for index, (top, left) in enumerate(np.minimum(corners * (spare + 1), spare).astype(int)):
            picked[index] = stored[index, places[index], top : top + height, left : left + width]
            if missing_value(picked.dtype) == 0:  # a frame whose crop is all black is still present
                for step in np.flatnonzero(~picked[index, :, height // 2].any(axis=(1, 2))):
                    if not picked[index, step].any() and stored[index, places[index, step]].any():
                        picked[index, step] = 1
        return picked

    def coarse(self, rate: int) -> Stream:
        return replace(self.stream, size=(32, 32), resize=(32, 32), multiple=1)

    def motion(self, stored: np.ndarray) -> np.ndarray:
        frames = stored[::2].astype(np.float32)
        frames[~frames.any(axis=(1, 2, 3))] = np.nan
        return change_of(frames)

    def draw(self, axis: Any, values: np.ndarray, span: tuple[float, float]) -> None:
        drawing.draw_pictures(axis, values, self.colours, span)

    @abstractmethod
    def colours(self, frames: np.ndarray) -> np.ndarray:
        """RGB from 0 to 1."""
