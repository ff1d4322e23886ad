"""`fz.fit`: the whole training recipe."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fusionzoo.diagnose.leaks import audit, judged
from fusionzoo.errors import SpecError, log, whole
from fusionzoo.files import PathLike
from fusionzoo.manifest.split import Split
from fusionzoo.models import FusionModel, build_optimizer
from fusionzoo.models.familiarity.noting import ignore_telltales, take_note
from fusionzoo.models.probes import Probes
from fusionzoo.models.recipe import SHORT_STAGE
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.contents import Contents
from fusionzoo.provenance import Provenance, Source, Training
from fusionzoo.training import calibration, inputs
from fusionzoo.training.checkpoints import Checkpoints
from fusionzoo.training.combination import fit_combination
from fusionzoo.training.inputs import ClassWeight, Data
from fusionzoo.training.runner import Runner
from fusionzoo.training.workers import Workers

HELD_OUT = 0.25
# Fewer held-out samples than this could not move the weights from uniform.
FEWEST_HELD_OUT = 10


def fit(
    model: FusionModel,
    train: Data,
    val: Data | None = None,
    *,
    epochs: int | None = None,
    seed: int | None = None,
    class_weight: ClassWeight = None,
    weigh: bool = True,
    ongoing: bool | None = None,
    allow_leaks: bool = False,
    checkpoints: PathLike | None = None,
    resume: bool = False,
    callbacks: Sequence[Any] = (),
    verbose: bool = True,
) -> Any:
    """Train with the model's recipe, and fit its combination weights. Returns Keras's History.

        fz.fit(model, "mine.csv")

    With `val`, or `val` rows in the manifest, those rows set the combination weights and the
    scores, and are never trained on. Otherwise a short first stage holds out a quarter of the
    subjects for that, and the main stage trains on every row. Only recordings that the model has
    never trained on count as held out, and `test` rows are only searched for leaks. The compiled
    optimiser and loss are used, and the schedule scales the compiled learning rate.

    Args:
        epochs: By default, what suits the amount of data.
        seed: Sets the order and augmentation. `keras.utils.set_random_seed`, called before
            building, sets the rest.
        class_weight: `"balanced"`, or weights by class name.
        weigh: Whether to fit the combination weights.
        ongoing: Whether the clips show activities that go on, or single gestures. By default,
            their course tells. `fz.predict` slides a model of the first over long recordings.
        allow_leaks: Only warn of the same data on both sides, and of a stream whose presence
            gives the label away.
        checkpoints: A folder for the state after each epoch.
        resume: Go on from the last checkpoint of this same call, if there is one.
    """
    inputs.check_model(model, "fz.fit")
    if resume and checkpoints is None:
        raise SpecError("resume needs the folder that was given as checkpoints=.")
    split, data = inputs.read_for(model.spec, train, seed)
    other, held = (None, data) if val is None else inputs.read_for(model.spec, val)
    if not held.loader.cache.limit:
        data.loader.cache = held.loader.cache
    split, contents, leaks = audit(split, other, data.loader)
    said = judged(leaks, allow_leaks)
    epochs = None if epochs is None else whole("epochs", epochs)
    weigh = weigh and model.recipe.weighs_components and len(model.blueprint.components) > 1
    store = None
    if checkpoints is not None:
        settings = [epochs, str(class_weight), weigh, allow_leaks]
        store = Checkpoints(checkpoints, [*settings, _identity(model, split, data, contents)])
    with Workers(model).scope():
        runner = Runner(model, split, data, store, resume, verbose)
        if split.val:
            runner.part(split.val)  # its problems are reported before any training
        own = runner.part(split.train)
        said += ignore_telltales(model, own, runner.workers.gather, allow_leaks)
        calibration.meanwhile(runner)
        history = run_recipe(runner, contents, epochs, class_weight, weigh, callbacks, said)
        calibration.settle(runner, runner.unseen, runner.notes.get("evidence"))
    if (clips := model.calibration.clips) and ongoing is not None:
        clips = replace(clips, ongoing=ongoing)
        model.blueprint.calibration = replace(model.calibration, clips=clips)
    history.checkpoint_run = store and store.run
    return history


def run_recipe(
    runner: Runner,
    contents: Contents,
    epochs: int | None,
    class_weight: ClassWeight = None,
    weigh: bool = False,
    callbacks: Sequence[Any] = (),
    leaks: Sequence[str] = (),
) -> Any:
    model, split, data, blueprint = runner.model, runner.split, runner.data, runner.model.blueprint
    own, workers, notes = runner.part(split.train, shuffle=True), runner.workers, runner.notes
    inputs.check_coverage(split, own, workers)
    runner.data = replace(data, class_weights=inputs.class_weights(class_weight, own, workers))
    take_note(model, own, workers.gather)
    epochs = epochs or model.recipe.epochs_for(model, runner.batches_of(own))
    build_optimizer(model)  # for every layer that a later plain `fit` may train

    # A resumed run's weights are the checkpoint's, and so is their past.
    past = Provenance.from_dict(notes.setdefault("past", blueprint.provenance.to_dict()))
    blueprint.provenance = past.having_seen(contents.pieces(split.train))
    runner.unseen = contents.new_to(past, split.val)
    seen = set(split.train).difference(contents.new_to(past, split.train))
    runner.probes = Probes(model, seen)
    if weigh and not split.val:
        trial = split.held_out("subject", HELD_OUT, data.seed, seen)
        short = math.ceil(SHORT_STAGE * epochs)
        is_enough = len(trial.val) >= FEWEST_HELD_OUT * workers.count
        if is_enough and runner.run(trial.train, short, title="Weighing components"):
            notes["accuracy"] = fit_combination(model, *runner.answering(trial.val), workers)
            notes["evidence"] = calibration.trial_evidence(runner, trial.train, trial.val)
    history = runner.run(split.train, epochs, split.val, callbacks)
    if weigh and runner.unseen:
        notes["accuracy"] = fit_combination(model, *runner.answering(runner.unseen), workers)
    elif weigh and split.val:
        log.warning("The model had trained on the validation rows, so they weighed nothing.")
    # Where the past is not all known, the held-out rows may have been in it.
    accuracy = notes.get("accuracy") if past.is_complete else None
    step = Training.on(split.train, data.seed, leaks)
    blueprint.record(replace(step, epochs=epochs, held_out_accuracy=accuracy))
    return history


def _identity(model: FusionModel, split: Split, data: Batches, contents: Contents) -> list[Any]:
    """What a checkpoint must share with a run. Files count by their contents, not their paths."""
    rows = [
        [
            (contents.digests(r), r.label, r.subject, r.start, r.end, r.offsets, r.rates)
            for r in side
        ]
        for side in (split.train, split.val)
    ]
    own = model.blueprint
    sources = [step.name for step in own.provenance.steps if isinstance(step, Source)]
    shapes = [tuple(variable.shape) for variable in model.trainable_variables]
    reading = [data.spec.to_dict(), data.seed, data.batch_size, data.augment, data.mirror]
    return [rows, reading, sources, own.builder, own.options, shapes]
