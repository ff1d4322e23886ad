"""What `predict`, `evaluate` and `prepare` accept, as rows for a spec and then as batches."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fusionzoo.calibration import Calibration, Length
from fusionzoo.errors import DataError, log, raise_problems, unknown
from fusionzoo.inference.recordings import as_manifest
from fusionzoo.kinds import View, kind_of
from fusionzoo.manifest.matching import spec_for
from fusionzoo.manifest.reading import STREAM_SETTINGS, read_manifest
from fusionzoo.manifest.rows import Row
from fusionzoo.manifest.split import Split
from fusionzoo.manifest.titles import RESERVED
from fusionzoo.parallel import progress
from fusionzoo.pipeline.cache import NO_CACHE, DiskCache
from fusionzoo.pipeline.loader import Loader, path_problems
from fusionzoo.pipeline.ranges import UnitsCheck
from fusionzoo.pipeline.views import CENTRE, Batch, in_views
from fusionzoo.pipeline.windows import in_windows
from fusionzoo.spec import Spec, stream_name
from fusionzoo.streams import Stream

BATCH_SIZE = 32
BATCH_VALUES = 2**23


class Read(NamedTuple):
    """Some rows, and their batch in each view."""

    rows: Sequence[Row]
    lengths: list[Length]
    views: list[Batch]


@dataclass(frozen=True)
class Inputs:
    """Rows, and the spec that reads them. `scored_as` names those that were chosen to be scored."""

    split: Split
    rows: Sequence[Row]
    spec: Spec
    cache: DiskCache
    scored_as: str | None
    lacking: dict[Row, set[str]] = field(default_factory=dict)  # of the rows read so far

    @classmethod
    def of(cls, data: Any, spec: Spec, to_score: bool = False) -> Inputs:
        if isinstance(getattr(data, "roles", None), Split):  # a sequence, which would import Keras
            split, cache, spec = data.roles, data.batches.loader.cache, spec.reading_like(data.spec)
        else:
            data = data if to_score else as_manifest(data, spec)
            columns = _columns(data, spec) if isinstance(data, Mapping) else data
            split = Split.of(read_manifest(columns, spec), "all")
            # One sample gains nothing from the disk cache, and should leave no copy there.
            cache = DiskCache.from_environment() if len(split.rows) > 1 else NO_CACHE
        rows, name = split.scored() if to_score else (split.rows, None)
        return cls(split, rows, spec_for(split.manifest.only(rows), spec), cache, name)

    def in_windows(self, seconds: float) -> Inputs:
        own = self.split.manifest.only(self.rows)
        cut = in_windows(own, seconds, self.rows, self.spec, cache=self.cache)
        for note in cut.notes[len(own.notes) :]:
            log.warning("%s", note)
        return replace(self, rows=read_manifest(cut).rows)

    @property
    def batch_size(self) -> int:
        values = self.spec.values_in(self.spec.steps or 1024)
        return max(2, min(BATCH_SIZE, BATCH_VALUES // values))

    def batches(
        self,
        known: Calibration,
        check_units: bool,
        views: Sequence[View] = (CENTRE,),
        cut: bool = False,
    ) -> Iterator[Read]:
        """The rows in order, never augmented. With `cut`, a row that is too long for one clip
        gives its first, unless it is a gesture, which a spec of `steps` can squash.

        After the last, streams whose sizes are far from the `known` ranges are refused.
        """
        rows, spec, size, clips = self.rows, self.spec, self.batch_size, known.clips

        def share(length: Length) -> float:
            is_cut = cut and clips and (clips.ongoing or spec.rate)
            return clips.window(self._telling(length)) if clips and is_cut else 1.0

        loader = Loader(spec, self.cache, memory=0, one_run=True, share=share)
        if path_problems(rows, spec.columns):
            raise_problems(loader.scan(rows)[0])
        starts, checked = range(0, len(rows), size), list[Row]()
        units = UnitsCheck(spec, known.ranges if check_units else {})
        for start in progress(starts, len(starts), "Predicting", " batches"):
            try:
                samples = loader.load(own := rows[start : start + size])
            except DataError:
                raise_problems(loader.scan(rows[start:])[0])
                raise
            self.lacking.update({row: loader.lacking(row) for row in own})
            lengths = [self._telling(loader.lengths[row]) for row in own]
            read = Read(own, lengths, in_views(samples, spec, views))
            # The size of a few samples, or of a squashed hour, says nothing of their units.
            places = [at for at, each in enumerate(lengths) if not (clips and clips.is_odd(each))]
            units.add({name: [each[at] for at in places] for name, each in read.views[0].items()})
            checked += [own[at] for at in places]
            yield read
        units.judge(checked)
        if len(rows) > 1:
            loader.warn_of(Counter(name for row in rows for name in self.lacking[row]), len(rows))

    def _telling(self, length: Length) -> Length:
        """Arrays that have the model's own length may have been resampled to it."""
        streams = length.keys() & self.spec.streams.keys()
        is_own = all(length[name] == self.spec.input_shape(name)[0] for name in streams)
        return {} if is_own and streams == length.keys() else length


def _columns(data: Mapping[str, Any], spec: Spec) -> dict[str, Any]:
    """A dict holds one sample or a column of them. Either becomes columns."""
    streams = spec.columns | dict(spec.streams)
    settings = [f"{name}_{setting}" for name in streams for setting in STREAM_SETTINGS]
    for key in data:
        if stream_name(key) not in (*streams, *RESERVED, *settings):
            raise DataError(unknown("stream", key, spec.columns))
    given = {stream_name(key): value for key, value in data.items() if value is not None}
    present = streams.keys() & given.keys()
    several = {name: _is_column(given[name], streams[name]) for name in sorted(present)}
    if not several:
        raise DataError(f"every stream is missing. Give one or more of: {', '.join(spec.columns)}.")
    if len(set(several.values())) > 1:
        counts = ", ".join(f"{key} has {'several' if n else 'one'}" for key, n in several.items())
        raise DataError(f"give each stream the same number of samples, but {counts}.")
    if not any(several.values()):
        return {key: [value] for key, value in given.items()}
    count = len(given[next(iter(several))])
    return {key: [value] * count if np.isscalar(value) else value for key, value in given.items()}


def _is_column(value: Any, stream: Stream) -> bool:
    if isinstance(value, str | os.PathLike | pd.DataFrame) or np.isscalar(value):
        return False
    if listed := isinstance(value, list | tuple | pd.Series):
        first = next((item for item in value if item is not None), None)
        if first is None or isinstance(first, str | os.PathLike | pd.DataFrame):
            return True
        shape = (len(value), *np.shape(first))
    else:
        shape = tuple(np.shape(value))
    return kind_of(stream).holds_several(shape, listed)
