"""Colour or grey frames."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fusionzoo.kinds.common.base import Description, Options
from fusionzoo.kinds.common.frames import FramesKind
from fusionzoo.kinds.common.variation import Variation

ENCODER, PATCH, MOST_PATCHES = "dinov2_small", 14, 16 * 21
# A few frames show a scene nearly as well as many, and each takes the encoder a tenth of a second.
MOST_FRAMES, SECONDS_A_FRAME = 3, 0.75
POSES_A_CLIP = 32


class Handler(FramesKind):
    has_pretrained = True

    def pretrained(
        self, seen: Description, steps: int | None, given: Options, sources: Iterable[Any]
    ) -> dict[str, dict[str, Any]]:
        """Where there are people, their pose tells the motion. Elsewhere, only the small network
        that learns from scratch can, and the encoder is added beside it.
        """
        from fusionzoo.kinds import pose  # late, so that other video never waits for LiteRT

        view = {key: given[key] for key in ("crop", "homography", "channels") if key in given}
        has_people, shape = pose.glance(sources, replace(self.stream, **view).crop)
        body = {"kind": "skeleton", "joints": pose.JOINTS, "crop": view.get("crop")}
        if not steps:  # the encoder is too slow for every step of a live stream
            return {"pose": body} if has_people else {}
        frames = min(math.ceil((seen.seconds or 60) / SECONDS_A_FRAME), MOST_FRAMES, steps)
        looks = {"size": _in_patches(*shape), "steps": frames, "encoder": ENCODER}
        if has_people:
            looks["steps"] = None if "multiple" in given else frames
            return {"": looks, "pose": body | {"multiple": math.ceil(POSES_A_CLIP / steps)}}
        return {"appearance": {"kind": "video", **looks, **view}}

    def varied(self, values: np.ndarray, variation: Variation) -> np.ndarray:
        gammas = np.exp(variation.gain(values)).ravel()
        for clip, gamma in zip(values, gammas, strict=True):
            # Rounded up, so that no pixel becomes 0 and no frame looks missing.
            np.take(np.ceil(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8), clip, out=clip)
        return values

    def colours(self, frames: np.ndarray) -> np.ndarray:
        return np.repeat(frames / 255, 3 // self.channels, axis=-1)


def _in_patches(height: float, width: float) -> list[int]:
    """Of this shape, and no larger."""
    scale = min(1 / PATCH, math.sqrt(MOST_PATCHES / (height * width)))
    return [PATCH * int(np.clip(round(scale * side), 2, 48)) for side in (height, width)]
