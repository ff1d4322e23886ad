"""`fz.fit`: the whole training recipe."""

import copy
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import keras

from fusionzoo.data import splits
from fusionzoo.data.labels import names_in
from fusionzoo.data.manifest import ManifestSource
from fusionzoo.data.sequence import MultimodalSequence
from fusionzoo.errors import DataError, SpecError
from fusionzoo.models import FusionModel
from fusionzoo.streams import whole
from fusionzoo.training.callbacks import Progress, Schedule
from fusionzoo.training.combination import fit_combination

HELD_OUT = 0.25
# The length of a stage before or after the main one, as a share of it.
SHORT_STAGE = 0.25
# Fewer held-out samples than this could not move the weights from uniform.
FEWEST_HELD_OUT = 10

log = logging.getLogger("fusionzoo")

Data: TypeAlias = MultimodalSequence | ManifestSource


def fit(
    model: FusionModel,
    train: Data,
    val: Data | None = None,
    *,
    epochs: int | None = None,
    seed: int | None = None,
    callbacks: Sequence[Any] = (),
    verbose: bool = True,
) -> Any:
    """Train with the model's recipe, and fit its combination weights. Returns Keras's History.

        fz.fit(model, "mine.csv")

    With `val`, or `val` rows in the manifest, those rows set the combination weights and are
    never trained on. Otherwise a short first stage holds out a quarter of the subjects for that,
    and the main stage trains on every row. `test` rows are never read.

    The compiled optimiser and loss are used, and the schedule scales the compiled learning rate.
    `epochs` defaults to what suits the amount of data. `seed` sets the order and augmentation;
    `keras.utils.set_random_seed`, called before building, sets the rest.
    """
    if not isinstance(model, FusionModel):
        raise SpecError(
            f"fz.fit takes a model from fz.load or a builder, not {type(model).__name__}."
        )
    data = _for_model(train, model, seed)
    if data.manifest.has("test"):
        raise DataError("the training data includes test rows. Read it without subset=.")
    if val is None and data.manifest.has("val") and data.manifest.has("train"):
        data.preload()
        data, val = data.split()
    held = None if val is None else _for_model(val, model, seed)
    if held is not None and held.manifest.has("test"):
        raise DataError(
            "validation data sets the combination weights, so it must have no test rows."
        )
    data.batch_size = model.recipe.batch_size or data.batch_size
    missing = data.preload()
    _check_coverage(data, missing)
    epochs = model.recipe.epochs_for(len(data)) if epochs is None else whole("epochs", epochs)

    def run(rows: Sequence[Any], stage: str, length: int, **options: Any) -> Any:
        batches = data.with_rows(rows, training=True)
        batches.augment = model.recipe.augment or data.augment
        batches.epoch = 0 if stage == "Training" else epochs  # each stage draws its own changes
        schedule = Schedule(model.optimizer, model.recipe.schedule, len(batches), length)
        hooks = [schedule, Progress(stage, length, verbose), *options.pop("callbacks", ())]
        try:
            # One endless stream, so that the next epoch's batches load during this one.
            return model.fit(
                batches.to_dataset().repeat().prefetch(2),
                epochs=length,
                steps_per_epoch=len(batches),
                callbacks=hooks,
                verbose=0,
                shuffle=False,
                **options,
            )
        finally:
            schedule.restore()

    if not model.optimizer.built:  # or TensorFlow traces the training step twice
        model.optimizer.build(model.trainable_variables)
    accuracies, extras = None, {"callbacks": callbacks}
    weighs = model.recipe.weighs_components and len(model.blueprint.components) > 1
    if held is not None:
        held = held.with_rows(held.rows, training=False)
        held.preload()
        extras["validation_data"] = held.to_dataset()
    elif weighs:
        kept, out = splits.hold_out(data.rows, "subject", HELD_OUT, data.seed)
        if len(out) >= FEWEST_HELD_OUT:
            run(kept, "Weighing components", math.ceil(SHORT_STAGE * epochs))
            accuracies = fit_combination(model, data.with_rows(out, training=False))
    history = run(data.rows, "Training", epochs, **extras)
    if model.blueprint.options.get("policy") == "separate_then_joint":
        with _jointly(model):
            history = run(data.rows, "Training jointly", math.ceil(SHORT_STAGE * epochs), **extras)
    if held is not None and weighs:
        accuracies = fit_combination(model, held)

    # The spec is the same but for the names of table columns, which the model now knows.
    model.blueprint.spec = data.spec
    model.blueprint.notes["training"] = {
        "samples": len(data.rows),
        "subjects": len({row.subject for row in data.rows} - {""}),
        "epochs": epochs,
        "seed": data.seed,
        "held_out_accuracy": accuracies,
    }
    return history


@contextmanager
def _jointly(model: FusionModel) -> Iterator[None]:
    """Fine-tune on the loss of the combined answer."""
    rate, recipe = model.optimizer.learning_rate, model.recipe
    compiled = float(rate.numpy())
    try:
        if isinstance(rate, keras.Variable):
            rate.assign(min(compiled, recipe.fine_tuning_rate))
        model.trains_jointly, model.train_function, model.test_function = True, None, None
        yield
    finally:
        if isinstance(rate, keras.Variable):
            rate.assign(compiled)
        model.trains_jointly, model.train_function, model.test_function = False, None, None


def _for_model(data: Data, model: FusionModel, seed: int | None) -> MultimodalSequence:
    """Whatever spec the data came with, it is read as the model needs it."""
    if not isinstance(data, MultimodalSequence):
        result = MultimodalSequence(data, model.spec)
    elif data.spec.to_dict() == model.spec.to_dict():
        result = copy.copy(data)
    else:
        result = MultimodalSequence(
            data.manifest,
            model.spec,
            subset="all",
            batch_size=data.batch_size,
            augment=data.augment,
            mirror=data.mirror,
            seed=data.seed,
            cache=data.loader.cache is not None,
        )
    if not result.labelled:
        raise DataError(f"{result.manifest.name}: training needs labels. Add a column named label.")
    result.seed = result.seed if seed is None else seed
    return result


def _check_coverage(data: MultimodalSequence, missing: dict[str, int]) -> None:
    for name, count in missing.items():
        if count == len(data.rows):
            raise DataError(
                f"{data.manifest.name}: {name} is missing in every training row, so that part of "
                "the model would not learn. Leave the stream out with streams= (--streams)."
            )
    seen = {name for row in data.rows for name in names_in(row, data.spec.task)}
    if unseen := [name for name in data.spec.classes if name not in seen]:
        log.warning("No training row has the class %s.", ", ".join(unseen))
