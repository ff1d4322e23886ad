"""Gives a model's linear classifiers their examples, from which they are fitted in closed form."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import keras
import numpy as np

from fusionzoo.layers import Measured, Probe
from fusionzoo.layers.base import to_arrays
from fusionzoo.layers.combination import COMBINATION
from fusionzoo.manifest.rows import Row
from fusionzoo.manifest.split import groups_of
from fusionzoo.models import ridge
from fusionzoo.models.familiarity.showing import Shown, one_hot, some_of_each
from fusionzoo.models.frozen import Frozen
from fusionzoo.models.stems import stem_of
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.survey import Gather, alone

if TYPE_CHECKING:
    from fusionzoo.models.base import FusionModel

MOST_ROWS, MEASURED_ROWS, MOST_VIEWS = 5000, 256, 4
# Before held-out rows say more, a classifier that never errs outweighs another component so often.
FAVOUR = 8.0
# One that rests has features of the very kind that the networks must first learn.
LEAST_FAVOUR = 3.0

type Showing = Callable[[], Iterable[Shown]]
type Solver = Callable[[Probe, ridge.Examples], None]


def usual_shares(model: FusionModel) -> np.ndarray:
    """Of the components, by what their validation alone has shown."""
    favours = {}
    for name, layer in model.probes.items():
        least = LEAST_FAVOUR if layer.rests and layer.fits.numpy() else 1.0
        favours[model.parts.find(name, "linear")] = (
            least + (FAVOUR - least) * layer.skill.numpy() ** 2
        )
    shares = np.array([favours.get(name, 1.0) for name in model.blueprint.components])
    return np.asarray(shares / shares.sum(), np.float32)


class Probes:
    """Each fit corrects the weights that the classifiers had when this was made, so a model that
    is fine-tuned keeps what it knew. `seen` are the rows that may have shaped those weights.
    """

    def __init__(
        self, model: FusionModel, seen: Collection[Row] = (), solver: Solver = ridge.fit
    ) -> None:
        self.model, self._seen, self._solver = model, seen, solver
        self._before = {name: layer.get_weights() for name, layer in model.probes.items()}
        streams = model.spec.streams
        self._viewed = [name for name in model.probes if stem_of(streams[name]).gains_from_views]

    def fit(self, frozen: Frozen, data: Batches, gather: Gather = alone) -> None:
        if not self._before:
            return
        workers = len(gather(None))
        rows = some_of_each(data.rows, MOST_ROWS // workers)
        plain = replace(data, rows=rows, shuffle=False, augment=False, class_weights=None)
        views = min(ridge.MOST_TRIED // workers // len(rows) - 1, MOST_VIEWS) * bool(self._viewed)
        # By its first row, a group has one number on every worker.
        numbers = {row: own[0].number for own in groups_of(rows, "subject", None) for row in own}

        def shown() -> Iterator[Shown]:
            for view in range(1 + max(0, views)):
                fed = frozen.reading(replace(plain, augment=view > 0))
                for index in range(len(fed)):
                    (inputs, truth), own = fed.batch(index, view), plain.rows_in(index)
                    yield Shown(inputs, inputs, truth, [numbers[row] for row in own], view > 0)

        is_new = np.array([row not in self._seen for row in rows])
        self.fit_on(frozen.head, shown, is_new, data.class_weights, gather)

    def fit_on(
        self,
        head: FusionModel,
        shown: Showing,
        is_new: np.ndarray | None = None,
        class_weights: np.ndarray | None = None,
        gather: Gather = alone,
    ) -> None:
        """From batches of any origin, which `head` takes. Unless `is_new` says otherwise of a
        plain sample, earlier weights may have seen it.
        """
        if not self._before:
            return
        is_first = not any(layer.fits.numpy() for layer in self.model.probes.values())
        for name, layer in self.model.probes.items():
            layer.set_weights(self._before[name])
            if not layer.fits.numpy():
                self._measure(name, shown(), gather)
        found = defaultdict(list)
        for each in shown():
            inside = head.looked_into(each.fed)
            marks = one_hot(each.truth, inside["probabilities"]), each.groups
            for name, (features, present) in inside["probed"].items():
                if name in self._viewed or not each.is_augmented:
                    found[name].append(
                        (features, *marks, present, present & (not each.is_augmented))
                    )
        for name, batches in found.items():
            layer = self.model.probes[name]
            *own, present, counts = map(np.concatenate, zip(*batches, strict=True))
            if layer.fits.numpy():
                counts &= False if is_new is None else np.resize(is_new, len(counts))
            parts = (np.concatenate(gather(each[present])) for each in (*own, counts))
            if len((examples := ridge.Examples(*parts)).truth):
                self._solver(layer, examples)
                weights = np.ones(layer.classes) if class_weights is None else class_weights
                layer.shift.assign(np.log(np.maximum(weights, 1e-6)))
        if found and is_first:
            self.model.get_layer(COMBINATION).shares.assign(usual_shares(self.model))

    def _measure(self, name: str, shown: Iterable[Shown], gather: Gather) -> None:
        """Set the statistics that a stream's features rest on, each from those before it."""
        model, parts = self.model, self.model.parts.named
        own = [e for e in model.layers if isinstance(e, Measured) and parts[e.name].owner == name]
        if not own:
            return
        clips = (clip for each in shown for clip in each.fed[name] if not np.isnan(clip).all())
        sample = np.array(list(itertools.islice(clips, MEASURED_ROWS)), np.float32)
        shape = (-1, *model.input[name].shape[1:])
        sample = np.concatenate([each.reshape(shape) for each in gather(sample)])
        for layer in own if len(sample) else ():
            values = to_arrays(keras.Model(model.input[name], layer.input)(sample))
            layer.measure(np.ma.masked_invalid(values.astype(float)))
