"""The one registry of backbones, which every builder reads."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fusionzoo.backbones.checkpoints import State, assign, load_state, read_state
from fusionzoo.backbones.hub import wrapped
from fusionzoo.downloads import Checkpoint
from fusionzoo.errors import SpecError, refuse_unknown, unknown
from fusionzoo.files import PathLike
from fusionzoo.layers.base import Tensor

PIXELS = "pixels from 0 to 255"
TRIPLE = "triple"
PATCHES, TIME = "a class token and patches", "tokens over time"

type Weights = PathLike | None
# `make(input, width, top)` gives the features, or with `top` the checkpoint's own class scores.
type Make = Callable[[Tensor, float, bool], Tensor]


@dataclass(frozen=True)
class Preprocessing:
    """Pixels from 0 to 255 become (x - mean) / std, after the swap to BGR if there is one."""

    mean: tuple[float, ...] = (123.675, 116.28, 103.53)
    std: tuple[float, ...] = (58.395, 57.12, 57.375)
    bgr: bool = False


@dataclass(frozen=True)
class Backbone:
    """It runs `per` `"frame"`, which is each step, `"clip"` or `TRIPLE` of a clip's channels, on
    streams of its `kinds`.

    `shape` is the usual input, and `rate` the samples a second that it needs, if it hears sound.
    With `units` other than `PIXELS`, it takes a step's values as they are. Pixels go through its
    `preprocessing`, or with none become the default recipe's normalised pictures and their motion.
    `stages` names the layers at which the network may be cut, the last being its output.
    `translate` renames a checkpoint's keys, and says if it was trained on another preprocessing.
    """

    name: str
    make: Make
    shape: tuple[int, ...]
    stages: tuple[str, ...]
    per: str = "frame"
    kinds: tuple[str, ...] = ("video", "depth", "flow")
    rate: int | None = None
    units: str = PIXELS
    preprocessing: Preprocessing | None = field(default_factory=Preprocessing)
    checkpoint: Checkpoint | None = None
    translate: Callable[[State], tuple[State, Preprocessing | None]] = lambda state: (state, None)
    tokens: str | None = None  # what it gives, if it is a transformer
    recomputed: tuple[str, ...] = ()  # stages that are cheap to run, but have large maps
    trained: keras.Model | None = None

    def read(self, weights: Weights) -> tuple[State | None, Preprocessing | None]:
        """The checkpoint that `weights` names, if any, and the preprocessing that goes with it."""
        if weights is None or (weights == "default" and self.checkpoint is None):
            return None, self.preprocessing
        if self.checkpoint and weights in ("default", self.checkpoint.name):
            path = self.checkpoint.fetch()
        elif Path(weights).suffix:
            path = Path(weights).expanduser()
        else:
            names = [*([self.checkpoint.name] if self.checkpoint else []), "a file's path", "None"]
            raise SpecError(unknown(f"weights for {self.name}:", weights, names))
        state, preprocessing = self.translate(read_state(path))
        return state, preprocessing or self.preprocessing

    def build(
        self, shape: Sequence[int], state: State | None, width: float = 1.0, top: bool = False
    ) -> keras.Model:
        inputs = keras.Input(tuple(shape), name="pictures")
        if self.trained is not None:
            return _copy(self.trained, inputs)
        model = keras.Model(inputs, self.make(inputs, width, top), name=self.name)
        if state is not None:
            load_state(model, state)
        return model


BACKBONES: dict[str, Backbone] = {}


def built_in(name: str, **facts: Any) -> Callable[[Make], Make]:
    def register(make: Make) -> Make:
        BACKBONES[name] = Backbone(name, make, **facts)
        return make

    return register


def backbone_named(name: str, per: str | None = None) -> Backbone:
    fitting = [key for key, entry in BACKBONES.items() if per in (None, entry.per)]
    if name not in fitting:
        cause = unknown(f"backbone for each {per}:" if per else "backbone", name, fitting)
        raise SpecError(f"{cause} Your own needs fz.register_backbone first.")
    return BACKBONES[name]


def list_backbones() -> list[dict[str, Any]]:
    """Every backbone: what it takes, its stages, and its weights' source, hash and licence."""
    shown, entries = ("name", "per", "kinds", "rate", "units", "shape", "stages"), []
    for entry in BACKBONES.values():
        weights = entry.checkpoint and vars(entry.checkpoint)
        entries.append({**{key: getattr(entry, key) for key in shown}, "weights": weights})
    return list(json.loads(json.dumps(entries)))


def build_backbone(
    name: str,
    shape: Sequence[int] | None = None,
    *,
    weights: Weights = "default",
    width: float = 1.0,
    top: bool = False,
) -> keras.Model:
    """A backbone on its own, for pixels from 0 to 255 in RGB order.

        fz.build_backbone("resnet18", top=True)(photographs)  # ImageNet logits

    With other than three channels in `shape`, such as a spectrogram's one, the first convolution
    is adapted, and the input is taken to be on the same scale.
    """
    entry = backbone_named(name)
    shape = tuple(shape or entry.shape)
    state, preprocessing = entry.read(weights)
    values = inputs = keras.Input(shape)
    if preprocessing is not None and entry.units == PIXELS:
        mean, std = np.array(preprocessing.mean), np.array(preprocessing.std)
        if shape[-1] != 3:
            mean, std = mean.mean(keepdims=True), std.mean(keepdims=True)
        elif preprocessing.bgr:
            values = keras.ops.flip(values, -1)
        values = keras.layers.Rescaling((1 / std).tolist(), (-mean / std).tolist())(values)
    return keras.Model(inputs, entry.build(shape, state, width, top)(values))


def register_backbone(
    name: str,
    model: keras.Model | PathLike,
    *,
    shape: Sequence[int] | None = None,
    output: str | None = None,
    stages: Sequence[str] | None = None,
    mean: float | Sequence[float] = 0.0,
    std: float | Sequence[float] = 255.0,
    bgr: bool = False,
) -> None:
    """Make a Keras model, a SavedModel's path or a TF Hub handle available as `backbone=name`.

        fz.register_backbone("mine", model, stages=["pool1", "pool2"])
        fz.register_backbone("theirs", "path/or/handle", shape=(224, 224, 3))

    Its input is one frame (height, width, channels) or one clip (frames, height, width, channels).
    Each stream gets a copy with its weights, and pixels from 0 to 255 as (x - mean) / std.
    `stages` names the layers after which streams may be fused, by default its pooling layers.
    A SavedModel is always frozen. Give its input `shape` and its `output` where they are open.
    """
    if name in BACKBONES and BACKBONES[name].trained is None:
        raise SpecError(f"{name!r} is a built-in backbone. Choose another name.")
    if isinstance(model, str | os.PathLike):
        model = wrapped(name, model, shape, output)
    inputs: Any = getattr(model, "inputs", ()) if getattr(model, "built", False) else ()
    if len(inputs) != 1 or len(model.outputs) != 1 or len(inputs[0].shape) not in (4, 5):
        raise SpecError(
            "a backbone is a Keras model with one output, and one keras.Input of shape "
            "(height, width, channels) or (frames, height, width, channels)."
        )
    layers = [layer.name for layer in model.layers]
    if stages is None:
        stages = [layer.name for layer in model.layers if "Pooling" in type(layer).__name__]
    refuse_unknown("layer", layers, *stages)
    ordered = tuple(layer for layer in layers if layer in stages or layer == layers[-1])
    means, stds = (tuple(np.resize(each, 3).astype(float).tolist()) for each in (mean, std))
    size, scale = tuple(inputs[0].shape[1:]), Preprocessing(means, stds, bgr)
    per = "clip" if len(size) == 4 else "frame"
    BACKBONES[name] = Backbone(
        name, lambda x, *_: model(x), size, ordered, per, preprocessing=scale, trained=model
    )


def _copy(model: keras.Model, inputs: Tensor) -> keras.Model:
    graph = keras.Model(model.inputs[0], model.outputs[0])
    copy = keras.models.clone_model(graph, inputs)
    for index, (weight, source) in enumerate(zip(copy.weights, graph.weights, strict=True)):
        assign(weight, source.numpy(), adapt=index == 0, name=source.path)
    return copy


def cut(model: keras.Model, stages: Sequence[str]) -> dict[str, tuple[Tensor, Tensor]]:
    """Each stage's first and last tensors."""
    ends = [model.get_layer(stage).output for stage in stages]
    return dict(zip(stages, zip([model.input, *ends], ends, strict=False), strict=True))
