"""Sensor readings, and small images such as a pressure mat's."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fusionzoo.errors import SpecError
from fusionzoo.kinds.common.base import Description, Options
from fusionzoo.kinds.common.series import SeriesKind, step_of
from fusionzoo.kinds.common.variation import Variation, transformed
from fusionzoo.readers.source import Samples
from fusionzoo.streams import MOTION, Signal, Stream

SENSOR_TURN, IMAGE_SHIFT, MOST_GROUPS = 0.25, 0.08, 64


class Handler(SeriesKind):
    stream: Signal
    width_option = "channels"

    def __init__(self, stream: Signal) -> None:
        super().__init__(stream)
        self.has_pretrained = bool(stream.vectors)

    @staticmethod
    def describe(kind: str, samples: Samples | None, format: str, options: Options) -> Stream:
        step, columns = step_of(samples, kind)
        return Signal(step, columns=columns)

    def pretrained(
        self, seen: Description, steps: int | None, given: Options, sources: Iterable[Any]
    ) -> dict[str, dict[str, Any]]:
        is_motion = steps and getattr(self.overridden(given), "vectors", False)
        return {"": {"encoder": MOTION}} if is_motion else {}

    def overridden(self, options: Mapping[str, Any]) -> Stream:
        width = math.prod(self.stream.shape)
        is_other = "channels" in options or len(options.get("columns") or range(width)) != width
        stale = {"vectors": None} if is_other else {}
        stream: Any = super().overridden({**stale, **options})
        return stream if stream.vectors or "encoder" in options else stream.replace(encoder=None)

    def varied(self, values: np.ndarray, variation: Variation) -> np.ndarray:
        shape = self.stream.shape
        if len(shape) > 1:
            values = _shifted(values, variation.random)
            return variation.rescaled(values, tuple(range(1, values.ndim)), variation.gain(values))
        if self.stream.vectors:
            values = transformed(values, variation.rotations(SENSOR_TURN))
        gain = variation.gain(values, *shape) + variation.normal(0.1, values)
        return variation.rescaled(values, (1,), gain, *shape)

    def check_mirror(self, name: str) -> None:
        if self.stream.vectors:
            raise SpecError(
                f"{name} cannot be mirrored, since that would move its sensor to the other side. "
                "Turn mirroring off, or set vectors=False to leave it as it is."
            )

    def readings(self, values: np.ndarray) -> np.ndarray:
        width, *image = self.stream.shape
        groups = 1 if image or width > MOST_GROUPS else width // 3 if self.stream.vectors else width
        return values.reshape(len(values), groups, -1)


def _shifted(clips: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Small images, moved and zoomed a little, with their edges repeated."""
    zoom = np.exp(random.normal(0, 0.07, (len(clips), 1)))
    matrices = []
    for side in clips.shape[2:4]:
        middle = (side - 1) / 2
        shift = random.uniform(-IMAGE_SHIFT, IMAGE_SHIFT, (len(clips), 1)) * side
        places = np.clip(middle + (np.arange(side) - middle) * zoom + shift, 0, side - 1)
        matrices.append(np.maximum(0, 1 - np.abs(places[..., None] - np.arange(side))).astype("f4"))
    planes = np.moveaxis(clips.reshape(*clips.shape[:4], -1), -1, 2)
    moved = matrices[0][:, None, None] @ planes @ matrices[1].transpose(0, 2, 1)[:, None, None]
    return np.moveaxis(moved, 2, -1).reshape(clips.shape)
