"""Moves a trained model to other classes or streams, keeping the weights that still apply."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fusionzoo.errors import SpecError
from fusionzoo.models import FusionModel, builder_named
from fusionzoo.models.base import COMBINATION
from fusionzoo.spec import Spec, select_names, stream_name
from fusionzoo.zoo.weights import named_weights

log = logging.getLogger("fusionzoo")


def adapt(
    source: FusionModel,
    classes: int | Iterable[object] | None,
    streams: str | Iterable[str] | None,
    spec: Spec | None,
    rename: Mapping[str, str],
    precision: str | None = None,
) -> FusionModel:
    select_names(rename, source.spec.streams)
    names = {name: name for name in source.spec.streams}
    names.update({stream_name(old): stream_name(new) for old, new in rename.items()})
    origins = {new: old for old, new in names.items()}
    if len(origins) < len(names):
        raise SpecError(f"rename gives two streams one name: {names}.")
    target = spec or source.spec.replace(
        streams={names[name]: stream for name, stream in source.spec.streams.items()}
    )
    if streams is not None:
        target = target.select(streams)
    if classes is not None:
        target = target.replace(classes=classes)
    # A stream of another kind has nothing in common with its namesake.
    origins = {
        new: old
        for new, old in origins.items()
        if new in target.streams and target.streams[new].kind == source.spec.streams[old].kind
    }
    if not origins:
        raise SpecError(
            f"the model's streams ({', '.join(source.spec.streams)}) match none of "
            f"{', '.join(target.streams)}, so nothing would be kept. Pair them with rename=."
        )
    options = {
        key: {new: value[old] for new, old in origins.items()} if isinstance(value, dict) else value
        for key, value in source.blueprint.options.items()
    }
    if source.blueprint.builder == "gethr":  # a new stream's backbone is not copied from anywhere
        options["weights"] = dict.fromkeys(origins)
    if target.task == "continuous" != source.spec.task:
        options.pop("look_ahead", None)
    model: FusionModel = builder_named(source.blueprint.builder).build(
        target, precision=precision, **options
    )
    same_task = (target.classes, target.task) == (source.spec.classes, source.spec.task)
    keeps_heads = classes is None and same_task

    old_layers, rebuilt = {layer.name: layer for layer in source.layers}, []
    for layer in model.layers:
        if not layer.weights or layer.name == COMBINATION:
            continue
        owner, _, part = layer.name.partition("-")
        old = old_layers.get(layer.name)
        if owner in target.streams:
            old = old_layers.get(f"{origins[owner]}-{part}") if owner in origins else None
        if old and _shapes(old) == _shapes(layer) and (keeps_heads or not part.endswith("scores")):
            layer.set_weights(old.get_weights())
        elif part == "backbone" and old:
            raise SpecError(
                f"{owner} has other channels than its backbone takes. Give it the model's own."
            )
        else:
            rebuilt.append(layer.name)
    if keeps_heads and origins.keys() == target.streams.keys():
        _keep_combination(source, model, origins)

    notes = model.notes
    notes.update({key: value for key, value in source.notes.items() if key in ("source", "events")})
    if not keeps_heads and "events" in notes:
        notes["events"] = {
            key: value for key, value in notes["events"].items() if key != "threshold"
        }
    for key in ("ranges", "public_backbones"):
        fitting = {new: old for new, old in origins.items() if f"{new}-standardize" not in rebuilt}
        kept = {
            new: source.notes[key][old]
            for new, old in fitting.items()
            if old in source.notes.get(key, ())
        }
        notes[key] = {**notes.get(key, {}), **kept}
    notes["rebuilt"] = rebuilt
    if any(not name.endswith("scores") for name in rebuilt):
        log.warning(
            "These layers are new and need training: %s. The rest were kept.", ", ".join(rebuilt)
        )
    # New layers need the full rate: at the lower one, pretraining gained half as much.
    model.recipe.compile(model, fine_tuning=not rebuilt)
    return model


def _shapes(layer: Any) -> list[tuple[int, ...]]:
    return [tuple(weight.shape) for weight in layer.weights]


def _keep_combination(source: FusionModel, model: FusionModel, origins: dict[str, str]) -> None:
    old = source.combination_weights
    parts = (name.partition("-") for name in model.blueprint.components)
    shares = np.array([old[origins.get(owner, owner) + dash + part] for owner, dash, part in parts])
    layer = model.get_layer(COMBINATION)
    layer.shares.assign(shares / shares.sum())
    layer.sharpness.assign(source.get_layer(COMBINATION).sharpness)


def in_float32(model: FusionModel) -> FusionModel:
    """The model itself, or a copy of one in mixed precision. Its weights are float32 already."""
    if model.compute_dtype == "float32":
        return model
    copy: FusionModel = builder_named(model.blueprint.builder).build(
        model.spec, precision="float32", **model.blueprint.options
    )
    weights = named_weights(model)
    for name, weight in named_weights(copy).items():
        weight.assign(weights[name])
    copy.notes.update(model.notes)
    return copy
