"""What a model computes on the way to its answer."""

import warnings
from itertools import batched
from typing import TYPE_CHECKING, Any

import keras
from keras import ops

from fusionzoo.layers.base import Tensor
from fusionzoo.layers.combination import COMBINATION
from fusionzoo.layers.masking import step_mean
from fusionzoo.layers.memory import so_far
from fusionzoo.layers.probe import Probe

if TYPE_CHECKING:
    from fusionzoo.models.base import FusionModel


class Inside:
    """Called on a batch, it gives the `probabilities`, the components' `scores`, which of those are
    `present`, the `embeddings` that tell unknown input best, and what every head has `taken` and
    every linear classifier `probed`. `inputs` may lie within the model's graph.
    """

    def __init__(self, model: FusionModel, inputs: dict[str, Tensor]) -> None:
        self._combination = model.get_layer(COMBINATION)
        self._heads = _main_heads(model)
        taps = {"answer": model.output, "parts": self._combination.input}
        taps["taken"] = {name: layer.input for name, layer in _dense_heads(model).items()}
        if model.probes:
            taps["probed"] = {name: layer.input for name, layer in model.probes.items()}
        with warnings.catch_warnings(action="ignore"):  # that an input is not named as its stream
            self._graph = keras.Model(inputs, taps)

    def __call__(self, inputs: dict[str, Tensor]) -> dict[str, Any]:
        found = self._graph(inputs, training=False)
        scores, present = self._combination.stack(list(batched(found["parts"], 2, strict=True)))
        taken = {name: ops.cast(values, "float32") for name, values in found["taken"].items()}
        embeddings = {owner: self._unit(taken[name]) for owner, name in self._heads.items()}
        probed = {
            name: [Probe.pooled(values, mask), ops.any(mask, 1)]
            for name, (values, mask) in found.get("probed", {}).items()
        }
        answer = {"probabilities": found["answer"], "scores": scores, "present": present}
        return answer | {"embeddings": embeddings, "taken": taken, "probed": probed}

    def _unit(self, values: Tensor) -> Tensor:
        """(batch, 1 or time, width), of length 1, or zeros where the head has no data."""
        if values.shape[1] != 1 and not self._combination.per_step:
            values = so_far(step_mean, values, has_values(values), mean=True)[0]
        return values * ops.rsqrt(ops.sum(ops.square(values), -1, keepdims=True) + 1e-12)


def has_values(embeddings: Tensor) -> Tensor:
    return ops.max(ops.abs(embeddings), -1) > 0


def _dense_heads(model: FusionModel) -> dict[str, keras.layers.Dense]:
    """Those that take features, with each owner's main one first."""
    named = sorted(model.parts.named.items(), key=lambda pair: pair[1].role != "scores")
    heads = {name: model.get_layer(name) for name, p in named if p.head and not p.mixes_classes}
    return {name: layer for name, layer in heads.items() if isinstance(layer, keras.layers.Dense)}


def _main_heads(model: FusionModel) -> dict[str, str]:
    """The name of each stream's own classifier, since those tell unknown movements best. A model
    with none has only its shared ones.
    """
    found: dict[str, str] = {}
    for name in _dense_heads(model):
        found.setdefault(model.parts.named[name].owner, name)
    return {name: each for name, each in found.items() if name in model.spec.streams} or found
