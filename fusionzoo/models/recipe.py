"""How a model is trained: its optimiser and loss, and the stages that `fz.fit` runs."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import keras

from fusionzoo.manifest.rows import Row
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.survey import Gather

if TYPE_CHECKING:
    from fusionzoo.models.base import FusionModel

WARM_UP = 0.08
# The length of a stage before or after the main one, as a share of it.
SHORT_STAGE = 0.25
# Of the usual updates, where every stream has pretrained features.
PRETRAINED_SHARE = 0.3

# The share of the compiled rate to use, by the progress from 0 to 1, the epoch and the update.
type Schedule = Callable[[float, int, int], float]


def warm_cosine(progress: float, epoch: int, update: int) -> float:
    return min(progress / WARM_UP, (1 + math.cos(math.pi * progress)) / 2)


@dataclass(frozen=True)
class Stage:
    """One run of Keras's `fit`, for a `share` of the epochs and on the rows that it `takes`.

    `learner(model)` is a context that gives what trains: the model, or another that shares its
    layers. `tunes` names a stream whose frozen backbone it changes. `then` gets the layers behind
    the frozen backbones, once they have trained, and plain batches for them.
    """

    name: str
    schedule: Schedule
    augment: bool
    share: float = 1.0
    most_rate: float = math.inf
    learner: Callable[[FusionModel], AbstractContextManager[FusionModel]] = nullcontext
    takes: Callable[[Row], bool] = lambda row: True
    tunes: str | None = None
    then: Callable[[FusionModel, Batches, Gather], None] | None = None


@dataclass(frozen=True)
class Recipe:
    """`optimizer(rate, fast)` makes one, given the weights that may learn faster.

    Training lasts about `updates` batches, within `epochs` = (fewest, most). `around(model, main)`
    gives the stages, of which the main one is the usual.
    """

    optimizer: Callable[[float, Sequence[Any]], Any]
    rate: float
    fine_tuning_rate: float
    schedule: Schedule
    updates: int
    epochs: tuple[int, int]
    label_smoothing: float = 0.0
    augment: bool = True
    batch_size: int | None = None
    weighs_components: bool = True
    around: Callable[[FusionModel, Stage], list[Stage]] = lambda model, main: [main]

    def stages(self, model: FusionModel) -> list[Stage]:
        return self.around(model, Stage("Training", self.schedule, self.augment))

    def epochs_for(self, model: FusionModel, batches: int) -> int:
        pretrained = [name for name, layer in model.probes.items() if not layer.rests]
        share = PRETRAINED_SHARE if len(pretrained) == len(model.spec.streams) else 1
        return min(max(round(share * self.updates / batches), self.epochs[0]), self.epochs[1])

    def compile(self, model: FusionModel, fine_tuning: bool = False) -> None:
        if model.spec.task == "multi":
            loss, metric = keras.losses.BinaryCrossentropy(), "binary_accuracy"
        else:
            loss = keras.losses.CategoricalCrossentropy(label_smoothing=self.label_smoothing)
            metric = "accuracy"
        rate = self.fine_tuning_rate if fine_tuning else self.rate
        fast = [name for name, part in model.parts.named.items() if part.fast]
        weights = [weight for name in fast for weight in model.get_layer(name).weights]
        model.compile(optimizer=self.optimizer(rate, weights), loss=loss, metrics=[metric])
