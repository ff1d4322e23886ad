"""Joint positions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fusionzoo.errors import DataError, SpecError
from fusionzoo.kinds.common import drawing, joints
from fusionzoo.kinds.common.base import Options
from fusionzoo.kinds.common.conversion import converted
from fusionzoo.kinds.common.series import SeriesKind, step_of
from fusionzoo.kinds.common.variation import Variation, present_mean, transformed
from fusionzoo.layout import settle
from fusionzoo.layout.names import joints_among
from fusionzoo.layout.settings import SETTINGS
from fusionzoo.readers.source import Samples
from fusionzoo.readers.tables.columns import Wanted
from fusionzoo.streams import SKELETON_LAYOUTS, Skeleton, Stream

# Spreads in radians about x, y and z. People turn about the vertical more than they lean.
BODY_TURN = (0.075, 0.175, 0.075)
OF_FILES = (*SETTINGS, "layout", "joints", "dims", "confidence", "min_confidence")


class Handler(SeriesKind):
    stream: Skeleton
    zeros_are_missing = True  # trackers write them while they see nobody
    remedy = (
        "Give (time, joints, dims), with the joints that the model was built for. To convert "
        "others, " + settle("layout", f"one of {', '.join(SKELETON_LAYOUTS)}")
    )

    @staticmethod
    def describe(kind: str, samples: Samples | None, format: str, options: Options) -> Stream:
        if samples is None and format != "sound":
            return Skeleton(33, source=options["column"])
        _, columns = step_of(samples, kind)
        assert samples is not None
        named = joints_among(columns or ())
        places = [place for joint in named for place in joint]
        if columns and named and not options.get("columns"):
            values, own = samples.values[:, places], tuple(columns[place] for place in places)
            stream = Skeleton(len(named), len(named[0]), columns=own)
        else:
            values, stated = samples.values, {"dims": len(named[0])} if named else {}
            if options.get("layout") in SKELETON_LAYOUTS:
                stated["joints"] = SKELETON_LAYOUTS[options["layout"]][0]
            count, dims, has_more = joints.joint_shape(values, {**stated, **options})
            stream = Skeleton(count, dims, layout="kinect2" if format == "ntu" else None)
            stream = (
                replace(stream, confidence=True) if has_more else replace(stream, columns=columns)
            )
        positions = values.reshape(len(values), stream.joints, -1)[..., : stream.dims]
        others = [key for key in columns or () if stream.columns and key not in stream.columns]
        found = replace(samples.found, left_out=(*samples.found.left_out, *others))
        return replace(stream, found=replace(found, zero_is_lost=joints.zero_is_lost(positions)))

    def wanted(self) -> Wanted:
        return replace(super().wanted(), min_confidence=self.stream.min_confidence)

    def overridden(self, options: Mapping[str, Any]) -> Stream:
        if not (files := self.stream.files):
            return super().overridden(options)
        theirs = {key: value for key, value in options.items() if key in OF_FILES}
        own = {key: value for key, value in options.items() if key not in OF_FILES}
        return super().overridden({"files": Handler(files).overridden(theirs), **own})

    def moved_to(self, found: Any) -> Stream:
        if self.stream.converts(found):
            return self.stream.reading_like(found)
        if self.stream.files and self.stream.files.shape == found.shape != self.stream.shape:
            return self.stream.reading_like(found)
        own = SeriesKind.moved_to(Handler(self.stream.replace(files=None)), found)
        return own.replace(confidence=found.confidence)

    def holds_several(self, shape: tuple[int, ...], is_list: bool) -> bool:
        files = self.stream.files
        is_batch = bool(files and Handler(files).holds_several(shape, is_list))
        return is_batch or super().holds_several(shape, is_list)

    def _fits(self, step: tuple[int, ...]) -> bool:
        return super()._fits(step) or self._has_one_more(step)

    def _has_one_more(self, step: tuple[int, ...]) -> bool:
        count, dims = self.stream.shape
        return step in ((count, dims + 1), (count * (dims + 1),))

    def open(self, cell: Any, name: str, rate: float | None = None) -> Any:
        if files := self._files_of(cell):
            return self._converted(Handler(files).open(cell, name, rate), files)
        source = super().open(cell, name, rate)
        # One push of a live stream could not show this, but a whole file can.
        is_open = self.stream.known.zero_is_lost is None and joints.marked(source.values).any()
        return _without_marks(source) if is_open and joints.zero_is_lost(source.values) else source

    def _files_of(self, values: Any) -> Skeleton | None:
        """None for an array that is converted already, as those of `fz.prepare` are."""
        files, shape = self.stream.files, self.stream.shape
        is_own = files and getattr(values, "shape", ())[1:] == shape and files.joints != shape[0]
        return None if is_own else files

    def _converted(self, source: Samples, files: Skeleton) -> Samples:
        return replace(source, values=converted(source.values, files, self.stream))

    def as_source(self, samples: Samples, name: str) -> Samples:
        stream = self.stream
        if files := self._files_of(samples.values):
            return self._converted(Handler(files).as_source(samples, name), files)
        if self._has_one_more(samples.values.shape[1:]):
            values = samples.values.reshape(len(samples.values), stream.joints, -1)
            is_open = stream.confidence is None
            if not (
                stream.confidence
                or (is_open and joints.has_confidence(samples.values, stream.joints))
            ):
                raise DataError(
                    f"it has {stream.dims + 1} values a joint, but the stream takes {stream.dims}. "
                    "If the last is a confidence, " + settle("confidence", "true")
                )
            is_unsure = values[..., -1:] < stream.min_confidence
            samples = replace(samples, values=np.where(is_unsure, np.nan, values[..., :-1]))
        source = super().as_source(samples, name)
        return _without_marks(source) if stream.known.zero_is_lost else source

    def varied(self, values: np.ndarray, variation: Variation) -> np.ndarray:
        dims, normal, middle = self.stream.dims, variation.normal, present_mean(values, (1, 2))
        centred = values - middle
        size = np.sqrt(present_mean(centred**2, (1, 2, 3)))
        rest = present_mean(centred[:, :4], (1,))
        # Other people have other limbs, and make larger or smaller movements.
        varied = rest + (centred - rest) * np.exp(normal(0.1, values, dims))
        varied += normal(0.03, values, *self.stream.shape) * size
        turn = variation.rotations(BODY_TURN)[:, :dims, :dims]
        shear = np.eye(dims, dtype=np.float32) + normal(0.07, values, dims, dims)[:, 0]
        return transformed(varied, turn @ shear) + middle

    def check_mirror(self, name: str) -> None:
        if self.stream.layout is None:
            raise SpecError(
                f"mirroring {name} needs to know its left and right joints. Give its layout: "
                f"one of {', '.join(SKELETON_LAYOUTS)}."
            )

    def mirrored(self, values: np.ndarray) -> np.ndarray:
        order = np.arange(self.stream.joints)
        for left, right in SKELETON_LAYOUTS[str(self.stream.layout)][1]:
            order[[left, right]] = right, left
        return values[:, :, order] * np.array([-1, 1, 1][: self.stream.dims], np.float32)

    def draw(self, axis: Any, values: np.ndarray, span: tuple[float, float]) -> None:
        joints = drawing.some_steps(values)[..., :2] - np.nanmean(values[..., :2], axis=(0, 1))
        joints /= 2 * np.nanmax(np.abs(joints)) + 1e-9
        middles, width = drawing.step_times(joints, span), (span[1] - span[0]) / len(joints)
        axis.scatter(middles[:, None] + joints[..., 0] * width, joints[..., 1], s=4)
        axis.set_yticks([])


def _without_marks(source: Samples) -> Samples:
    is_lost = joints.marked(source.values)[..., None]
    return replace(source, values=np.where(is_lost, np.float32("nan"), source.values))
