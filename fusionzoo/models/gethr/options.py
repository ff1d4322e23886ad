"""Checks GeThR-Net's options, and fills in those that were left to the recipe."""

from collections.abc import Mapping
from typing import Any

from fusionzoo.backbones.registry import backbone_named
from fusionzoo.errors import SpecError, below, refuse_unknown, whole
from fusionzoo.kinds import from_scratch
from fusionzoo.models.gethr import recipes
from fusionzoo.models.gethr.extractors import PLAIN
from fusionzoo.models.gethr.methods import JOINT_SIZES, METHODS
from fusionzoo.models.registry import Options
from fusionzoo.spec import Spec, select_names, stream_name
from fusionzoo.streams import MOTION

SIZES_OR_ZERO = ("stem_filters", "lstm_steps", "fc7_units", "focus")
LIMITS = {"dropout": 1, "stream_dropout": 1, "look_ahead": 60, "backbone_width": 4}


def resolve(spec: Spec, given: dict[str, Any]) -> dict[str, Any]:
    refuse_unknown("recipe", recipes.RECIPES, given["recipe"])
    defaults = recipes.sizes(given["recipe"], spec)
    if backbone := given.pop("backbone", None):
        kinds = backbone_named(backbone, per="frame").kinds
        taken = [name for name, stream in spec.streams.items() if stream.kind in kinds]
        defaults["features"].update(dict.fromkeys(taken, backbone))
    defaults["weights"] = dict.fromkeys(spec.streams, "default")
    options = {**defaults, **given, "method": method_named(given["method"], spec)}
    for name in ("units", "features", "weights"):
        options[name] = {**defaults[name], **_by_stream(options[name], spec)}
    options["units"] = {name: whole("units", size, 8192) for name, size in options["units"].items()}
    for name in (*JOINT_SIZES, *SIZES_OR_ZERO):
        absent = name in SIZES_OR_ZERO and options[name] == 0
        options[name] = 0 if absent else whole(name, options[name], 8192)
    if options["focus"] and not spec.steps:
        raise SpecError(
            "focus looks at a whole clip, so it needs steps=. Set a crop in the spec instead."
        )
    if options["stem_filters"]:
        if given.get("fc7_units"):
            raise SpecError("fc7_units takes the place of the stems. Give stem_filters=0 too.")
        options["fc7_units"] = 0
    for name, limit in LIMITS.items():
        options[name] = below(name, options[name], limit)
    options["probes"] = bool(options["probes"] and spec.steps)
    for name, features in options["features"].items():
        if features == MOTION and not options["probes"]:  # nothing else would use it
            options["features"][name] = PLAIN
    refuse_unknown("pooling", ("linear", "geometric"), options["pooling"])
    return options


def spec_taken(spec: Spec, given: dict[str, Any]) -> Spec:
    """Without the pretrained parts that were inferred for the default recipe, where the options
    ask for others.
    """
    if given["recipe"] != "default":
        return from_scratch(spec)
    chosen = set(map(stream_name, own if isinstance(own := given.get("features"), Mapping) else ()))
    spare = [
        name
        for name, each in spec.streams.items()
        if each.encoder and each.source in spec.streams and name not in chosen
        if each.source in chosen or given.get("backbone") or isinstance(own, str)
    ]
    return spec.select([name for name in spec.streams if name not in spare]) if spare else spec


def with_encoders(spec: Spec, options: Options) -> Spec:
    """So that a model's spec says truly which of its sensors go through the motion encoder."""
    streams = {
        name: stream.replace(encoder=MOTION if options["features"][name] == MOTION else None)
        for name, stream in spec.streams.items()
        if (stream.encoder == MOTION) != (options["features"][name] == MOTION)
    }
    return spec.with_streams(streams) if streams else spec


def method_named(given: str, spec: Spec) -> str:
    """From a method's name, or its letter."""
    names = {name: name for name in METHODS}
    alone = {each.alone[0]: name for name, each in METHODS.items() if each.alone}
    names |= alone | {each.letter: name for name, each in METHODS.items() if each.letter}
    refuse_unknown("method", names, given)
    if given in alone and len(spec.streams) > 1:
        raise SpecError(f"method {given!r} takes one stream. Choose it with streams= (--streams).")
    return names[given]


def carried(options: Options, old: Spec, new: Spec, origins: dict[str, str]) -> Options:
    kept = {
        key: {name: options[key][was] for name, was in origins.items()}
        for key in ("units", "features")
    }
    for name, features in kept["features"].items():
        if features == MOTION and not getattr(new.streams[name], "vectors", False):
            kept["features"][name] = PLAIN
    # The backbone of a stream that stays is copied, and only a new one's is fetched.
    options = {**options, **kept, "weights": dict.fromkeys(origins)}
    if new.task == "continuous" != old.task:
        del options["look_ahead"]
    return options


def renewed(options: Options, spec: Spec) -> Options:
    """A model from before the linear classifiers gets them, with the encoder for worn sensors."""
    if options["probes"] or options["recipe"] != "default":
        return options
    features = {
        name: MOTION if own == PLAIN and getattr(spec.streams[name], "vectors", False) else own
        for name, own in options["features"].items()
    }
    return {**options, "probes": True, "features": features}


def _by_stream(value: Any, spec: Spec) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(spec.streams, value)
    select_names(value, spec.streams)
    return {stream_name(name): own for name, own in value.items()}
