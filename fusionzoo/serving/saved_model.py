"""The SavedModel: `serving_default`, for a model of depth `rest`, and for a rate model `step`."""

import json
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

from fusionzoo.errors import OutputError
from fusionzoo.inference.exported import state_name
from fusionzoo.metrics import THRESHOLD
from fusionzoo.models import FusionModel, input_signature
from fusionzoo.spec import Spec


def _labelled(answer: dict[str, Any], spec: Spec) -> dict[str, Any]:
    probabilities = answer["trusted"]
    if spec.task == "multi":
        named = tf.where(probabilities >= THRESHOLD, [f"{name}|" for name in spec.classes], "")
        label = tf.strings.regex_replace(tf.strings.reduce_join(named, axis=1), r"\|$", "")
    else:
        label = tf.gather(tf.constant(spec.classes), tf.argmax(probabilities, axis=-1))
    return {**answer, "label": label}


def write(model: FusionModel, folder: Path) -> None:
    spec, root = model.spec, tf.Module()
    inputs, advance = input_signature(spec), model.advancing()
    answer = tf.function(model.answering(), input_signature=[inputs], autograph=False)
    # What `hub.load(path)(inputs)` runs.
    root.__call__ = tf.function(
        lambda given: answer(given)["probabilities"], input_signature=[inputs], autograph=False
    )

    def serve(*streams: Any) -> dict[str, Any]:
        given = map(tf.cast, streams, (each.dtype for each in inputs.values()), strict=True)
        return _labelled(answer(dict(zip(inputs, given, strict=True))), spec)

    def step(state: Any, *streams: Any) -> dict[str, Any]:
        found, state = advance(dict(zip(inputs, streams, strict=True)), state)
        return {**_labelled(found, spec), "state": state}

    def traced(function: Any, *specs: Any) -> Any:
        return tf.function(function, autograph=False).get_concrete_function(*specs)

    signatures = {"serving_default": traced(serve, *inputs.values())}
    if any(each.dtype == tf.uint16 for each in inputs.values()):
        # TensorFlow Serving's REST interface has no uint16.
        wider = [
            tf.TensorSpec(each.shape, tf.int32, each.name) if each.dtype == tf.uint16 else each
            for each in inputs.values()
        ]
        signatures["rest"] = traced(serve, *wider)
    if spec.rate:
        state = tf.TensorSpec((None, model.state_size), name=state_name(spec))
        signatures["step"] = traced(step, state, *inputs.values())
    # Only what the function reads is tracked, so the optimiser's state stays out.
    root.weights = list(signatures["serving_default"].variables)
    with tempfile.TemporaryDirectory() as scratch:
        root.descriptions = []
        for name, content in model.description().items():
            (file := Path(scratch, f"{name}.json")).write_text(json.dumps(content, indent=2))
            root.descriptions.append(tf.saved_model.Asset(str(file)))
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        try:
            tf.saved_model.save(root, str(folder), signatures, options)
        except tf.errors.OpError as error:
            raise OutputError(f"the export could not be written: {error.message}") from None
