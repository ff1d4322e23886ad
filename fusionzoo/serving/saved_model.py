"""`fz.export`: a SavedModel that runs without fusionzoo."""

import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

from fusionzoo.errors import OutputError, unknown
from fusionzoo.files import PathLike, check_destination, new_folder
from fusionzoo.inference.exported import GRAPH_FILE, SPEC_FILE, Export
from fusionzoo.metrics import THRESHOLD
from fusionzoo.models import FusionModel
from fusionzoo.serving.check import check_export
from fusionzoo.zoo.load import load

EXPORT_FILES = (GRAPH_FILE, "fingerprint.pb", "variables", "assets")
FORMATS = ("saved_model",)


def export(
    model: FusionModel | PathLike,
    path: PathLike,
    format: str = "saved_model",
    *,
    overwrite: bool = False,
) -> Path:
    """Write a SavedModel, after reloading it and comparing its answers with the model's.

        fz.export(model, "serving/1")

    Its `serving_default` takes the streams by name, in any batch size, and returns
    `probabilities` and `label`. The spec is in `assets/spec.json`. The folder appears whole or
    not at all, and an earlier export is replaced only with `overwrite`.
    """
    if format not in FORMATS:
        raise OutputError(unknown("export format", format, FORMATS))
    check_destination(path, EXPORT_FILES, GRAPH_FILE, overwrite)
    model = model if isinstance(model, FusionModel) else load(model)
    with new_folder(path, EXPORT_FILES, GRAPH_FILE, overwrite) as folder:
        _write(model, folder)
        check_export(model, Export(folder))
    return Path(path)


def _write(model: FusionModel, folder: Path) -> None:
    spec = model.spec
    signature = [
        tf.TensorSpec((None, *spec.input_shape(name)), stream.dtype, name=name)
        for name, stream in spec.streams.items()
    ]

    @tf.function(input_signature=signature, autograph=False)
    def serve(*streams: Any) -> dict[str, Any]:
        probabilities = model(dict(zip(spec.streams, streams, strict=True)), training=False)
        if spec.task == "multi":
            named = tf.where(probabilities >= THRESHOLD, [f"{name}|" for name in spec.classes], "")
            label = tf.strings.regex_replace(tf.strings.reduce_join(named, axis=1), r"\|$", "")
        else:
            label = tf.gather(tf.constant(spec.classes), tf.argmax(probabilities, axis=1))
        return {"probabilities": probabilities, "label": label}

    # Only what the function reads is tracked, so the optimiser's state stays out.
    function, root = serve.get_concrete_function(), tf.Module()
    root.weights = list(function.variables)
    with tempfile.TemporaryDirectory() as scratch:
        asset = Path(scratch, SPEC_FILE)
        asset.write_text(spec.to_json(), encoding="utf-8")
        root.spec = tf.saved_model.Asset(str(asset))
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        try:
            tf.saved_model.save(root, str(folder), {"serving_default": function}, options)
        except tf.errors.OpError as error:
            raise OutputError(f"the export could not be written: {error.message}") from None
