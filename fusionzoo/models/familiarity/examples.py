"""Training data, reduced to what a `Reference` is made from."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import keras
import numpy as np

from fusionzoo.manifest.rows import Row
from fusionzoo.models.familiarity.traits import moments, steps_of
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.survey import Gather, alone
from fusionzoo.pipeline.views import Batch
from fusionzoo.spec import Spec

if TYPE_CHECKING:
    from fusionzoo.models.base import FusionModel

MOST_ROWS, FEWEST_A_CLASS, MOST_RUNS, MOST_STEPS = 800, 8, 40, 6000
# Few rows get several augmented views each, which stand in for the recordings that they lack.
FEWEST_VIEWS, MOST_VIEWS = 100, 6
BATCH_SIZE, BATCH_VALUES = 64, 2**22
WINDOW_STEPS = 4, 32


class Shown(NamedTuple):
    """A batch as it is `recorded`, and as it is `fed` to the layers behind any frozen backbone.

    Samples of one subject or recording have one of the `groups`.
    """

    recorded: Batch
    fed: Batch
    truth: np.ndarray
    groups: Sequence[int]
    is_augmented: bool = False


@dataclass(frozen=True)
class Examples:
    """Each array is (samples, 1, ...). In the continuous task, a sample is a step."""

    arrays: dict[str, np.ndarray]
    centres: dict[str, np.ndarray]
    window: int

    def of(self, sort: str) -> dict[str, np.ndarray]:
        own = (key for key in self.arrays if key.startswith(f"{sort} "))
        return {key.partition(" ")[2]: self.arrays[key] for key in own}


def shown_from(data: Batches, fed: Batches | None = None, augment: bool = False) -> Iterator[Shown]:
    """Some rows of every class, plain and then perhaps augmented. `fed` has the same rows."""
    values = data.spec.values_in(data.spec.steps or 1024)
    size = data.batch_size if data.splicer else int(np.clip(BATCH_VALUES // values, 2, BATCH_SIZE))
    rows = data.rows if data.splicer else _some_of_each(data.rows)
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


def _some_of_each(rows: Sequence[Row]) -> list[Row]:
    classes = defaultdict(list)
    for place in np.random.default_rng(0).permutation(len(rows)):
        classes[rows[place].label].append(rows[place])
    # Dealt in turns, so that rare classes are whole before a common one has had its fill.
    turns = itertools.chain.from_iterable(itertools.zip_longest(*classes.values()))
    most = min(4 * MOST_ROWS, max(MOST_ROWS, FEWEST_A_CLASS * len(classes)))
    return list(itertools.islice(filter(None, turns), most))


def shown_from_keras(inputs: Any, truth: Any) -> Iterator[Shown]:
    """From arrays or a dataset that Keras's `fit` got. Nothing, if it can be read only once."""
    if isinstance(inputs, dict) and truth is not None:
        places = np.random.default_rng(0).permutation(len(truth))[:MOST_ROWS]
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


def observed(
    model: FusionModel,
    head: FusionModel,
    shown: Iterable[Shown],
    gather: Gather = alone,
    like: Examples | None = None,
) -> Examples | None:
    """`head` takes what is fed. Traits are measured as they were for `like`, if it is given."""
    spec, parts, shown = model.spec, defaultdict(list), iter(shown)
    if (first := next(shown, None)) is None:
        return None
    centres = like.centres if like else _centres(spec, first.recorded, gather)
    usual = round(
        (model.calibration.lengths.usual if model.calibration.lengths else 1) * (spec.rate or 0)
    )
    window = int(np.clip(usual, *WINDOW_STEPS)) if spec.task == "continuous" else 0
    for each in itertools.chain([first], shown):
        inside, recorded = head.looked_into(each.fed), model.heeded(each.recorded)
        own = {
            "probabilities": inside["probabilities"],
            "truth": _one_hot(each.truth, inside["probabilities"]),
        }
        own |= {f"head {name}": values for name, values in inside["embeddings"].items()}
        for name, stream in spec.streams.items():
            steps = steps_of(spec, name, recorded[name]) - centres[name]
            own[f"stream {name}"] = moments(steps, stream.multiple, window, model.look_ahead)[0]
        lead = inside["present"].shape[:-1]
        groups = np.reshape(each.groups, (-1, *[1] * (len(lead) - 1), 1))
        own |= {"group": groups, "augmented": np.array(each.is_augmented)}
        # Neighbouring steps say much the same.
        kept = np.flatnonzero(inside["present"].any(-1))[:: max(1, window // 4)]
        for key, values in own.items():
            values = keras.ops.convert_to_numpy(values) if key.startswith("stream") else values
            values = (
                np.broadcast_to(values, (*lead, 1)) if key in ("group", "augmented") else values
            )
            parts[key].append(values.reshape(-1, 1, values.shape[-1])[kept])
    arrays = {key: np.concatenate(own) for key, own in parts.items()}
    kept = np.sort(np.random.default_rng(0).permutation(len(arrays["truth"]))[:MOST_STEPS])
    arrays = {key: np.concatenate(gather(values[kept])) for key, values in arrays.items()}
    return Examples(arrays, centres, window) if len(arrays["truth"]) else None


def _one_hot(truth: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """A user's own loss may take class numbers."""
    if truth.shape == answers.shape:
        return truth > truth.max() / 2
    return np.asarray(truth.reshape(*answers.shape[:-1], 1) == np.arange(answers.shape[-1]))


def _centres(spec: Spec, batch: Batch, gather: Gather) -> dict[str, np.ndarray]:
    """Rough means, without which float32 would lose a small variation about a large level."""
    found = {}
    for name in spec.streams:
        steps = np.ma.masked_invalid(keras.ops.convert_to_numpy(steps_of(spec, name, batch[name])))
        found[name] = gather(steps.mean((0, 1), dtype=float).filled(0).astype(np.float32))[0]
    return found
