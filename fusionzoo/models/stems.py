"""How the models take each kind of stream, and the default recipe's way from it to vectors."""

import math
from dataclasses import dataclass

import keras

from fusionzoo import layers
from fusionzoo.layers.base import Tensor
from fusionzoo.layers.features.summaries import stretched
from fusionzoo.models import descriptions
from fusionzoo.models.descriptions import Described
from fusionzoo.models.parts import Owner, Parts
from fusionzoo.streams import Audio, Signal, Stream

KERNEL = 5
FRAME_FILTERS = (16, 32, 48, 64)
# Pictures are halved until they are this small, and then flattened.
SMALLEST_PICTURE = 16
# The first convolution of a wider vector spans no more steps than it must, to stay small.
WIDEST_INPUT = 512
SHORT_WINDOWS, SHORTEST_WINDOW = 64, 320


@dataclass(frozen=True)
class Shape:
    """Of the default stem: three convolutions of `filters`, which shorten time by `stride`."""

    filters: int
    stride: int
    dropout: float
    causal: bool
    focus: int


class Stem:
    """For ready-made features. The other kinds change what they must."""

    is_depth, may_be_pictures = False, True
    least_change = 0.0  # of its `outline` that means something, where that has a fixed scale
    least_spread = 0.0  # see `Standardize`
    gains_from_views = False  # whether its linear classifier is fitted on augmented ones too
    # The GeThR-Net paper's choices (section 4.2).
    paper_features, frame_dropout, tunes_every_layer = "plain", 0.5, False

    def __init__(self, own: Owner, stream: Stream) -> None:
        self.own, self.stream = own, stream
        self.is_pictures = len(stream.shape) > 1 and self.may_be_pictures
        if self.is_pictures:
            self.least_change = 0.2

    def __call__(self, raw: Tensor, shape: Shape) -> list[Tensor]:
        mask, stride = layers.Presence(name=self.own("presence"))(raw), shape.stride
        if self.is_pictures:
            (values, mask), stride = self._convolved(raw, mask, shape), 1
        else:
            values = self.standardized(self.vectors(raw, shape.causal))
        for index, step in enumerate(_strides(stride), 1):
            size = max(KERNEL, step) if index > 1 or values.shape[-1] <= WIDEST_INPUT else step
            name = self.own(f"conv{index}")
            conv = layers.TimeConv(shape.filters, size, step, shape.causal, name=name)
            values, mask = conv([values, mask])
            values = layers.BatchNorm(name=self.own(f"norm{index}"))([values, mask])
        return [values, mask]

    def in_steps(self, raw: Tensor) -> Tensor:
        """A stream that was prepared for an encoder, for a model that gives it none."""
        return raw

    def described(self, raw: Tensor, encoder: keras.Model | None) -> Described | None:
        """For a linear classifier that has no backbone, but perhaps an `encoder` of triples."""
        return None

    def vectors(self, raw: Tensor, causal: bool) -> Tensor:
        """What the convolutions start from."""
        return raw

    def bare(self, raw: Tensor) -> Tensor | None:
        """A vector of each step alone, for a model without stems. None needs an extractor."""
        return raw

    def outline(self, raw: Tensor, causal: bool) -> Tensor:
        """A vector a step that needs no weights, by which a foreign recording shows."""
        return layers.picture_outline(raw, self.is_depth) if self.is_pictures else raw

    def as_pictures(self, raw: Tensor) -> Tensor | None:
        """For a backbone of pictures that does not name this kind."""
        return None

    def standardized(self, values: Tensor) -> Tensor:
        return layers.Standardize(least=self.least_spread, name=self.own("standardize"))(values)

    def _with_velocity(self, values: Tensor) -> Tensor:
        return layers.WithVelocity(name=self.own("velocity"))(values)

    def _pictures(self, raw: Tensor, mask: Tensor, focus: int) -> tuple[Tensor, int]:
        """And the side that they are pooled down to."""
        return raw, 48

    def _convolved(self, raw: Tensor, mask: Tensor, shape: Shape) -> list[Tensor]:
        own, (raw, largest) = self.own, self._pictures(raw, mask, shape.focus)
        height, width = raw.shape[2:4]
        pool = min(math.ceil(max(height, width) / largest), height, width)
        features = layers.FrameFeatures(self.is_depth, shape.causal, pool, name=own("features"))
        pictures, levels = features([raw, mask])
        levels = self.standardized(levels)
        if shape.stride > 1:
            # Stacked and not skipped: the first convolution then sees motion, at little cost.
            levels, _ = layers.StackSteps(shape.stride, name=own("stack-levels"))([levels, mask])
            pictures, mask = layers.StackSteps(shape.stride, name=own("stack"))([pictures, mask])
        for index, filters in enumerate(FRAME_FILTERS, 1):
            if pictures.shape[2] * pictures.shape[3] > SMALLEST_PICTURE:
                size = 4 if index == 1 else 3
                pictures = layers.FrameConv(filters, size, name=own(f"frame-conv{index}"))(pictures)
                pictures = layers.BatchNorm(name=own(f"frame-norm{index}"))([pictures, mask])
        values = layers.FlattenSteps(name=own("flatten"))(pictures)
        values = keras.layers.Dropout(shape.dropout, name=own("frame-dropout"))(values)
        values = keras.layers.Dense(shape.filters, use_bias=False, name=own("project"))(values)
        return [keras.layers.Concatenate(name=own("with-levels"))([values, levels]), mask]


class _Signal(Stem):
    stream: Signal

    def described(self, raw: Tensor, encoder: keras.Model | None) -> Described | None:
        if self.is_pictures or raw.shape[-1] > WIDEST_INPUT:
            return None
        return descriptions.of_signal(self.own, raw, bool(self.stream.vectors), encoder)

    def vectors(self, raw: Tensor, causal: bool) -> Tensor:
        return self._with_velocity(raw)

    def bare(self, raw: Tensor) -> Tensor:
        return layers.FlattenSteps(name=self.own("flatten"))(raw) if self.is_pictures else raw


class _Skeleton(Stem):
    paper_features, may_be_pictures, least_change = "joint_pairs", False, 0.02
    gains_from_views = True

    def described(self, raw: Tensor, encoder: keras.Model | None) -> Described:
        return descriptions.of_skeleton(self.own, raw)

    def outline(self, raw: Tensor, causal: bool) -> Tensor:
        return layers.Pose(causal).call(raw)

    def vectors(self, raw: Tensor, causal: bool) -> Tensor:
        return self._with_velocity(layers.Pose(causal, name=self.own("pose"))(raw))

    def bare(self, raw: Tensor) -> Tensor:
        return layers.Pose(causal=True, name=self.own("pose"))(raw)


class _Pose(_Skeleton):
    gains_from_views = False

    def described(self, raw: Tensor, encoder: keras.Model | None) -> Described:
        return descriptions.of_pose(self.own, raw)


class _Audio(Stem):
    stream: Audio
    least_change = 0.7

    def __init__(self, own: Owner, stream: Audio) -> None:
        super().__init__(own, stream)
        # A window of under half a second is too short for a spectrogram.
        self.paper_features = "alexnet" if 2 * stream.samples >= stream.sample_rate else "mfcc"
        self._count = min(SHORT_WINDOWS, max(1, stream.samples // SHORTEST_WINDOW))

    def in_steps(self, raw: Tensor) -> Tensor:
        if not self.stream.steps:
            return raw
        return layers.ShortWindows(self._count, name=self.own("windows"))(raw)

    def vectors(self, raw: Tensor, causal: bool) -> Tensor:
        mel = layers.LogMel(self.stream.sample_rate, name=self.own("mel"))
        return self._with_velocity(mel(raw))

    def bare(self, raw: Tensor) -> None:
        return None

    def outline(self, raw: Tensor, causal: bool) -> Tensor:
        raw = layers.ShortWindows(self._count).call(raw) if self.stream.steps else raw
        bands = layers.LogMel(self.stream.sample_rate, bands=12).call(raw)
        # Or a clip of two or three windows would look as rough as noise, and so foreign.
        return stretched(bands, self._count) if self.stream.steps == 1 else bands

    def as_pictures(self, raw: Tensor) -> Tensor:
        return layers.Spectrogram(self.stream.sample_rate, name=self.own("spectrogram"))(raw)


class _Video(Stem):
    paper_features = "vgg16"

    def bare(self, raw: Tensor) -> None:
        return None

    def _pictures(self, raw: Tensor, mask: Tensor, focus: int) -> tuple[Tensor, int]:
        if focus:
            raw = layers.MotionCrop(focus, self.is_depth, name=self.own("focus"))([raw, mask])
        return raw, 96


class _Depth(_Video):
    is_depth = True


class _Flow(_Video):
    frame_dropout, tunes_every_layer = 0.8, True


STEMS: dict[str, type[Stem]] = {
    "features": Stem,
    "signal": _Signal,
    "skeleton": _Skeleton,
    "pose": _Pose,
    "audio": _Audio,
    "video": _Video,
    "depth": _Depth,
    "flow": _Flow,
}


def stem_of(stream: Stream, own: Owner | None = None) -> Stem:
    """Without an owner, it only answers questions."""
    return STEMS[stream.handler](own or Parts().of(""), stream)


def _strides(total: int) -> list[int]:
    """Three strides whose product is `total`, as even as may be."""
    strides, factor = [1, 1, 1], 2
    while total > 1:
        if total % factor:
            factor += 1
        else:
            total //= factor
            strides[min((2, 0, 1), key=strides.__getitem__)] *= factor
    return strides
