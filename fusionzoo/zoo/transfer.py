"""Moves a trained model to other classes or streams, keeping the weights that still apply."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from fusionzoo.errors import SpecError, log
from fusionzoo.kinds import from_scratch
from fusionzoo.layers import EachTriple, Measured
from fusionzoo.models import COMBINATION, FusionModel, builder_named, fits
from fusionzoo.provenance import Rebuilt
from fusionzoo.spec import BACKGROUND, Spec, select_names, stream_name
from fusionzoo.streams import MOTION
from fusionzoo.zoo.heads import copy_head, mostly_stay, places_of
from fusionzoo.zoo.weights import named_weights


def adapt(
    source: FusionModel,
    classes: int | Iterable[object] | None = None,
    streams: str | Iterable[str] | None = None,
    spec: Spec | None = None,
    rename: Mapping[str, str] | None = None,
    precision: str | None = None,
    is_whole: bool = False,
) -> FusionModel:
    """With mostly new classes, the linear classifiers start afresh, unless it must stay whole."""
    rename = rename or {}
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
    if not any(each.source or each.encoder not in (None, MOTION) for each in renamed.values()):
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
    # A count of classes names none of them.
    is_comparable = target.task == source.spec.task and not isinstance(classes, Integral)
    places = places_of(target.classes, source.spec.classes if is_comparable else ())
    keeps_heads = any(
        places[at] is not None for at, n in enumerate(target.classes) if n != BACKGROUND
    )
    is_new_task = not (is_whole or mostly_stay(places))
    options = builder.carried(trained.options, source.spec, target, origins)
    options = builder.renewed(options, target) if is_new_task else options
    model: FusionModel = builder.build(target, precision=precision, **options)

    def counterpart(name: str) -> str | None:
        part = model.parts.named[name]
        owner = origins.get(part.owner) if part.owner in target.streams else part.owner
        return source.parts.find(owner, part.role)

    rebuilt = {}
    for layer in (layer for layer in model.layers if layer.weights and layer.name != COMBINATION):
        part, old = model.parts.named[layer.name], counterpart(layer.name)
        if old and part.head:
            given = source.get_layer(old), layer, places, target.task == "multi", part.mixes_classes
            if not (keeps_heads and copy_head(*given)):
                rebuilt[layer.name] = part
        elif old and fits(source.get_layer(old), layer):
            layer.set_weights(source.get_layer(old).get_weights())
        elif old and part.role == "backbone":
            raise SpecError(
                f"{part.owner} has other channels than its backbone takes. Give it the model's own."
            )
        elif not isinstance(layer, EachTriple | Measured):  # which need no training
            rebuilt[layer.name] = part
    for name, probe in model.probes.items():
        if is_new_task or any(part.owner == name for part in rebuilt.values()):
            probe.forget()
    olds = [counterpart(name) for name in model.blueprint.components]
    if keeps_heads and all(olds) and origins.keys() == target.streams.keys():
        layer, known = model.get_layer(COMBINATION), source.get_layer(COMBINATION)
        shares = known.shares.numpy()[[trained.components.index(str(old)) for old in olds]]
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
    is_alike = target == as_before.replace(classes=target.classes)
    if keeps_heads and is_alike and not rebuilt and source.reference:
        model.keep(source.reference.for_classes(places).for_streams(origins))
    own.provenance, own.remarks = trained.provenance, trained.remarks
    own.record(Rebuilt(list(rebuilt)))
    if not all(part.head for part in rebuilt.values()):
        log.warning("These layers are new and need training: %s.", ", ".join(rebuilt))
    # New layers need the full rate: at the lower one, pretraining gained half as much.
    model.recipe.compile(model, fine_tuning=not rebuilt and None not in places)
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
