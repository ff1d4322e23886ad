"""Compares an export with the model that it came from."""

import numpy as np
import tensorflow as tf

from fusionzoo.errors import OutputError
from fusionzoo.inference.exported import Predictor, SavedModel
from fusionzoo.kinds import missing_value
from fusionzoo.metrics import labels_of
from fusionzoo.models import FusionModel
from fusionzoo.zoo.weights import probe_inputs

TOLERANCE = 1e-4
# A GPU's float32 products round differently from one graph to the next.
GPU_TOLERANCE = 0.05
QUANTIZED_TOLERANCE = 0.15
PROBE_STEPS = 11
# A score rests on variances, which magnify rounding.
SLACK = {"probabilities": 1, "score": 10}


def check_export(model: FusionModel, export: Predictor, quantize: bool) -> None:
    """Refuse an export that answers otherwise, in two batch sizes, with gaps and a lost stream."""
    spec = model.spec
    tolerance = GPU_TOLERANCE if tf.config.list_physical_devices("GPU") else TOLERANCE
    gappy = probe_inputs(spec, count=3, steps=PROBE_STEPS)
    for index, values in enumerate(gappy.values()):
        values[1, 1 : 1 + values.shape[1] // 2] = missing_value(values.dtype)
        if index:
            values[2] = missing_value(values.dtype)
    pairs = [(export.answer(each), model.answer(each)) for each in (probe_inputs(spec), gappy)]
    if isinstance(export, SavedModel):
        served = pairs[-1][0]
        scores = served["trusted"].reshape(-1, len(spec.classes))
        labels = [label.decode() for label in served["label"].ravel()]
        if labels != labels_of(scores, spec.classes, spec.task):
            raise OutputError("the export's labels differ from its scores, so it was not kept.")
        if spec.rate:
            start = np.zeros((3, model.state_size), np.float32)
            theirs, ours = (m.step(gappy, m.step(gappy, start)[1])[0] for m in (export, model))
            pairs.append((theirs, ours))
    differences = [np.abs(a[key] - b[key]).max() / SLACK[key] for a, b in pairs for key in SLACK]
    difference = np.max(differences)
    if not difference <= (QUANTIZED_TOLERANCE if quantize else tolerance):
        remedy = "Do not quantise it." if quantize else "Try another format."
        remedy = remedy if np.isfinite(difference) else "Check that the model's weights are finite."
        raise OutputError(
            f"the export differs from the model by {difference:.2g}, so it was not kept. {remedy}"
        )
