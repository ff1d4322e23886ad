"""A model's weights by name, and the seeded input whose output a preset records."""

from typing import Any

import numpy as np

from fusionzoo.spec import Spec

PROBE_STEPS = 8


def named_weights(model: Any) -> dict[str, Any]:
    """Variables as `layer/weight`. Builders name every layer, so these names are stable."""
    return {
        f"{layer.name}/{weight.name}": weight for layer in model.layers for weight in layer.weights
    }


def probe_inputs(spec: Spec, count: int = 1, steps: int = PROBE_STEPS) -> dict[str, np.ndarray]:
    # RandomState, because NumPy promises that its stream never changes.
    random, inputs = np.random.RandomState(0), {}
    for name, stream in spec.streams.items():
        shape = (count, (spec.steps or steps) * stream.multiple, *stream.shape)
        if stream.dtype == "float32":
            inputs[name] = random.standard_normal(shape).astype(np.float32)
        else:
            inputs[name] = random.randint(2, 256, shape, dtype=np.int32).astype(stream.dtype)
    return inputs
