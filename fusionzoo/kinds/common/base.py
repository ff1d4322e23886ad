"""What a kind of stream must know: to describe, open, sample, augment and draw itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fusionzoo.errors import DataError
from fusionzoo.kinds.common.buffer import Buffer
from fusionzoo.kinds.common.grid import Grid
from fusionzoo.kinds.common.variation import Variation, View
from fusionzoo.layout import Layout
from fusionzoo.readers.arrays import StoredArray
from fusionzoo.readers.formats import at_rate, format_of, stored_array
from fusionzoo.readers.source import Samples
from fusionzoo.streams import Stream

SHORT_STEPS, USUAL_STEPS, SHORT_SAMPLES = 32, 64, 40

type Options = Mapping[str, Any]


@dataclass(frozen=True)
class Description:
    """What files say of their stream, and how many samples and seconds they usually hold."""

    stream: Stream
    count: int | None = None
    seconds: float | None = None
    longest: float | None = None


def missing_value(dtype: Any) -> float:
    return np.nan if np.dtype(dtype).kind == "f" else 0


def has_data(array: np.ndarray) -> bool:
    def any_in(part: np.ndarray) -> bool:
        return bool(not np.isnan(part).all() if part.dtype.kind == "f" else part.any())

    return any_in(array[len(array) // 2]) or any_in(array)


class Kind(ABC):
    """A stream's *stored* form is what `sample` gives and the caches hold. `view` or `warped`
    makes a batch of those into the model's input.
    """

    formats: ClassVar[tuple[str, ...]]  # what `read` takes. Every kind takes arrays too.
    buffer: ClassVar[type[Buffer]]  # where a live stream's samples wait
    most_steps: ClassVar[int] = USUAL_STEPS  # of an inferred clip
    stored_dtype: ClassVar[Any] = np.float32
    also_within: ClassVar[tuple[str, ...]] = ()  # the kinds whose files hold this one too
    has_pretrained: bool = False
    may_be_empty: ClassVar[bool] = False  # though its file is sound
    has_half_steps: ClassVar[bool] = False  # in its stored form
    has_crops: bool = False  # so that its fixed views differ in place too

    def __init__(self, stream: Any) -> None:
        self.stream, self.stored_step = stream, stream.shape

    # Describing

    @staticmethod
    @abstractmethod
    def describe(kind: str, samples: Samples | None, format: str, options: Options) -> Stream:
        """The stream that suits a file, given the user's `options` for it.

        Media files, which are not decoded, give no `samples`.
        """

    def paced(self, seen: Description, steps: int | None, rate: float) -> Stream:
        """At the multiple of a clip's `steps`, or else of `rate`, that keeps enough detail."""
        return seen.stream

    def pretrained(
        self, seen: Description, steps: int | None, given: Options, sources: Iterable[Any]
    ) -> dict[str, dict[str, Any]]:
        """Options for pretrained parts: its own under "", and by name those of streams to derive.

        `given` are the user's options, and `sources` some opened recordings, each with its row.
        """
        return {}

    def without_encoder(self, steps: int) -> Stream:
        return self.stream.replace(encoder=None)

    def overridden(self, options: Mapping[str, Any]) -> Stream:
        """With some options changed, and without what was derived from their old values."""
        return Stream.from_dict({**self.stream.to_dict(), **options})

    def resembles(self, found: Stream) -> bool:
        return bool(found.kind == self.stream.kind)

    def moved_to(self, found: Stream) -> Stream:
        """A trained model's stream, for fine-tuning on files that were described as `found`."""
        return self.stream

    # Opening

    def open(self, cell: Any, name: str, rate: float | None = None) -> Any:
        """A manifest's cell as a source with a `clock`. `rate` gives one to a file without."""
        format = format_of(cell)
        if format == "array":
            stored = stored_array(cell, name)
            layout = self.stream if isinstance(self.stream, Layout) else Layout()
            source = stored.samples(stored.values.ndim > 1 and self.runs_time_last(stored), layout)
        elif format in self.formats:
            source = self.read(cell, format)
        else:
            raise DataError(
                f"a {self.stream.kind} stream cannot be read from {format} data. Check the column, "
                f"or set its kind (--kind {name}=KIND)."
            )
        source = at_rate(source, rate)
        return self.as_source(source, name) if isinstance(source, Samples) else source

    @abstractmethod
    def read(self, cell: Any, format: str) -> Any: ...

    @abstractmethod
    def runs_time_last(self, stored: StoredArray) -> bool: ...

    @abstractmethod
    def as_source(self, samples: Samples, name: str) -> Any:
        """Values with time first, checked and shaped for `sample`."""

    @abstractmethod
    def holds_several(self, shape: tuple[int, ...], is_list: bool) -> bool:
        """Whether an array of this shape is a batch of recordings, and not one."""

    # Sampling

    @abstractmethod
    def sample(self, source: Any, grids: list[Grid], period: float | None) -> list[np.ndarray]:
        """The stored form on each grid. For `period`, see `resample`."""

    def absent(self, count: int) -> np.ndarray:
        """`count` missing steps, in the stored form."""
        count, dtype = 2 * count - 1 if self.has_half_steps else count, self.stored_dtype
        return np.broadcast_to(np.array(missing_value(dtype), dtype), (count, *self.stored_step))

    def joined(self, parts: list[np.ndarray], count: int) -> np.ndarray:
        """The first `count` steps of stored samples that follow each other."""
        return np.concatenate(parts)[:count]

    # Augmenting. These arrays are batches: (samples, time, ...).

    @abstractmethod
    def view(self, stored: np.ndarray, view: View) -> np.ndarray: ...

    @abstractmethod
    def warped(self, stored: np.ndarray, variation: Variation) -> np.ndarray:
        """With the changes of time and place that all of a sample's streams share."""

    def varied(self, values: np.ndarray, variation: Variation) -> np.ndarray:
        """With this kind's own random changes."""
        return values

    def check_mirror(self, name: str) -> None:  # noqa: B027 (most kinds allow it)
        """Refuse a stream whose left and right cannot be swapped."""

    def mirrored(self, values: np.ndarray) -> np.ndarray:
        return values[:, :, :, ::-1] if len(self.stream.shape) > 1 else values

    # Measuring and drawing one sample

    def readings(self, values: np.ndarray) -> np.ndarray | None:
        """(readings, groups that share a unit, channels), or None if units do not matter."""
        return None

    def coarse(self, rate: int) -> Stream:
        """The least that still shows the stream's motion, `rate` times a second."""
        return self.stream.replace(multiple=1)

    @abstractmethod
    def motion(self, stored: np.ndarray) -> np.ndarray:
        """How much happens at each step."""

    def prominence(self, values: np.ndarray) -> float | None:
        """How much one window of a long recording counts, or None if all count alike."""
        return None

    def course(self, stored: np.ndarray) -> np.ndarray:
        """A few values a step, which all clips of one gesture go through alike."""
        return self.motion(stored)

    @abstractmethod
    def draw(self, axis: Any, values: np.ndarray, span: tuple[float, float]) -> None: ...


class Picked(Kind):
    """A kind whose steps are picked whole, never blended. It is stored at half steps too, so that
    augmentation has a choice without decoding again.
    """

    has_half_steps = True

    def joined(self, parts: list[np.ndarray], count: int) -> np.ndarray:
        return super().joined([half for part in parts for half in (part, part[-1:])], 2 * count - 1)

    def view(self, stored: np.ndarray, view: View) -> np.ndarray:
        size, count = stored.shape[:2]
        places = np.tile(np.clip(np.arange(0, count, 2) + view.shift, 0, count - 1), (size, 1))
        return self.picked(stored, places, np.tile([view.top, view.left], (size, 1)))

    def warped(self, stored: np.ndarray, variation: Variation) -> np.ndarray:
        places = variation.half_steps((stored.shape[1] + 1) // 2)
        return self.picked(stored, places, variation.corners)

    def picked(self, stored: np.ndarray, places: np.ndarray, corners: np.ndarray) -> np.ndarray:
        return stored[np.arange(len(stored))[:, None], places]


def level_of(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(values.reshape(len(values), -1).astype(np.float32)).mean(axis=1))


def change_of(values: np.ndarray) -> np.ndarray:
    return level_of(np.gradient(values, axis=0) if len(values) > 2 else values)
