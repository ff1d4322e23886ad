"""What `fusionzoo train` does between its options and the saved model."""

import shlex
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click
import keras

import fusionzoo as fz
from fusionzoo.diagnose.layout import layout_lines
from fusionzoo.errors import SpecError
from fusionzoo.manifest.matching import adapted_spec
from fusionzoo.manifest.reading import read_manifest
from fusionzoo.manifest.split import shaping
from fusionzoo.models import FusionModel, builder_named
from fusionzoo.models.gethr.configurations import CONFIGURATIONS
from fusionzoo.provenance import Command
from fusionzoo.training.checkpoints import discard
from fusionzoo.training.workers import Workers, strategy_from_environment
from fusionzoo.zoo.remote import without_secrets
from fusionzoo.zoo.replacing import check_can_save

DEFAULTS = "gethr", "default"


def train_and_save(given: SimpleNamespace) -> None:
    """`given` has the command's options."""
    out = given.out
    check_can_save(out, given.overwrite)
    named = {key: value for key in ("recipe", "backbone") if (value := getattr(given, key))}
    options = given.options | named
    if given.source and (given.builder or options):
        raise SpecError("--from has its model. Leave out --model, --recipe, --backbone, --option.")
    if given.rename and not given.source:
        raise SpecError("--rename pairs a trained model's streams with yours. Add --from.")
    with strategy_from_environment():
        keras.utils.set_random_seed(given.seed)
        model, data = _model_and_data(given, options)
    if given.unfreeze and not model.backbones:
        raise SpecError("--unfreeze trains a frozen backbone, and there is none. Add --backbone.")
    click.echo(repr(data).strip("<>").replace("MultimodalSequence", "Data"), err=True)
    for name, line in layout_lines(data.rows, data.batches.loader).items():
        click.echo(f"  {name}: {line}", err=True)
    for note in data.roles.manifest.notes:
        click.echo(f"Note: {note}", err=True)

    folder, finished = out.expanduser().absolute(), []

    def train(suffix: str, epochs: int | None, weigh: bool) -> None:
        store = folder.with_name(f"{folder.name}.{suffix}")
        shared = {
            k: getattr(given, k) for k in ("class_weight", "resume", "ongoing", "allow_leaks")
        }
        history = fz.fit(model, data, epochs=epochs, weigh=weigh, checkpoints=store, **shared)
        finished.append((store, history.checkpoint_run))

    train("checkpoints", given.epochs, weigh=True)
    if given.unfreeze:
        fz.unfreeze(model)
        train("unfrozen-checkpoints", given.unfreeze, weigh=False)
    if given.threshold is not None:
        model.blueprint.calibration = replace(model.calibration, threshold=given.threshold)
    workers = Workers(model)
    if not workers.index:
        model.blueprint.record(Command(_command()))
        fz.save(model, out, overwrite=given.overwrite)
        for checkpoints, run in finished:
            discard(checkpoints, run)
        click.echo(f"Saved the model to {out}.", err=True)
    workers.gather(None)  # a worker that left early would be taken for a failure


def _command() -> str:
    """For the card, which may be shared: with no full path, and no password in an address."""
    words = []
    for word in (word for word in sys.argv[1:] if word != "--resume"):
        option, equals, value = word.partition("=")
        is_pair = equals and (option.startswith("--") or option.isidentifier())
        is_json = value.startswith(("{", "["))
        words.append(
            f"{option}={_shareable(value)}" if is_pair and not is_json else _shareable(word)
        )
    return shlex.join(["fusionzoo", *words])


def _shareable(word: str) -> str:
    if "://" in word:
        return without_secrets(word)
    return Path(word).name if Path(word[:200]).is_absolute() else word


def _model_and_data(given: SimpleNamespace, options: dict[str, Any]) -> tuple[FusionModel, Any]:
    manifest = read_manifest(given.csv)
    batching = {"batch_size": given.batch_size, "seed": given.seed, "window": given.window}
    spec = {**(given.spec or {}), **({"task": given.task} if given.task else {})}
    if not given.source:
        build = builder_named(given.builder or "gethr").build
        is_papers = given.recipe in CONFIGURATIONS
        read = partial(fz.paper_data, given.recipe) if is_papers else fz.MultimodalSequence
        # Other models and recipes, and a chosen backbone, bring their own way to features.
        is_default = (given.builder or "gethr", options.get("recipe", "default")) == DEFAULTS
        batching["pretrained"] = given.pretrained and is_default and "backbone" not in options
        data = read(manifest, spec=spec, streams=given.streams, kinds=given.kinds, **batching)
        return build(data.spec, precision=given.precision, **options), data
    load = partial(fz.load, given.source, rename=given.rename, precision=given.precision)
    model = load()
    streams = model.spec.streams.values()
    if not given.pretrained and any(each.encoder or each.source for each in streams):
        raise SpecError(
            "the model of --from is built on pretrained parts. Leave out --no-pretrained."
        )
    target = adapted_spec(model.spec, shaping(manifest), given.streams, given.kinds, spec)
    model = model if target == model.spec else load(spec=target)
    # Equal streams may still differ in how their files are laid out.
    model.blueprint.spec = model.spec.with_streams(target.streams)
    return model, fz.MultimodalSequence(manifest, target, **batching)
