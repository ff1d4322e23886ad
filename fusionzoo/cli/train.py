"""What `fusionzoo train` does between its options and the saved model."""

from typing import Any

import click
import keras

import fusionzoo as fz
from fusionzoo.data.infer import match_spec, read_overrides
from fusionzoo.data.labels import infer_classes, infer_task
from fusionzoo.data.manifest import Manifest, read_manifest
from fusionzoo.errors import SpecError
from fusionzoo.models import FusionModel, builder_named


def train_model(
    csv: str,
    source: str | None,
    *,
    builder: str | None,
    recipe: str | None,
    backbone: str | None,
    rename: dict[str, str],
    streams: str | None,
    kinds: dict[str, str],
    spec: str | None,
    epochs: int | None,
    seed: int,
) -> FusionModel:
    keras.utils.set_random_seed(seed)
    manifest = read_manifest(csv)
    overrides = read_overrides(spec) if spec else None
    if source is None:
        if rename:
            raise SpecError("--rename pairs a trained model's streams with yours. Add --from.")
        build = builder_named(builder or "gethr").build
        data = fz.MultimodalSequence(manifest, overrides, streams=streams, kinds=kinds, seed=seed)
        model = build(data.spec, recipe=recipe or "default", backbone=backbone)
    else:
        if builder or recipe or backbone:
            raise SpecError(
                "--from brings its own model. Leave out --model, --recipe and --backbone."
            )
        model = fz.load(source, rename=rename)
        if overrides or kinds:
            target = fz.MultimodalSequence(manifest, overrides, streams=streams, kinds=kinds).spec
        else:
            target = _spec_for(model, manifest, streams)
        if target != model.spec:
            model = fz.load(source, spec=target, rename=rename)
        data = fz.MultimodalSequence(manifest, model.spec, seed=seed)
    click.echo(repr(data).strip("<>").replace("MultimodalSequence", "Data"), err=True)
    fz.fit(model, data, epochs=epochs)
    return model


def _spec_for(model: FusionModel, manifest: Manifest, streams: str | None) -> Any:
    """The model's own preparation, for the manifest's classes and the streams that both have."""
    rows = manifest.subset(None).rows
    shared = [name for name in model.spec.streams if name in manifest.streams]
    if streams is None and len(shared) < len(model.spec.streams):
        match_spec(manifest, model.spec)  # refuses a stream under another name
    task = "multi" if model.spec.task == "multi" else infer_task(rows)
    classes = infer_classes(rows, task)
    spec = model.spec.select(streams or shared)
    same = set(classes) == set(spec.classes)
    return spec.replace(classes=spec.classes if same else classes, task=task)
