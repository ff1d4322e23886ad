"""`Batches`: some rows, and how they are to be batched. To vary one, use `dataclasses.replace`."""

import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fusionzoo.errors import DataError, raise_problems, whole
from fusionzoo.kinds import kind_of
from fusionzoo.manifest.labels import label_problems, targets
from fusionzoo.manifest.rows import Row
from fusionzoo.pipeline import views
from fusionzoo.pipeline.loader import Loader
from fusionzoo.pipeline.splicing import Splicer, spliced
from fusionzoo.pipeline.views import TARGETS, Batch, Sample
from fusionzoo.spec import Spec


class Substitute(Protocol):
    """Gives samples of its own `spec` in place of the loader's. With `random`, in any view."""

    spec: Spec

    def load(self, rows: Sequence[Row], random: np.random.Generator | None) -> list[Sample]: ...


def usual_batch_size(spec: Spec) -> int:
    return 4 if spec.task == "continuous" else 16


@functools.lru_cache(4)
def _permutation(count: int, *seeds: int) -> np.ndarray:
    return np.random.default_rng(seeds).permutation(count)


@dataclass(frozen=True, eq=False)
class Batches:
    """With `one_length`, the continuous task's batches are all as long as the longest."""

    rows: Sequence[Row]
    loader: Loader
    batch_size: int
    labelled: bool = True
    shuffle: bool = False
    augment: bool = False
    mirror: bool = False
    seed: int = 0
    one_length: bool = False
    class_weights: np.ndarray | None = None
    substitute: Substitute | None = None

    def __post_init__(self) -> None:
        whole("batch_size", self.batch_size)
        for name, stream in self.spec.streams.items() if self.mirror else ():
            kind_of(stream).check_mirror(name)

    @property
    def spec(self) -> Spec:
        return (self.substitute or self.loader).spec

    @functools.cached_property
    def splicer(self) -> Splicer | None:
        if self.spec.task != "continuous":
            return None
        raise_problems(self.label_problems())
        return Splicer(self.rows, self.loader)

    def label_problems(self) -> list[str]:
        return label_problems(self.rows, self.spec) if self.labelled else []

    @property
    def loaded_rows(self) -> Sequence[Row]:
        """What the loader reads: the rows or, in the continuous task, their recordings' pieces."""
        return [piece.row for piece in self.splicer.pieces] if self.splicer else self.rows

    def class_counts(self) -> np.ndarray:
        """How many samples, or in the continuous task steps, each class has."""
        if not self.splicer:
            return np.asarray(targets(self.rows, self.spec).sum(0))
        steps = np.concatenate([piece.targets for piece in self.splicer.pieces])
        return np.bincount(steps, minlength=len(self.spec.classes))

    def preload(self) -> Counter[str]:
        problems, missing = self.loader.scan(self.loaded_rows)
        raise_problems(self.label_problems() + problems)
        self.loader.warn_of(missing, len(self.loaded_rows))
        return missing

    def __len__(self) -> int:
        count = len(self.rows)
        if self.splicer:
            count = self.splicer.count if self.shuffle else len(self.splicer.runs)
        return math.ceil(count / self.batch_size)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return (self.batch(index, 0) for index in range(len(self)))

    def batch(self, index: int, epoch: int) -> tuple[Any, ...]:
        """A batch depends on the seed, the epoch and its index alone, never on the workers."""
        index = range(len(self))[index]
        random = np.random.default_rng([self.seed, epoch, index])
        finish: Any = functools.partial(views.augmented, random=random, mirror=self.mirror)
        finish = finish if self.augment else views.plain
        if self.splicer:
            stored = self._spliced(self.splicer, index, random)
            inputs = {TARGETS: stored[TARGETS], **finish(stored, self.spec)}
            truth = np.eye(len(self.spec.classes), dtype=np.float32)[inputs.pop(TARGETS)]
        else:
            rows = self._rows_of(index, epoch)
            if self.labelled and label_problems(rows, self.spec):
                self.preload()
            inputs = views.to_batch(self._load(rows, random), self.spec, finish)
            truth = targets(rows, self.spec)
        if self.class_weights is None:
            return (inputs, truth) if self.labelled else (inputs,)
        labels = truth.sum(-1)
        weights = np.where(labels > 0, truth @ self.class_weights / np.maximum(labels, 1), 1)
        return inputs, truth, weights

    def _load(self, rows: Sequence[Row], random: np.random.Generator) -> list[Sample]:
        if self.substitute:
            return self.substitute.load(rows, random if self.augment else None)
        try:
            return self.loader.load(rows)
        except DataError:
            self.preload()  # which reports the other batches' problems too
            raise

    def _spliced(self, splicer: Splicer, index: int, random: np.random.Generator) -> Batch:
        if self.shuffle:
            runs = [splicer.random_run(random) for _ in range(self.batch_size)]
            length = splicer.length
        else:
            runs = splicer.runs[self._in_order(index)]
            among = splicer.runs if self.one_length else runs
            length = max(sum(len(piece.targets) for piece in run) for run in among)
        loaded = ((run, self._load([piece.row for piece in run], random)) for run in runs)
        return views.stacked([spliced(*pair, self.spec, length) for pair in loaded])

    def rows_in(self, index: int) -> Sequence[Row]:
        """Of a batch that is not shuffled, a row for each sample."""
        own = self._in_order(index)
        return [run[0].row for run in self.splicer.runs[own]] if self.splicer else self.rows[own]

    def _in_order(self, index: int) -> slice:
        return slice(index * self.batch_size, (index + 1) * self.batch_size)

    def _rows_of(self, index: int, epoch: int) -> Sequence[Row]:
        if not self.shuffle:
            return self.rows_in(index)
        order = _permutation(len(self.rows), self.seed, epoch, len(self))
        # Even sizes, since a last batch of one or two would make a noisy step.
        low, high = (len(self.rows) * edge // len(self) for edge in (index, index + 1))
        return [self.rows[place] for place in order[low:high]]
