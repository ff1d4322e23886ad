"""What a model costs to run."""

import time
from typing import Any

import numpy as np

from fusionzoo.inference.exported import Predictor
from fusionzoo.zoo.weights import probe_inputs

REPEATS, MOST_SECONDS = 20, 1.0


def measure(model: Predictor) -> dict[str, Any]:
    """Its parameters, if it shows them, and the median time for one prepared sample."""
    inputs, times = probe_inputs(model.spec), list[float]()
    model.answer(inputs)
    while len(times) < REPEATS and sum(times) < MOST_SECONDS:
        began = time.perf_counter()
        model.answer(inputs)
        times.append(time.perf_counter() - began)
    size = model.count_params() if hasattr(model, "count_params") else None
    return {"parameters": size, "latency_ms": round(1000 * float(np.median(times)), 2)}
