"""Chooses the training data from which a model learns what is familiar."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import keras
import numpy as np

from fusionzoo.manifest.rows import Row
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.views import Batch

MOST_ROWS, FEWEST_A_CLASS, MOST_RUNS = 800, 8, 40
# Few rows get several augmented views each, which stand in for the recordings that they lack.
FEWEST_VIEWS, MOST_VIEWS = 100, 6
BATCH_SIZE, BATCH_VALUES = 64, 2**22


class Shown(NamedTuple):
    """A batch as it is `recorded`, and as it is `fed` to the layers behind any frozen backbone.

    Samples of one subject have one of the `groups`, below 0. Without two subjects, those of one
    recording have.
    """

    recorded: Batch
    fed: Batch
    truth: np.ndarray
    groups: Sequence[int]
    is_augmented: bool = False


def shown_from(data: Batches, fed: Batches | None = None, augment: bool = False) -> Iterator[Shown]:
    """Some rows of every class, plain and then perhaps augmented. `fed` has the same rows."""
    values = data.spec.values_in(data.spec.steps or 1024)
    most = BATCH_VALUES * (4 if fed and fed.substitute else 1)  # no backbone runs on them then
    size = data.batch_size if data.splicer else int(np.clip(most // values, 2, BATCH_SIZE))
    enough = np.clip(
        FEWEST_A_CLASS * len({row.label for row in data.rows}), MOST_ROWS, 4 * MOST_ROWS
    )
    rows = data.rows if data.splicer else some_of_each(data.rows, int(enough))
    subjects, firsts = sorted({row.subject for row in rows} - {""}), dict[Any, int]()
    by_subject = {name: -1 - at for at, name in enumerate(subjects)} if len(subjects) > 1 else {}
    groups = {
        row.recordings: by_subject.get(row.subject, firsts.setdefault(row.recordings, row.number))
        for row in rows
    }
    views = int(np.clip(FEWEST_VIEWS // len(rows), 1, MOST_VIEWS)) * augment
    settings: Any = {"rows": rows, "batch_size": size, "shuffle": False, "class_weights": None}
    for view in range(1 + views):
        own, other = (replace(d, augment=view > 0, **settings) for d in (data, fed or data))
        places = np.random.default_rng(0).permutation(len(own)).tolist()
        for index in places[:MOST_RUNS] if own.splicer else places:
            recorded, truth = batch = own.batch(index, view)
            features, truth = other.batch(index, view) if other.substitute else batch
            owners = [groups[row.recordings] for row in own.rows_in(index)]
            yield Shown(recorded, features, truth, owners, view > 0)


def some_of_each(rows: Sequence[Row], most: int) -> list[Row]:
    classes = defaultdict(list)
    for place in np.random.default_rng(0).permutation(len(rows)):
        classes[rows[place].label].append(rows[place])
    # Dealt in turns, so that rare classes are whole before a common one has had its fill.
    turns = itertools.chain.from_iterable(itertools.zip_longest(*classes.values()))
    return list(itertools.islice(filter(None, turns), most))


def one_hot(truth: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """A user's own loss may take class numbers."""
    if truth.shape == answers.shape:
        return truth > truth.max() / 2
    return np.asarray(truth.reshape(*answers.shape[:-1], 1) == np.arange(answers.shape[-1]))


def shown_from_keras(
    inputs: Any, truth: Any, validation_split: float, most: int = MOST_ROWS
) -> Iterator[Shown]:
    """From arrays or a dataset that Keras's `fit` got. Nothing, if it can be read only once."""
    if isinstance(inputs, dict) and truth is not None:
        training = math.floor(len(truth) * (1.0 - validation_split))  # Keras holds out the rest
        places = np.random.default_rng(0).permutation(training)[: min(most, 4 * MOST_ROWS)]
        parts = np.split(places, range(BATCH_SIZE // 4, len(places), BATCH_SIZE // 4))
        return _numbered(
            ({key: np.asarray(each)[part] for key, each in inputs.items()}, np.asarray(truth)[part])
            for part in parts
        )
    if isinstance(inputs, keras.utils.PyDataset) and inputs.num_batches:
        places = np.random.default_rng(0).permutation(inputs.num_batches)
        return _numbered(inputs[index] for index in places.tolist())
    return _numbered(inputs if hasattr(inputs, "as_numpy_iterator") else ())


def _numbered(batches: Iterable[Any]) -> Iterator[Shown]:
    count = 0
    for inputs, truth, *_ in itertools.takewhile(lambda own: isinstance(own[0], dict), batches):
        batch = {name: np.asarray(values) for name, values in inputs.items()}
        yield Shown(batch, batch, np.asarray(truth), range(count, count := count + len(truth)))
        if count >= 4 * MOST_ROWS or (np.ndim(truth) > 2 and count >= 4 * MOST_RUNS):
            return
