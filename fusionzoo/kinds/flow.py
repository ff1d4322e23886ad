"""Optical flow, from consecutive frames or from ready-made fields."""

import itertools
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from fusionzoo.kinds.common.base import level_of
from fusionzoo.kinds.common.frames import FramesKind, Runs
from fusionzoo.kinds.common.geometry import fit_frame, working_size
from fusionzoo.streams import Flow

# OpenCV's DIS flow fails on smaller pictures.
MIN_FLOW_SIDE = 48
MOST_STRIDE = 16


class Handler(FramesKind):
    stream: Flow
    also_within = ("video",)
    array_planes = (2, 3, 4)
    stored_dtype = np.float16

    def __init__(self, stream: Flow) -> None:
        super().__init__(stream)
        self.channels = 1

    def _pace(self, period: float | None) -> tuple[int, float]:
        """How many frames lie between a pair, and how long the stream's own frame is in pairs."""
        if not (period and self.stream.frame_rate):
            return 1, 1.0
        frames = 1 / (period * self.stream.frame_rate)
        # Neighbours in a fast video would differ by little but noise.
        stride = min(max(1, round(frames)), MOST_STRIDE)
        return stride, round(frames / stride, 3)

    def lead(self, period: float | None) -> float:
        """A pair's motion lies before its later frame, and the more so in a slow video."""
        stride, scale = self._pace(period)
        if not period or (stride, scale) == (1, 1):
            return 0.0
        return period * ((stride + 1) / 2 - stride * scale)

    def frames_before(self, period: float | None) -> int:
        stride, scale = self._pace(period)
        return stride * (1 + int((self.stream.stack - 0.5) * scale))

    def prepared(self, frame: np.ndarray) -> np.ndarray:
        if frame.shape[2:] != (2,):
            return super().prepared(frame)
        # A ready-made field's vectors are scaled as its pixels are.
        scale = np.array(working_size(self.stream)[::-1]) / frame.shape[1::-1]
        return fit_frame((frame * scale).astype(np.float32), self.stream)

    def pictures(self, runs: Runs, period: float | None) -> Iterator[np.ndarray]:
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        # The frames are small already, so the pyramid must not stop short of them.
        estimator.setFinestScale(0 if min(self.stream.resized) < 100 else 1)
        height, width = self.stream.resized
        padding = [(0, max(0, MIN_FLOW_SIDE - side)) for side in (height, width)]

        stride, scale = self._pace(period)
        places = ((np.arange(self.stream.stack) + 0.5) * scale).astype(int)

        def between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            if second.ndim == 3:  # the source held flow already
                return second * stride
            pair = (np.pad(frame, padding, "edge") for frame in (first, second))
            return np.asarray(estimator.calc(*pair, None))[:height, :width]  # type: ignore[call-overload]

        # Keyed by the later frame, which is held too, so that its id is not reused.
        fields: dict[int, tuple[Any, np.ndarray]] = {}
        for run in runs:
            pairs = list(itertools.pairwise(run[::stride])) or [(run[0], run[-1])]
            pairs = [pairs[place] for place in np.minimum(places, len(pairs) - 1)]
            fields = {id(b): fields.get(id(b)) or (b, between(a, b)) for a, b in pairs}
            yield scale * np.concatenate([fields[id(second)][1] for _, second in pairs], axis=-1)

    def mirrored(self, values: np.ndarray) -> np.ndarray:
        return values[:, :, :, ::-1] * np.tile(np.array([-1, 1], np.float32), self.stream.stack)

    def motion(self, stored: np.ndarray) -> np.ndarray:
        return level_of(stored[::2])

    def colours(self, frames: np.ndarray) -> np.ndarray:
        from matplotlib.colors import hsv_to_rgb

        motion = np.nan_to_num(frames[..., -2] + 1j * frames[..., -1])
        speed = np.clip(np.abs(motion) / (np.percentile(np.abs(motion), 99.5) + 1e-6), 0, 1)
        hue = np.angle(motion) / (2 * np.pi) % 1
        return hsv_to_rgb(np.stack([hue, speed, np.ones_like(speed)], axis=-1))
