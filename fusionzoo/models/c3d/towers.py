"""What the C3D family shares: options, each stream's way into a backbone, and its stages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

import keras

from fusionzoo import layers
from fusionzoo.backbones.registry import Preprocessing, Weights, backbone_named, cut
from fusionzoo.errors import SpecError, below, refuse_unknown, whole
from fusionzoo.kinds import from_scratch
from fusionzoo.layers.base import Tensor
from fusionzoo.models.base import (
    Components,
    FusionModel,
    check_buildable,
    classifier,
    stream_inputs,
)
from fusionzoo.models.blueprint import Blueprint
from fusionzoo.models.c3d import recipes
from fusionzoo.models.parts import Owner, Parts, fits
from fusionzoo.models.registry import Options, builder_named, register_builder
from fusionzoo.models.stems import stem_of
from fusionzoo.provenance import Source
from fusionzoo.spec import Spec
from fusionzoo.streams import Stream

TRUNK = "Trunk"

type Singles = Iterable[FusionModel] | Mapping[str, FusionModel]


def _carried(options: Options, old: Spec, new: Spec, origins: dict[str, str]) -> Options:
    """Fused weights go by a stream's place, so each keeps its own. New ones take what is free.

    A stream that is left alone keeps the others' networks, through which its own maps flow too.
    """
    if "order" not in options:
        return options
    renamed = {was: name for name, was in origins.items()}
    if len(new.streams) == 1:
        others = {k: v.to_dict() for k, v in old.streams.items() if k not in renamed}
        order = [renamed.get(was, was) for was in options["order"]]
        return {**options, "order": order, "absent": options.get("absent", {}) | others}
    options = {key: value for key, value in options.items() if key != "absent"}
    added = (name for name in new.streams if name not in origins)
    places = [renamed.get(was) or next(added, None) for was in options["order"]]
    return {**options, "order": [*filter(None, places), *added]}


c3d_builder = partial(register_builder, recipes=recipes.RECIPES, carried=_carried)


class Towers:
    """One copy of a clip backbone for each stream, to be run stage by stage.

    `order` is that in which the streams' maps are fused, or None if they never are.

    Args:
        recipe: `"default"` (a compact network around the motion) or `"paper"` (C3D, with SGD).
        backbone: A clip backbone's name. See `fz.list_backbones()`.
        weights: `"default"`, a checkpoint's name or path, or None for random ones.
        width: Scales the backbone's channel counts.
        focus: The side in pixels of the square around each clip's motion that the backbone
            sees. 0 gives it the whole frame, which is the default but for `c3d_compact`.
        policy: `"separate"` gives each stream's scores a loss, and `"joint"` only their mean.
            With `"separate_then_joint"`, `fz.fit` runs one after the other.
        stream_dropout: How often training hides a stream. By default 0.1 where maps are fused.
        init: Trained single-stream models, from `fz.build_c3d`, to start from.
        preprocessing: `[mean, std, bgr]`, in place of those that go with the weights.
        absent: Streams that have a network but no input, as when a fused model is cut to one.
    """

    def __init__(
        self,
        spec: Spec,
        order: Sequence[str] | None,
        /,
        *,
        recipe: str = "default",
        backbone: str | None = None,
        weights: Weights = "default",
        width: float = 1.0,
        focus: int | None = None,
        policy: str | None = None,
        stream_dropout: float | None = None,
        init: Singles = (),
        preprocessing: list[Any] | None = None,
        absent: Mapping[str, Any] = MappingProxyType({}),
    ) -> None:
        check_buildable(spec)
        self.spec = spec = from_scratch(spec)
        self.inputs, self.parts = stream_inputs(spec), Parts()
        self.streams = {**spec.streams, **{k: Stream.from_dict(v) for k, v in absent.items()}}
        self.order = list(order or self.streams)
        _check_streams(spec.replace(streams=self.streams), self.order)
        refuse_unknown("recipe", recipes.RECIPES, recipe)
        refuse_unknown("policy", recipes.POLICIES, policy := policy or recipes.POLICY[recipe])
        self.entry = backbone_named(backbone or recipes.BACKBONE[recipe], per="clip")
        self.singles = _by_stream(init, spec)
        covered = self.singles.keys() == spec.streams.keys()
        self.state, scale = self.entry.read(None if covered and weights == "default" else weights)
        if covered:
            preprocessing = next(iter(self.singles.values())).blueprint.options["preprocessing"]
        self.scale = Preprocessing(*preprocessing) if preprocessing else scale
        if focus is None:
            focus = self.entry.shape[1] if self.scale is None else 0
        if not 0 < width <= 4:
            raise SpecError(f"width must be above 0 and at most 4, not {width!r}.")
        if stream_dropout is None:
            stream_dropout = recipes.STREAM_DROPOUT[recipe] if order is not None else 0
        self.options: dict[str, Any] = {
            "recipe": recipe,
            "backbone": self.entry.name,
            # A preset holds the weights themselves, so it never needs the checkpoint again.
            "weights": None,
            "width": float(width),
            "focus": focus and whole("focus", focus, 1024),
            "policy": policy,
            "stream_dropout": below("stream_dropout", stream_dropout, 1),
            "preprocessing": self.scale and astuple(self.scale),
            **({} if order is None else {"order": self.order}),
            **({"absent": dict(absent)} if absent else {}),
        }
        self.source = self.state and f"{self.entry.name} ({Path(str(weights)).name})"
        self.masks: dict[str, Tensor] = {}
        self.maps = {name: self._entrance(name) for name in self.order}
        if stream_dropout and len(spec.streams) > 1:
            hide = layers.HideStreams(stream_dropout, name=self.parts.of("Streams")("hide"))
            shown = hide([[self.maps[name], self.masks[name]] for name in self.order])
            for name, (maps, mask) in zip(self.order, shown, strict=True):
                self.maps[name], self.masks[name] = maps, mask
        self._stages = {
            name: cut(self.entry.build(maps.shape[1:], self.state, width), self.entry.stages)
            for name, maps in self.maps.items()
        }

    def _entrance(self, name: str) -> Tensor:
        stream, frames, own = self.streams[name], self.inputs.get(name), self.parts.of(name)
        if frames is None:
            shape = (stream.length(self.spec.steps or 0), *stream.shape)
            missing = layers.Absent(shape, stream.dtype, name=own("absent"))
            frames = missing(next(iter(self.inputs.values())))
        is_depth, focus = stem_of(stream).is_depth, self.options["focus"]
        mask = self.masks[name] = layers.Presence(name=own("presence"))(frames)
        if len(stream.shape) == 2:
            frames = keras.layers.Reshape((*frames.shape[1:], 1), name=own("plane"))(frames)
        if focus:
            frames = layers.MotionCrop(focus, is_depth, name=own("focus"))([frames, mask])
        if self.scale is None:
            return layers.FrameFeatures(is_depth, name=own("features"))([frames, mask])[0]
        scale = layers.BackboneInput(stream.kind, **vars(self.scale), name=own("input"))
        return scale([frames, mask])

    def stage(self, stream: str, stage: str, own: Owner) -> keras.Model:
        """One stage of a stream's tower. It may be made once."""
        model = keras.Model(*self._stages[stream][stage], name=own(stage))
        is_recomputed = stage in self.entry.recomputed
        return layers.Recomputed(model, name=model.name) if is_recomputed else model

    def advance(self, stage: str) -> None:
        for name, maps in self.maps.items():
            self.maps[name] = self.stage(name, stage, self.parts.of(name))(maps)

    def scores(self, maps: Tensor, own: Owner) -> Components:
        if len(maps.shape) > 2:
            maps = keras.layers.GlobalAveragePooling3D(name=own("average"))(maps)
        masks = [self.masks[own.name]] if own.name in self.masks else self.masks.values()
        values, mask = layers.AsOneStep(name=own("summary"))([maps, *masks])
        return {own(): [classifier(self.spec, own)(values), mask]}

    def check_same_maps(self, stage: str) -> None:
        shapes = {name: tuple(maps.shape[1:]) for name, maps in self.maps.items()}
        if len(set(shapes.values())) > 1:
            raise SpecError(
                f"fusion needs maps of one shape, but after {stage} they are {shapes}. Give every "
                "stream the same size and multiple."
            )

    def finish(
        self, builder: str, components: Components | None = None, **options: Any
    ) -> FusionModel:
        """The model that averages `components`, by default the streams' own scores."""
        if components is None:
            scores = (self.scores(maps, self.parts.of(name)) for name, maps in self.maps.items())
            components = {name: each for own in scores for name, each in own.items()}
        blueprint = Blueprint(builder, self.spec, self.options | options)
        model = FusionModel.combining(self.inputs, components, self.parts, blueprint)
        for stream, single in self.singles.items():
            self._start_from(single, stream, model)
            blueprint.provenance = blueprint.provenance.joined(single.blueprint.provenance)
        if self.source:
            blueprint.record(Source(self.source))
        if self.source or self.singles.keys() == self.spec.streams.keys():
            model.recipe.compile(model, fine_tuning=True)
        return model

    def _start_from(self, single: FusionModel, stream: str, model: FusionModel) -> None:
        owners = (stream, TRUNK) if stream == self.order[0] else (stream,)
        roles = [*self.entry.stages, *["scores"] * (single.spec.classes == self.spec.classes)]
        for name, part in self.parts.named.items():
            if part.owner in owners and part.role in roles:
                layer = model.get_layer(name)
                source = single.part(min(single.spec.streams), part.role)
                if not (source and fits(source, layer)):
                    raise SpecError(
                        f"the model for {stream} does not fit at {part.role}. Build both with the "
                        "same backbone, width, focus and size."
                    )
                layer.set_weights(source.get_weights())


def _check_streams(spec: Spec, order: list[str]) -> None:
    for name, stream in spec.streams.items():
        if not stem_of(stream).is_pictures:
            raise SpecError(
                f"C3D models take pictures, but {name} is a {stream.kind} stream. Leave it out "
                "with streams= (--streams), or use GeThR-Net."
            )
    if not spec.steps:
        raise SpecError("C3D models take clips. Give the spec steps= in place of rate=.")
    if sorted(order) != sorted(spec.streams):
        raise SpecError(f"order must list each of {', '.join(spec.streams)} once, not {order}.")


def _by_stream(init: Singles, spec: Spec) -> dict[str, FusionModel]:
    given = (
        {min(each.spec.streams): each for each in init} if not isinstance(init, Mapping) else init
    )
    refuse_unknown("stream in init:", spec.streams, *given)
    for name, model in given.items():
        is_c3d = builder_named(model.blueprint.builder).recipes is recipes.RECIPES
        if len(model.spec.streams) != 1 or not is_c3d:
            raise SpecError(
                f"init takes models of one stream, from fz.build_c3d, but that for {name} is not."
            )
    return dict(given)
