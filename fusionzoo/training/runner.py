"""Runs a recipe's stages one after another, numbered so that each can be resumed."""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras

from fusionzoo.errors import PresetError
from fusionzoo.manifest.rows import Row
from fusionzoo.manifest.split import Split
from fusionzoo.models import FusionModel, build_optimizer
from fusionzoo.models.frozen import Frozen, OnBehalf
from fusionzoo.models.probes import Probes
from fusionzoo.models.recipe import Stage
from fusionzoo.pipeline.batches import Batches
from fusionzoo.training.callbacks import Progress
from fusionzoo.training.checkpoints import Checkpoints
from fusionzoo.training.inputs import for_spec
from fusionzoo.training.schedule import Schedule
from fusionzoo.training.workers import Workers


class Runner:
    """`data` has the rows of both sides of `split`. `notes` are stored in each checkpoint."""

    def __init__(
        self,
        model: FusionModel,
        split: Split,
        data: Batches,
        checkpoints: Checkpoints | None = None,
        resume: bool = False,
        verbose: bool = False,
    ) -> None:
        self.model, self.split, self.checkpoints, self.verbose = model, split, checkpoints, verbose
        size = model.recipe.batch_size or data.batch_size
        self.data = replace(data, rows=split.train + split.val, batch_size=size)
        self.workers, self.stages = Workers(model), model.recipe.stages(model)
        self.saved = checkpoints.latest() if checkpoints and resume else None
        places = self.workers.gather(self.saved and (self.saved.stage, self.saved.epoch))
        if any(place != places[0] for place in places):
            raise PresetError("the workers found different checkpoints. Give them one folder.")
        self.notes = self.saved.notes if self.saved else {}
        self.unseen: Sequence[Row] = ()  # the validation rows that the model has never trained on
        self.probes = Probes(model)
        self._number, self._epochs_before = -1, 0
        self._frozen: Frozen | None = None

    def part(self, rows: Sequence[Row], data: Batches | None = None, **settings: Any) -> Batches:
        """This worker's share of `rows`, read and checked, in batches for one replica."""
        data, workers = self.data if data is None else data, self.workers
        part = replace(
            data,
            rows=workers.shard(rows, self.data.rows),
            batch_size=math.ceil(data.batch_size / workers.replicas),
            seed=data.seed + workers.index,
            **{"shuffle": False, "augment": False, **settings},
        )
        part.preload()
        return part

    def batches_of(self, part: Batches) -> int:
        """How many steps of all replicas together make an epoch."""
        return math.ceil(sum(self.workers.gather(len(part))) / self.workers.replicas)

    def answering(
        self, rows: Sequence[Row], augment: bool = False, whole: bool = False
    ) -> tuple[FusionModel, Batches]:
        """The model behind its frozen backbones, and batches of `rows` in order for that. They are
        this worker's share, unless `whole`.
        """
        frozen, part = self._cut(self.model), self.part(rows, class_weights=None, augment=augment)
        return frozen.head, frozen.reading(replace(part, rows=rows) if whole else part)

    def _cut(self, learner: FusionModel) -> Frozen:
        # Kept while one model learns, so that it is traced once and its backbones run once.
        if self._frozen is None or self._frozen.model is not learner:
            data = self.data if learner is self.model else for_spec(self.data, learner.spec)
            self._frozen, self._learning_from = Frozen(learner, data.loader, data.mirror), data
        return self._frozen

    def run(
        self,
        rows: Sequence[Row],
        epochs: int,
        val: Sequence[Row] = (),
        callbacks: Sequence[Any] = (),
        title: str | None = None,
    ) -> Any:
        """Every stage. Returns the last one's History, or None if a resumed run is past them.

        `val` and `callbacks` are for the stages in which the whole model learns.
        """
        history = None
        for stage in self.stages:
            length, taken = math.ceil(stage.share * epochs), list(filter(stage.takes, rows))
            self._number, self._epochs_before = self._number + 1, self._epochs_before + length
            if not taken or (self.saved and self._number < self.saved.stage):
                continue
            with stage.learner(self.model) as learner:
                extras = (val, callbacks) if learner is self.model else ((), ())
                named = replace(stage, name=title or stage.name)
                # Before the stage, or else after it has changed their features.
                is_frozen = len(self.model.frozen_backbones()) == len(self.model.backbones)
                if learner is self.model and is_frozen:
                    self._fit_probes(taken)
                history = self._fit(named, self._cut(learner), taken, length, *extras)
                if learner is self.model and not is_frozen:
                    self._fit_probes(taken)
                if stage.then:
                    stage.then(*self.answering(taken), self.workers.gather)
        return history

    def _fit_probes(self, rows: Sequence[Row]) -> None:
        if self.model.probes:
            self.probes.fit(self._cut(self.model), self.part(rows), self.workers.gather)

    def _fit(
        self,
        stage: Stage,
        frozen: Frozen,
        rows: Sequence[Row],
        epochs: int,
        val: Sequence[Row],
        callbacks: Sequence[Any],
    ) -> Any:
        head, workers, first = frozen.head, self.workers, 0
        augment = stage.augment or self.data.augment
        data = self.part(rows, self._learning_from, shuffle=True, augment=augment)
        held = self.answering(val)[1] if val else None
        build_optimizer(head)  # so that checkpoints hold its variables
        variables, batches = self._variables(head), self.batches_of(data)
        rates = Schedule(head.optimizer, stage, batches, epochs, callbacks)

        def save(epoch: int, logs: Any) -> None:
            if self.checkpoints and not workers.index:
                notes = {**self.notes, "rates": rates.state}
                self.checkpoints.write(self._number, epoch + 1, notes, variables)

        hooks = [rates, Progress(stage.name, epochs, self.verbose)]
        hooks.append(keras.callbacks.LambdaCallback(on_epoch_end=save))
        is_whole = head is self.model or not callbacks
        hooks += callbacks if is_whole else [OnBehalf(callbacks, self.model)]
        try:
            if self.saved and self._number == self.saved.stage:
                self.saved.restore(variables)
                first, rates.state = self.saved.epoch, self.notes["rates"]
                if self.verbose:
                    print(f"{stage.name}: resuming after epoch {first}/{epochs}", file=sys.stderr)
            # Keras's own `fit`, since ours would note a run on unknown data.
            return keras.Model.fit(
                head,
                workers.dataset(frozen.reading(data), self._epochs_before - epochs + first),
                initial_epoch=first,
                epochs=epochs,
                steps_per_epoch=batches,
                callbacks=hooks,
                verbose=0,
                shuffle=False,
                validation_data=workers.dataset(held) if held else None,
                validation_steps=self.batches_of(held) if held else None,
            )
        finally:
            rates.restore()

    def _variables(self, head: FusionModel) -> list[Any]:
        """Without the backbones that stay frozen, which would only make every checkpoint large."""
        model, tuned = self.model, [stage.tunes for stage in self.stages]
        others = (each for name, each in model.frozen_backbones().items() if name not in tuned)
        still = {id(weight) for each in others for weight in each.weights}
        owners = (model, model.optimizer, head, head.optimizer)
        found = {id(each): each for owner in owners for each in owner.variables}
        return [each for key, each in found.items() if key not in still]
