"""Compares an export with the model that it came from."""

import numpy as np
import tensorflow as tf
from keras import ops

from fusionzoo.data.loader import missing_value
from fusionzoo.errors import OutputError
from fusionzoo.inference.exported import Export
from fusionzoo.metrics import labels_of
from fusionzoo.models import FusionModel
from fusionzoo.zoo.weights import probe_inputs

TOLERANCE = 1e-4
# Half precision, and a GPU's float32 products, round differently from one graph to the next.
REDUCED_PRECISION_TOLERANCE = 0.05


def check_export(model: FusionModel, export: Export) -> None:
    """Refuse an export that answers otherwise, in two batch sizes, with gaps and a lost stream."""
    spec = model.spec
    exact = model.compute_dtype == "float32" and not tf.config.list_physical_devices("GPU")
    gappy = probe_inputs(spec, count=3, steps=11)
    for index, values in enumerate(gappy.values()):
        values[1, 1 : 1 + values.shape[1] // 2] = missing_value(values.dtype)
        if index:
            values[2] = missing_value(values.dtype)
    for inputs in (probe_inputs(spec), gappy):
        served = export.serve(inputs)
        difference = np.abs(served["probabilities"] - ops.convert_to_numpy(model(inputs))).max()
        labels = labels_of(served["probabilities"], spec.classes, spec.task)
        if not difference <= (TOLERANCE if exact else REDUCED_PRECISION_TOLERANCE):
            raise OutputError(
                f"the export differs from the model by {difference:.2g}, so it was not kept. "
                "Check that the model's weights are finite."
            )
        if [label.decode() for label in served["label"]] != labels:
            raise OutputError("the export's labels differ from its scores, so it was not kept.")
