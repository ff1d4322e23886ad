"""`MultimodalSequence`: a manifest as batches for Keras."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import keras

from fusionzoo import markup
from fusionzoo.errors import DataError, SpecError, whole
from fusionzoo.manifest.infer import infer_spec
from fusionzoo.manifest.labels import is_test, label_problems, names_in
from fusionzoo.manifest.matching import laid_out, spec_for
from fusionzoo.manifest.reading import ManifestSource, read_manifest
from fusionzoo.manifest.rows import Row
from fusionzoo.manifest.split import Split, shaping
from fusionzoo.pipeline.batches import Batches, usual_batch_size
from fusionzoo.pipeline.cache import NO_CACHE, DiskCache
from fusionzoo.pipeline.contents import Contents
from fusionzoo.pipeline.loader import Loader, path_problems
from fusionzoo.pipeline.splicing import check_whole_recordings
from fusionzoo.pipeline.views import marked
from fusionzoo.pipeline.windows import in_windows
from fusionzoo.spec import Spec

MOST_CLASSES_SHOWN = 30


def _setting(name: str) -> Any:
    def change(data: MultimodalSequence, value: Any) -> None:
        data.batches = replace(data.batches, **{name: value})

    return property(lambda data: getattr(data.batches, name), change)


class MultimodalSequence(keras.utils.PyDataset):
    """Batches of `({stream: array}, one-hot targets)` from a manifest.

        data = fz.MultimodalSequence("mine.csv")
        train, val = data.split(by="subject")
        fz.build_gethr(data.spec).fit(train, validation_data=val, epochs=30)

    Args:
        manifest: A CSV file, a DataFrame, or a dict of columns, where a stream's column may be
            an array (samples, time, ...) or a list of arrays.
        spec: What to produce, such as `model.spec`. Inferred if absent. A dict in the form of
            `Spec.to_dict()`, with any part left out, overrides what is inferred.
        subset: `"train"`, `"val"`, `"test"` or `"all"`. By default, every row but `test`.
        streams: The streams to keep.
        kinds: Kinds by stream name, where the inferred one is wrong.
        pretrained: Whether an inferred spec has body pose and encoders, for video and sound.
        window: Cut each row into windows of so many seconds. They stay together in any split.
        batch_size: By default 16, or 4 of the continuous task's longer samples.
        mirror: Whether augmentation may swap left and right.
        cache: Whether to keep prepared recordings on disk.
        **options: `workers`, `use_multiprocessing` and `max_queue_size` of `PyDataset`.
    """

    batch_size, shuffle, augment, mirror, seed = map(
        _setting, ("batch_size", "shuffle", "augment", "mirror", "seed")
    )

    def __init__(
        self,
        manifest: ManifestSource,
        spec: Spec | Mapping[str, Any] | None = None,
        *,
        subset: str | None = None,
        streams: str | Iterable[str] | None = None,
        kinds: Mapping[str, str] | None = None,
        pretrained: bool = True,
        window: float | None = None,
        batch_size: int | None = None,
        shuffle: bool = False,
        augment: bool = False,
        mirror: bool = False,
        seed: int = 0,
        cache: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        read = read_manifest(manifest, spec)
        disk = DiskCache.from_environment() if cache else NO_CACHE
        if window is not None:
            used = Split.of(read, subset).rows
            cut = in_windows(read, window, used, spec, streams, kinds, pretrained, disk)
            read = read_manifest(cut)
        self.roles, self.epoch = Split.of(read, subset), 0
        if not (rows := self.roles.rows):
            wanted = f"split {subset!r}" if subset else "splits train or val"
            raise DataError(
                f"{read.name}: no row is in the {wanted}. Check its split column, or "
                "choose other rows with subset=."
            )
        if isinstance(spec, Spec):
            if kinds:
                raise SpecError("give either a spec or kinds, since a spec fixes every kind.")
            own = shaping(read.only(rows))
            spec = laid_out(own, spec_for(own, spec, streams))
        elif spec is None or isinstance(spec, Mapping):
            spec = infer_spec(shaping(read), streams, kinds, spec, pretrained)
        else:
            raise SpecError(f"spec must be a Spec, such as model.spec, not {type(spec).__name__}.")
        if spec.task == "continuous":
            check_whole_recordings(read)
        size = usual_batch_size(spec) if batch_size is None else batch_size
        labelled = any(row.label for row in rows)
        loader = Loader(spec, disk)
        self.batches = Batches(rows, loader, size, labelled, shuffle, augment, mirror, seed)
        # `fz.evaluate` takes a test row of another class for an unknown.
        if (labelled and label_problems(rows, spec, is_test)) or path_problems(rows, spec.columns):
            self.preload()

    @property
    def spec(self) -> Spec:
        return self.batches.spec

    @property
    def rows(self) -> Sequence[Row]:
        return self.batches.rows

    def preload(self) -> Counter[str]:
        """Read every row now, and report all bad ones at once.

        Returns how many rows lack each stream. Training does this before its first epoch.
        """
        return self.batches.preload()

    def like(self, batches: Batches, epoch: int = 0) -> MultimodalSequence:
        """Other batches, from a copy, so that a subclass's own methods and settings still apply."""
        other = copy.copy(self)
        other.batches, other.epoch = batches, epoch
        if batches.rows is not self.rows:
            other.roles = self.roles.only(batches.rows)
        return other

    def _tied(self) -> Split:
        return replace(self.roles, ties=Contents(self.roles.rows, self.batches.loader).ties)

    def _sides(self, split: Split) -> tuple[MultimodalSequence, MultimodalSequence]:
        train = replace(self.batches, rows=split.train, shuffle=True, augment=True)
        val = replace(self.batches, rows=split.val, shuffle=False, augment=False)
        return self.like(train), self.like(val)

    def split(
        self, by: str = "subject", fraction: float = 0.25, seed: int | None = None
    ) -> tuple[MultimodalSequence, MultimodalSequence]:
        """A shuffled, augmented training set and a plain validation set.

        The manifest's `val` rows are used if it has any. Otherwise about `fraction` of the
        subjects are held out, or of the recordings if there is only one subject.
        """
        roles = self.roles if self.roles.val else self._tied()  # tying reads every file
        split = roles.held_out(by, fraction, self.seed if seed is None else seed)
        return self._sides(split.with_some_val(by))

    def folds(
        self, count: int = 5, by: str = "subject"
    ) -> list[tuple[MultimodalSequence, MultimodalSequence]]:
        """Up to `count` pairs like `split`'s, for cross-validation."""
        return [self._sides(split) for split in self._tied().folds(by, count, self.seed)]

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        inputs, *rest = self.batches.batch(index, self.epoch)
        return marked(inputs, self.spec), *rest

    def on_epoch_begin(self) -> None:
        # Here, and not inside TensorFlow's input thread, an error reaches the user as it is.
        self.preload()

    def on_epoch_end(self) -> None:
        self.epoch += 1

    def to_dataset(self, shards: int = 1, index: int = 0) -> Any:
        """The batches as a `tf.data.Dataset`, with new shuffling and augmentation on each pass.

        `to_dataset(shards, index)` gives one of `shards` disjoint parts, and decodes only that.
        """
        from fusionzoo.pipeline.dataset import as_dataset

        if not 0 <= index < whole("shards", shards, len(self)):
            raise DataError(f"index must be from 0 to {shards - 1}, not {index!r}.")

        def batch(place: int, epoch: int) -> tuple[Any, ...]:
            return self.like(self.batches, epoch)[place]

        places = range(index, len(self), shards)
        return as_dataset(batch, places, self.spec, self.epoch, self.workers)

    def __repr__(self) -> str:
        streams = ", ".join(f"{name} {self.spec.input_shape(name)}" for name in self.spec.streams)
        return (
            f"<MultimodalSequence: {len(self.rows)} samples, {len(self.spec.classes)} classes, "
            f"{streams}{', augmented' if self.augment else ''}>"
        )

    def _repr_html_(self) -> str:
        rows, spec = self.rows, self.spec
        subjects = {row.subject for row in rows} - {""}
        counts = Counter(name for row in rows for name in names_in(row, spec.task))

        def having(name: str) -> int:
            return sum(spec.column(name, row.cells) in row.cells for row in rows)

        streams = [
            (name, repr(stream), spec.input_shape(name), having(name))
            for name, stream in spec.streams.items()
        ]
        classes = [(name, counts[name]) for name in spec.classes[:MOST_CLASSES_SHOWN]]
        totals = f"{len(rows)} rows, {len(subjects)} subjects, {len(spec.classes)} classes"
        return (
            markup.paragraph(totals)
            + markup.table(["Stream", "Kind", "Shape", "Rows"], streams)
            + markup.table(["Class", "Rows"], classes)
        )
