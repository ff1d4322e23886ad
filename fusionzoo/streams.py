"""The kinds of stream: what one step of each holds, and how it is prepared."""

import dataclasses
import math
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from fusionzoo.errors import DataError, SpecError, below, refuse_unknown, whole
from fusionzoo.layout import Layout
from fusionzoo.layout.matching import channel_places
from fusionzoo.layout.names import keys_of

# The SDK's order starts at the hips and UTD-MHAD's at the head, but the limbs are alike.
KINECT_LIMBS = tuple((left, left + 4) for left in (4, 5, 6, 7, 12, 13, 14, 15))
# Joints that trade places in a mirror, by layout, with the layout's joint count.
SKELETON_LAYOUTS: dict[str, tuple[int, tuple[tuple[int, int], ...]]] = {
    "kinect1": (20, KINECT_LIMBS),
    "utd_mhad": (20, KINECT_LIMBS),
    "kinect2": (25, (*KINECT_LIMBS, (21, 23), (22, 24))),
    "mediapipe": (33, ((1, 4), (2, 5), (3, 6), *((left, left + 1) for left in range(7, 33, 2)))),
    "coco": (17, tuple((left, left + 1) for left in range(1, 17, 2))),
}
MOTION = "motion"  # the encoder for worn sensors
MAX_FRAME_SIDE = 1024
MIN_CONFIDENCE = 0.2
KINDS: dict[str, type[Stream]] = {}


def _sides(name: str, value: Any) -> tuple[int, int]:
    sides = value if isinstance(value, list | tuple) else (value, value)
    if len(sides) != 2:
        raise SpecError(f"{name} must be a number or (height, width), not {value!r}.")
    return whole(name, sides[0], MAX_FRAME_SIDE), whole(name, sides[1], MAX_FRAME_SIDE)


def _box(crop: Any) -> tuple[float, ...] | None:
    if crop is None:
        return None
    box = tuple(float(edge) for edge in crop)
    if len(box) != 4 or not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise SpecError(
            "crop must be (left, top, right, bottom) as fractions of the frame from 0 to 1, not "
            f"{crop!r}. Divide pixels by the frame's width and height."
        )
    return box


@dataclass(frozen=True, repr=False)
class Stream:
    """What every kind shares.

    `multiple` is how many of its steps fill one step of the spec, unless it has its own number of
    `steps` in a clip. `source` names the column that it is derived from, and `encoder` the
    pretrained backbone that the default recipe gives it. `units`, such as `"g"`, is for people: it
    is shown in a model's card and errors, and converts nothing.
    """

    kind: ClassVar[str]
    dtype: ClassVar[str] = "float32"
    limits: ClassVar[dict[str, int]] = {}  # of its options that are whole numbers
    # What a stored spec means by lacking an option, where that is not the default.
    as_first_stored: ClassVar[dict[str, Any]] = {}

    _: KW_ONLY
    multiple: int = 1
    steps: int | None = None
    source: str | None = None
    encoder: str | None = None
    units: str | None = field(default=None, compare=False)

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    def __post_init__(self) -> None:
        for name, most in {"multiple": 1024, **self.limits}.items():
            self._set(**{name: whole(name, getattr(self, name), most)})
        if self.steps is not None:
            self._set(steps=whole("steps", self.steps, 4096))

    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one step, as the model takes it."""
        raise NotImplementedError

    @property
    def handler(self) -> str:
        """The module of `fusionzoo.kinds` that loads it."""
        return self.kind

    def length(self, steps: int) -> int:
        """How many of its steps fill so many of the spec's."""
        return self.steps or steps * self.multiple

    @property
    def names(self) -> tuple[str, ...] | None:
        """Of the table columns that it reads."""
        return None

    def ordered_like(self, other: Stream) -> Stream:
        """If both have the same channels, this stream with the other's order of them. A stored
        model's way to prepare them stays too.
        """
        kept = self.as_first_stored if other.kind == self.kind else ()
        return self.replace(**{name: getattr(other, name) for name in kept}) if kept else self

    def reading_like(self, other: Stream) -> Stream:
        """This stream, for files that are laid out as the other's are."""
        return self

    def replace(self, **changes: Any) -> Stream:
        return dataclasses.replace(self, **changes)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, **dataclasses.asdict(self)}

    def __repr__(self) -> str:
        own = (
            each
            for each in dataclasses.fields(self)
            if each.compare or each.name in ("units", "encoder")
        )
        shown = [
            f"{option.name}={getattr(self, option.name)!r}"
            for option in sorted(own, key=lambda option: option.kw_only is True)
            if not option.kw_only or getattr(self, option.name) != option.default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    @staticmethod
    def from_dict(config: dict[str, Any]) -> Stream:
        options = dict(config)
        kind = stream_kind(options.pop("kind", None))
        known = [option.name for option in dataclasses.fields(kind)]
        refuse_unknown(f"option of a {kind.kind} stream:", known, *options)
        try:
            return kind(**options)
        except TypeError as error:
            raise SpecError(f"a {kind.kind} stream cannot be made of {options}: {error}") from None


@dataclass(frozen=True, repr=False)
class Series(Stream, Layout):
    """Numbers over time. It takes the settings of `Layout`, which say how its files are read."""

    def __post_init__(self) -> None:
        Stream.__post_init__(self)
        Layout.__post_init__(self)
        width = math.prod(self.shape)
        if self.columns is not None and len(self.columns) != width:
            raise SpecError(
                f"columns names {len(self.columns)} channels, but a step holds {width}."
            )
        if len(self.channel_names or ()) != width:  # as when a preset's stream is given a new width
            self._set(channel_names=None)

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.columns

    def _in_order_of(self, other: Series) -> tuple[str, ...] | None:
        """Its columns, if they hold the other's channels."""
        with suppress(DataError):
            if self.columns and (other.columns or other.channel_names):
                places = channel_places(other, keys_of(self.columns))
                return tuple(self.columns[place] for place in places)
            return self.columns
        return None

    def ordered_like(self, other: Stream) -> Stream:
        if not isinstance(other, Series) or self.shape != other.shape:
            return self
        if self.columns and not self._in_order_of(other):  # other sensors, for fine-tuning
            return self
        return self.replace(columns=self._in_order_of(other), channel_names=other.channel_names)

    def reading_like(self, other: Stream) -> Stream:
        if not isinstance(other, Series) or math.prod(self.shape) != math.prod(other.shape):
            return self
        stated = {key: value for key, value in other.settings.items() if value or value is False}
        names = {"columns": self.columns or other._in_order_of(self)}
        return self.replace(**stated | names | {"channel_names": self.channel_names})


@dataclass(frozen=True, repr=False)
class Features(Series):
    """A vector a step that another model computed, such as CNN activations."""

    kind = "features"
    limits: ClassVar = {"size": 10**7}
    size: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,)


@dataclass(frozen=True, repr=False)
class Signal(Series):
    """Sensor readings: a channel count, or `(height, width)` for small images.

    `vectors` says that the channels are x, y, z triples of one device, which augmentation may
    rotate. By default that is assumed of 3, 6 and 9 channels.
    """

    kind = "signal"
    channels: int | tuple[int, ...]
    _: KW_ONLY
    vectors: bool | None = None
    encoder: str | None = field(default=None, compare=False)  # it is prepared alike with none

    def __post_init__(self) -> None:
        given = self.channels if isinstance(self.channels, list | tuple) else (self.channels,)
        if not 1 <= len(given) <= 3:
            raise SpecError(f"channels must be a count or an image's shape, not {given!r}.")
        shape = tuple(whole("channels", side) for side in given)
        self._set(channels=shape if len(shape) > 1 else shape[0])
        if self.vectors is None:
            self._set(vectors=self.channels in (3, 6, 9))
        if self.vectors and (len(shape) > 1 or shape[0] % 3):
            raise SpecError(f"vectors=True needs triples of channels, not {self.channels}.")
        super().__post_init__()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.channels if isinstance(self.channels, tuple) else (self.channels,)


@dataclass(frozen=True, repr=False)
class Skeleton(Series):
    """Joint positions in any unit, x sideways and y vertical. `layout` is needed to mirror, and
    to convert between layouts: `files` is then the skeleton that the files hold.

    `confidence` says that files without names hold one more value a joint: the estimator's
    confidence. A joint below `min_confidence` is missing.

    With a `source`, it is the body pose in that column's video, or in a `crop` of it:

        fz.Skeleton(33, source="video")
    """

    kind = "skeleton"
    joints: int = 20
    dims: int = 3
    _: KW_ONLY
    layout: str | None = field(default=None, compare=False)
    confidence: bool | None = field(default=None, compare=False)
    min_confidence: float = field(default=MIN_CONFIDENCE, compare=False)
    crop: tuple[float, ...] | None = None
    files: Skeleton | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if isinstance(self.files, dict):
            self._set(files=Stream.from_dict({**self.files, "kind": self.kind}))
        if self.files and not self.converts(self.files):
            raise SpecError("files needs a layout of its own, and another one for the stream.")
        if self.source and (self.joints, self.dims) != (33, 3):
            raise SpecError(f"pose from video has 33 joints in 3 dims, not {self.shape}.")
        self._set(crop=_box(self.crop), layout="mediapipe" if self.source else self.layout)
        self._set(min_confidence=below("min_confidence", self.min_confidence, math.inf))
        self._set(joints=whole("joints", self.joints), dims=whole("dims", self.dims, 3))
        if self.joints < 2 or self.dims < 2:
            raise SpecError(f"a skeleton needs 2 or more joints in 2 or 3 dims, not {self.shape}.")
        fitting = [name for name, (count, _) in SKELETON_LAYOUTS.items() if count == self.joints]
        if self.layout is not None:
            refuse_unknown(f"layout of {self.joints} joints:", fitting, self.layout)
        super().__post_init__()

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.joints, self.dims)

    @property
    def handler(self) -> str:
        return "pose" if self.source else self.kind

    def converts(self, given: Stream) -> bool:
        """Whether both name a layout, and the given one is another."""
        if not isinstance(given, Skeleton) or self.source or given.source:
            return False
        is_other = (given.layout, given.dims) != (self.layout, self.dims)
        return bool(given.layout and self.layout and is_other)

    def ordered_like(self, other: Stream) -> Stream:
        if not isinstance(other, Skeleton):
            return self
        if other.converts(self.files or self):
            return other.replace(files=self.files or self, multiple=self.multiple)
        own = self.files if self.files and self.files.shape == other.shape else self
        return Series.ordered_like(dataclasses.replace(own, multiple=self.multiple), other)

    def reading_like(self, other: Stream) -> Stream:
        given = getattr(other, "files", None) or other
        if self.converts(given):
            return self.replace(files=given)
        if self.files and given.shape != self.shape:
            return self.replace(files=self.files.reading_like(given))
        return Series.reading_like(dataclasses.replace(self, files=None), given)


@dataclass(frozen=True, repr=False)
class Frames(Stream):
    """Pictures over time.

    A frame is warped by `homography`, cut to `crop` (left, top, right, bottom, as fractions),
    scaled to `resize`, and then cropped to `size`: at random to train, in the centre otherwise.
    `resize` defaults to the C3D proportions (128 x 171 for 112) where `size` is one number and
    there is no `crop`, and otherwise to `size` plus a seventh. An `encoder` sees the whole frame.
    """

    size: int | tuple[int, int] = 112
    _: KW_ONLY
    resize: int | tuple[int, int] | None = None
    crop: tuple[float, ...] | None = None
    homography: tuple[tuple[float, ...], ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        height, width = _sides("size", self.size)
        if self.resize is None and self.encoder:
            resize = height, width
        elif self.resize is None:
            wide = self.crop is None and not isinstance(self.size, list | tuple)
            resize = round(height * 128 / 112), round(width * (171 if wide else 128) / 112)
        else:
            resize = _sides("resize", self.resize)
        if resize[0] < height or resize[1] < width:
            raise SpecError(f"resize {resize} is smaller than size {(height, width)}.")
        self._set(size=(height, width), resize=resize, crop=_box(self.crop))
        if self.homography is not None:
            matrix = tuple(tuple(float(value) for value in row) for row in self.homography)
            if [len(row) for row in matrix] != [3, 3, 3]:
                raise SpecError("homography must be 3 x 3, as fz.homography() returns it.")
            self._set(homography=matrix)

    @property
    def planes(self) -> int:
        return 1

    @property
    def shape(self) -> tuple[int, ...]:
        return (*_sides("size", self.size), self.planes)

    @property
    def resized(self) -> tuple[int, int]:
        return _sides("resize", self.resize)


@dataclass(frozen=True, repr=False)
class Video(Frames):
    """RGB frames, or grey ones with `channels=1`."""

    kind = "video"
    dtype = "uint8"
    _: KW_ONLY
    channels: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.channels not in (1, 3):
            raise SpecError(f"a video has 1 or 3 channels, not {self.channels!r}.")

    @property
    def planes(self) -> int:
        return self.channels


@dataclass(frozen=True, repr=False)
class Depth(Frames):
    """Depth maps in the camera's own counts, with 0 for "no reading"."""

    kind = "depth"
    dtype = "uint16"


@dataclass(frozen=True, repr=False)
class Flow(Frames):
    """Optical flow of a video: x and y in resized pixels a frame, for `stack` frames in a row.

    They are frames at `frame_rate`, whatever the video's own. With None, they are its own.
    """

    kind = "flow"
    limits: ClassVar = {"stack": 32}
    as_first_stored: ClassVar = {"frame_rate": None}
    _: KW_ONLY
    stack: int = 1
    frame_rate: float | None = field(default=25.0, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frame_rate is not None and not below("frame_rate", self.frame_rate, 1000):
            raise SpecError("frame_rate must be above 0, or None for each video's own.")

    @property
    def planes(self) -> int:
        return 2 * self.stack


@dataclass(frozen=True, repr=False)
class Audio(Stream):
    """Mono sound: at each step, the `samples` samples around it, never stretched.

    With `loudest`, a step that is longer than that gives its loudest stretch, not its middle.
    With `steps` of its own, a shorter step gives its own sound alone, followed by zeros.
    """

    kind = "audio"
    limits: ClassVar = {"samples": 10**6, "sample_rate": 192_000}
    as_first_stored: ClassVar = {"loudest": False}
    samples: int = 640
    _: KW_ONLY
    sample_rate: int = 16000
    loudest: bool = field(default=True, compare=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.samples,)


def stream_kind(name: object) -> type[Stream]:
    refuse_unknown("stream kind", KINDS, str(name).lower())
    return KINDS[str(name).lower()]
