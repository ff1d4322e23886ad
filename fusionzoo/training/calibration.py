"""`fz.calibrate`, and the steps of `fz.fit` that make a model's scores honest."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from fusionzoo.diagnose.leaks import audit, judged
from fusionzoo.manifest.rows import Row
from fusionzoo.models import FusionModel
from fusionzoo.models.familiarity.fitting import Evidence, Study
from fusionzoo.models.familiarity.keeping import Pending, evidence_of, studied
from fusionzoo.models.familiarity.noting import take_note
from fusionzoo.models.familiarity.showing import Shown, shown_from
from fusionzoo.pipeline.survey import Gather, alone
from fusionzoo.training import inputs
from fusionzoo.training.combination import fit_threshold
from fusionzoo.training.inputs import Data
from fusionzoo.training.runner import Runner


def calibrate(model: FusionModel, train: Data, val: Data | None = None) -> FusionModel:
    """Teach a model what its training data looks like, so that it scores other input low.

        fz.save(fz.calibrate(fz.load("older"), "mine.csv"), "newer")

    `fz.fit` and `model.fit` do this themselves. It is for a model from an earlier release, or from
    a training loop of your own. No weight changes, and a continuous model gets a new threshold.

    Args:
        train: The data that trained the model.
        val: Rows of other subjects, if the manifest has no `val` rows. Without any, the scores
            are cautious.
    """
    inputs.check_model(model, "fz.calibrate")
    split, data = inputs.read_for(model.spec, train)
    other = None if val is None else inputs.read_for(model.spec, val)[0]
    split, contents, leaks = audit(split, other, data.loader)
    judged(leaks, allowed=False)
    runner, own = Runner(model, split, data), model.blueprint
    take_note(model, runner.part(split.train), rescale=False)
    unseen = contents.new_to(own.provenance, split.val)
    own.provenance = own.provenance.having_seen(contents.pieces(split.train))
    settle(runner, unseen)
    return model


def _shown(runner: Runner, rows: Sequence[Row], augment: bool) -> tuple[Any, Iterator[Shown]]:
    head, fed = runner.answering(rows, augment)
    return head, shown_from(runner.part(rows), fed, augment)


def _study(runner: Runner, rows: Sequence[Row], gather: Gather) -> Study | None:
    return studied(runner.model, *_shown(runner, rows, runner.model.recipe.augment), gather)


def meanwhile(runner: Runner) -> None:
    """For a model that is saved or asked before training ends. Other workers may not be asking."""
    runner.model.keep(Pending(runner.model, lambda: _study(runner, runner.split.train, alone)))


def trial_evidence(runner: Runner, train: Sequence[Row], held: Sequence[Row]) -> Any:
    """What the first stage's held-out rows show, in a form that a checkpoint can hold."""
    study = _study(runner, train, gather := runner.workers.gather)
    found = evidence_of(runner.model, study, *_shown(runner, held, False), gather, is_final=False)
    return found and asdict(found)


def settle(runner: Runner, held: Sequence[Row], earlier: Any = None) -> None:
    """Give the trained model its reference, by `held` rows or else by an `earlier` stage's."""
    model, rows, workers = runner.model, runner.split.train, runner.workers
    study, evidence = _study(runner, rows, workers.gather), earlier and Evidence(**earlier)
    if held:
        evidence = evidence_of(model, study, *_shown(runner, held, False), workers.gather)
    model.keep(study.settled(evidence) if study else None)
    if model.spec.task == "continuous":
        threshold = fit_threshold(model, runner.part(rows, class_weights=None), workers)
        model.blueprint.calibration = replace(model.calibration, threshold=threshold)
