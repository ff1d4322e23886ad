"""Measures the sizes of a stream's values, and notices other units by them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fusionzoo.calibration import FACTOR, STEADY_FACTOR, Range
from fusionzoo.errors import DataError
from fusionzoo.kinds import has_data, kind_of
from fusionzoo.manifest.rows import Row
from fusionzoo.spec import Spec
from fusionzoo.streams import Stream

# One quiet recording proves nothing, so small sizes count only as the median of this many.
FEWEST_FOR_QUIET = 8
MOTION_VALUES = 1024
# A sample is at rest if every stream moves less than this share of the least seen in training.
REST = 0.5


def _mean(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    known = np.isfinite(values)
    return np.asarray(values.sum(axes, where=known) / np.maximum(known.sum(axes), 1))


def _size(readings: np.ndarray | None) -> np.ndarray:
    """Each group's root mean square, or 0 for a missing stream."""
    return np.sqrt(_mean(np.asarray(readings, np.float64) ** 2, (0, 2)))


def motion_of(values: np.ndarray) -> float:
    """How much one sample varies over time."""
    flat = values.reshape(len(values), -1)
    flat = flat[:, :: max(1, flat.shape[1] // MOTION_VALUES) | 1].astype(np.float32)
    flat = flat[flat.any(1)]
    return float(np.sqrt(_mean((flat - _mean(flat, (0,))) ** 2, (0, 1))))


def is_active(sample: Mapping[str, np.ndarray], known: Mapping[str, Range]) -> bool:
    return any(
        has_data(values)
        and (name not in known or motion_of(values) >= REST * known[name].least_motion)
        for name, values in sample.items()
    )


def range_of(values: np.ndarray, stream: Stream) -> Range:
    """Of one sample, as the model gets it."""
    if (readings := kind_of(stream).readings(values)) is None:
        return Range(motion_of(values))
    size, level = _size(readings), np.sqrt(np.mean(_mean(readings.astype(float), (0,)) ** 2, 1))
    with warnings.catch_warnings(action="ignore"):  # a channel may be missing
        low, high = np.nanmin(readings, (0, 2)).tolist(), np.nanmax(readings, (0, 2)).tolist()
    sizes = np.where(size > 0, size, np.nan).tolist()
    steady = (level > size / 2) & bool(getattr(stream, "vectors", False))
    return Range(motion_of(values), 0.0, low, high, sizes, sizes, steady.tolist())


class UnitsCheck:
    """Collects the sizes of samples, and refuses those that are far from the `known` ranges."""

    def __init__(self, spec: Spec, known: Mapping[str, Range]) -> None:
        self.spec, self.known = spec, known
        self.sizes: dict[str, list[np.ndarray]] = {
            name: [] for name in spec.streams if name in known and known[name].largest
        }

    def add(self, inputs: Mapping[str, Iterable[np.ndarray]]) -> UnitsCheck:
        for name in self.sizes.keys() & inputs.keys():
            readings = kind_of(self.spec.streams[name]).readings
            self.sizes[name] += [_size(readings(values)) for values in inputs[name]]
        return self

    def judge(self, rows: Sequence[Row] = ()) -> None:
        """Each stream that has samples is judged once. `rows` are the samples', for the message."""
        for name in [name for name, sizes in self.sizes.items() if sizes]:
            for group, sizes in enumerate(np.transpose(self.sizes[name])):
                wrong = _far_from(self.known[name], group, sizes)
                if len(wrong):
                    cause = self._cause(name, group, sizes[wrong])
                    message = rows[wrong[0]].problem(cause, name) if rows else f"{name}: {cause}"
                    raise DataError(message)
            del self.sizes[name]

    def _cause(self, name: str, group: int, sizes: np.ndarray) -> str:
        stream, known, part = self.spec.streams[name], self.known[name], "values are"
        if len(known.steady) > 1:
            width = stream.shape[0] // len(known.steady)
            first, last = group * width + 1, (group + 1) * width
            part = f"channels {first} to {last} are" if width > 1 else f"channel {first} is"
        others = f" {len(sizes) - 1} more samples are like it." if len(sizes) > 1 else ""
        return (
            f"it seems to be in other units: its {part} about {sizes[0]:.3g} in size, and the "
            f"model was trained on {known.smallest[group]:.3g} to {known.largest[group]:.3g}"
            f"{f' ({stream.units})' if stream.units else ''}.{others} Convert the values "
            "(1 g is 9.81 m/s², and 1 rad/s is 57.3 degrees a second), or fine-tune the model "
            "on them. If they are right, pass check_units=False (--no-check-units)."
        )


def _far_from(known: Range, group: int, sizes: np.ndarray) -> np.ndarray:
    """The places of the sizes that are in other units."""
    factor, present = STEADY_FACTOR if known.steady[group] else FACTOR, sizes > 0
    most = known.largest[group] * factor
    # Half of a batch far below the very quietest training sample is no accident.
    least = known.smallest[group] / STEADY_FACTOR
    is_quiet = present.sum() >= FEWEST_FOR_QUIET and np.median(sizes[present]) < least
    is_small = (known.steady[group] or is_quiet) & (sizes < least)
    return np.flatnonzero(present & ((sizes > most) | is_small) & (most > 0))
