"""Trains one model on fold after fold, for `compare` and `search`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import keras

from fusionzoo.diagnose import leaks
from fusionzoo.errors import SpecError, whole
from fusionzoo.manifest.labels import targets
from fusionzoo.models import FusionModel, build_optimizer
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.sequence import MultimodalSequence
from fusionzoo.pipeline.survey import alone
from fusionzoo.training.fit import HELD_OUT, run_recipe
from fusionzoo.training.inputs import for_spec, read_for
from fusionzoo.training.runner import Runner
from fusionzoo.training.workers import Workers


class Folds:
    """Subject-wise `splits`. A count of 1 is one hold-out: the `val` rows, if there are any.

    `rows` are the validated ones, fold by fold, and `truth` their targets. A stream whose presence
    gives the label away is left out, and `leaks` say so.
    """

    def __init__(
        self,
        data: Any,
        spec: Any,
        count: int,
        seed: int,
        allow_leaks: bool,
        pretrained: bool,
        **options: Any,
    ) -> None:
        if not isinstance(data, MultimodalSequence):
            data = MultimodalSequence(data, spec, pretrained=pretrained, **options)
        elif spec is not None or any(options.values()) or not pretrained:
            raise SpecError(
                "a MultimodalSequence has its spec already. Give spec=, streams=, kinds=, "
                "window= and pretrained= to it."
            )
        if data.spec.task == "continuous":
            raise SpecError(
                "methods are compared on clips. Without the continuous task, each span is one."
            )
        split, self.data = read_for(data.spec, data, seed)
        self.data.preload()
        split, self._contents, found = leaks.audit(split, None, self.data.loader)
        found += leaks.across_subjects(split.rows, self._contents)
        self.leaks = leaks.judged(found, allow_leaks)
        ignored, said = leaks.to_ignore(self.data, alone, allow_leaks)
        if ignored:
            kept = [name for name in data.spec.streams if name not in ignored]
            self.data = for_spec(self.data, self.data.spec.select(kept))
        self.leaks += said
        split = replace(split, ties=None) if allow_leaks else split
        if whole("folds", count, 1000) > 1:
            self.splits = split.folds("subject", count, seed)
        else:
            self.splits = [split.held_out("subject", HELD_OUT, seed).with_some_val()]
        self.spec, self.rows = self.data.spec, [row for each in self.splits for row in each.val]
        self.truth = targets(self.rows, self.spec)

    def train(
        self, model: FusionModel, epochs: int | None, share: float = 1.0
    ) -> Iterator[tuple[FusionModel, Batches, dict[str, list[float]]]]:
        """For each fold, while `model` holds what it taught: the model behind its frozen backbones,
        the validation set for that, and the history.

        The one model starts afresh each time, so that TensorFlow traces it only once. Without
        `epochs`, it trains for a `share` of its recipe's length.
        """
        data = self.data if model.spec == self.spec else for_spec(self.data, model.spec)
        data, blueprint = replace(data, shuffle=False, augment=False), model.blueprint
        size = model.recipe.batch_size or data.batch_size
        batches = math.ceil(len(self.splits[0].train) / size)
        usual = model.recipe.epochs_for(model, batches)
        length = whole("epochs", epochs or math.ceil(share * usual))
        build_optimizer(model)
        variables = [*model.variables, *model.optimizer.variables]
        start = [keras.ops.convert_to_numpy(variable).copy() for variable in variables]
        for split in self.splits:
            for variable, value in zip(variables, start, strict=True):
                variable.assign(value)
            model.blueprint = replace(blueprint)
            with Workers(model).scope():
                history = run_recipe(runner := Runner(model, split, data), self._contents, length)
            yield *runner.answering(split.val, whole=True), history.history
