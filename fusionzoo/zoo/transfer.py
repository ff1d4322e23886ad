"""Moves a trained model to other classes or streams, keeping the weights that still apply."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from fusionzoo.errors import SpecError, log
from fusionzoo.kinds import from_scratch
from fusionzoo.models import COMBINATION, FusionModel, builder_named, fits
from fusionzoo.provenance import Rebuilt
from fusionzoo.spec import Spec, select_names, stream_name
from fusionzoo.zoo.weights import named_weights


def adapt(
    source: FusionModel,
    classes: int | Iterable[object] | None,
    streams: str | Iterable[str] | None,
    spec: Spec | None,
    rename: Mapping[str, str],
    precision: str | None = None,
) -> FusionModel:
    names = {name: name for name in (*source.spec.streams, *source.spec.columns)}
    select_names(rename, names)
    names.update({stream_name(old): stream_name(new) for old, new in rename.items()})
    if len(set(names.values())) < len(names):
        raise SpecError(f"rename gives two streams one name: {names}.")
    origins = {names[old]: old for old in source.spec.streams}
    renamed = {
        names[name]: stream.replace(source=stream.source and names[stream.source])
        for name, stream in source.spec.streams.items()
    }
    target = spec or source.spec.replace(streams=renamed)
    if not any(each.encoder or each.source for each in renamed.values()):
        target = from_scratch(target)  # as the model's own streams were prepared
    if streams is not None:
        target = target.select(streams)
    if classes is not None:
        target = target.replace(classes=classes)
    # A stream of another kind has nothing in common with its namesake.
    kinds = {name: stream.kind for name, stream in target.streams.items()}
    origins = {new: old for new, old in origins.items() if kinds.get(new) == renamed[new].kind}
    if not origins:
        raise SpecError(
            f"the model's streams ({', '.join(source.spec.streams)}) match none of "
            f"{', '.join(target.streams)}, so nothing would be kept. Pair them with rename=."
        )
    builder, trained = builder_named(source.blueprint.builder), source.blueprint
    target = target.ordered_like({name: renamed[name] for name in origins})
    options = builder.carried(trained.options, source.spec, target, origins)
    model: FusionModel = builder.build(target, precision=precision, **options)
    same_task = (target.classes, target.task) == (source.spec.classes, source.spec.task)
    keeps_heads = classes is None and same_task

    def counterpart(name: str) -> str | None:
        part = model.parts.named[name]
        owner = origins.get(part.owner) if part.owner in target.streams else part.owner
        return source.parts.find(owner, part.role)

    rebuilt = {}
    for layer in (layer for layer in model.layers if layer.weights and layer.name != COMBINATION):
        part, old = model.parts.named[layer.name], counterpart(layer.name)
        if old and fits(source.get_layer(old), layer) and (keeps_heads or not part.head):
            layer.set_weights(source.get_layer(old).get_weights())
        elif old and part.role == "backbone":
            raise SpecError(
                f"{part.owner} has other channels than its backbone takes. Give it the model's own."
            )
        else:
            rebuilt[layer.name] = part
    if keeps_heads and origins.keys() == target.streams.keys():
        places = [trained.components.index(str(counterpart(n))) for n in model.blueprint.components]
        layer, known = model.get_layer(COMBINATION), source.get_layer(COMBINATION)
        shares = known.shares.numpy()[places]
        layer.shares.assign(shares / shares.sum())
        layer.sharpness.assign(known.sharpness)

    def carried(by_stream: Mapping[str, Any]) -> dict[str, Any]:
        rescaled = [part.owner for part in rebuilt.values() if part.role == "standardize"]
        kept = {new: old for new, old in origins.items() if new not in rescaled}
        return {new: by_stream[old] for new, old in kept.items() if old in by_stream}

    own, measured = model.blueprint, trained.calibration
    own.public_backbones |= carried(trained.public_backbones)
    threshold = measured.threshold if keeps_heads else None
    ignored = [new for new, old in origins.items() if old in measured.ignored]
    own.calibration = replace(
        measured,
        ranges=carried(measured.ranges),
        threshold=threshold,
        clips=measured.clips and measured.clips.for_streams(origins),
        ignored=ignored if len(ignored) < len(target.streams) else (),
    )
    # A reference holds for the same heads, on the same inputs.
    as_before = source.spec.replace(streams={new: renamed[new] for new in origins})
    if keeps_heads and target == as_before and not rebuilt and source.reference:
        model.keep(source.reference.for_streams(origins))
    own.provenance, own.remarks = trained.provenance, trained.remarks
    own.record(Rebuilt(list(rebuilt)))
    if not all(part.head for part in rebuilt.values()):
        log.warning("These layers are new and need training: %s.", ", ".join(rebuilt))
    # New layers need the full rate: at the lower one, pretraining gained half as much.
    model.recipe.compile(model, fine_tuning=not rebuilt)
    return model


def in_float32(model: FusionModel) -> FusionModel:
    """The model itself, or a copy of one in mixed precision. Its weights are float32 already."""
    if model.compute_dtype == "float32":
        return model
    build = builder_named(model.blueprint.builder).build
    copy: FusionModel = build(model.spec, precision="float32", **model.blueprint.options)
    weights = named_weights(model)
    for name, weight in named_weights(copy).items():
        weight.assign(weights[name])
    copy.blueprint = model.blueprint
    copy.keep(model.reference)
    return copy
