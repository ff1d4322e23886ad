"""Reads what `fz.fit` was given as the model needs it, and refuses what cannot train."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fusionzoo.errors import DataError, SpecError, below, log, refuse_unknown
from fusionzoo.manifest.labels import names_in
from fusionzoo.manifest.matching import spec_for
from fusionzoo.manifest.reading import ManifestSource
from fusionzoo.manifest.split import Split
from fusionzoo.models import FusionModel
from fusionzoo.pipeline.batches import Batches, usual_batch_size
from fusionzoo.pipeline.sequence import MultimodalSequence
from fusionzoo.pipeline.splicing import check_whole_recordings
from fusionzoo.spec import BACKGROUND, Spec
from fusionzoo.training.workers import Workers

type Data = MultimodalSequence | ManifestSource
type ClassWeight = str | Mapping[str, float] | None


def check_model(model: object, call: str) -> None:
    if not isinstance(model, FusionModel):
        raise SpecError(
            f"{call} takes a model from fz.load or a builder, not {type(model).__name__}."
        )


def read_for(spec: Spec, data: Data, seed: int | None = None) -> tuple[Split, Batches]:
    """Whatever spec the data came with, it is read by `spec`."""
    data = data if isinstance(data, MultimodalSequence) else MultimodalSequence(data, spec)
    split, manifest = data.roles, data.roles.manifest.only(data.rows)
    if not data.batches.labelled:
        raise DataError(f"{manifest.name}: training needs labels. Add a column named label.")
    if split.has_test_rows:
        raise DataError(
            "training and validation data must have no test rows. Read it without subset=."
        )
    if spec.task == "continuous":
        check_whole_recordings(manifest)
    batches = replace(data.batches, seed=data.seed if seed is None else seed)
    return split, for_spec(batches, spec_for(manifest, spec.reading_like(data.spec)))


def for_spec(batches: Batches, spec: Spec) -> Batches:
    """With a loader for one run of training."""
    size = batches.batch_size if batches.spec.task == spec.task else usual_batch_size(spec)
    return replace(batches, loader=batches.loader.for_training(spec), batch_size=size)


def check_coverage(split: Split, own: Batches, workers: Workers) -> None:
    spec, missing = own.spec, own.preload()
    present = {name: len(own.loaded_rows) - missing[name] for name in spec.streams}
    counts = sum(map(Counter, workers.gather(present)), Counter[str]())
    for name in spec.streams:
        if not counts[name]:
            raise DataError(
                f"{split.manifest.name}: {name} is missing in every training row, so that part of "
                "the model would not learn. Leave the stream out with streams= (--streams)."
            )
    seen = {name for row in split.train for name in names_in(row, spec.task)}
    if unseen := [name for name in spec.classes if name not in (*seen, BACKGROUND)]:
        log.warning("No training row has the class %s.", ", ".join(unseen))


def class_weights(given: ClassWeight, own: Batches, workers: Workers) -> np.ndarray | None:
    if given is None:
        return None
    classes = own.spec.classes
    if isinstance(given, Mapping):
        refuse_unknown("class in class_weight:", classes, *given)
        return np.array([below("a weight", given.get(name, 1), 1e6) for name in classes], "f4")
    if given != "balanced":
        raise SpecError(f"class_weight must be 'balanced' or weights by class name, not {given!r}.")
    counts = np.sum(workers.gather(own.class_counts()), 0)
    return np.asarray(counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1), np.float32)
