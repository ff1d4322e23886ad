"""A model's weights by name, and the seeded input whose output a preset records."""

from collections.abc import Collection
from typing import Any

import numpy as np

from fusionzoo.spec import Spec

PROBE_STEPS = 8


def named_weights(model: Any, without_backbones: Collection[str] = ()) -> dict[str, Any]:
    """Variables as `layer/weight`. Builders name every layer, so these names are stable."""
    named, left_out = {}, [model.backbones[stream] for stream in without_backbones]
    for layer in (layer for layer in model.layers if layer not in left_out):
        inner = getattr(layer, "model", layer)
        own = named_weights(inner) if hasattr(inner, "layers") else {}
        # A user's backbone may hold layers with several weights of one name.
        for index, weight in enumerate([] if own else layer.weights):
            own[weight.name if weight.name not in own else f"{weight.name}{index}"] = weight
        named.update({f"{layer.name}/{name}": weight for name, weight in own.items()})
    return named


def probe_inputs(spec: Spec, count: int = 1, steps: int = PROBE_STEPS) -> dict[str, np.ndarray]:
    # RandomState, because NumPy promises that its stream never changes.
    random, inputs = np.random.RandomState(0), {}
    for name, stream in spec.streams.items():
        shape = (count, stream.length(spec.steps or steps), *stream.shape)
        if stream.dtype == "float32":
            inputs[name] = random.standard_normal(shape).astype(np.float32)
        else:
            inputs[name] = random.randint(2, 256, shape, dtype=np.int32).astype(stream.dtype)
    return inputs
