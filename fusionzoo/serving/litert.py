"""The LiteRT file, of built-in operations alone."""

import json
from pathlib import Path

import flatbuffers
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from fusionzoo.errors import OutputError, failing_as
from fusionzoo.inference.description import METADATA_KEY
from fusionzoo.models import FusionModel
from fusionzoo.serving.portable import portable_function


def write(model: FusionModel, path: Path, quantize: bool) -> None:
    function, root = portable_function(model)[0].get_concrete_function(), tf.Module()
    root.weights = list(function.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], root)
    if quantize:  # not to float16, which would round the small constants to 0
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    with failing_as(OutputError, "LiteRT cannot hold this model", "Export a SavedModel."):
        content = schema.ModelT.InitFromPackedBuf(converter.convert())

    entry, buffer = schema.MetadataT(), schema.BufferT()
    entry.name, entry.buffer = METADATA_KEY, len(content.buffers)
    buffer.data = list(json.dumps(model.description()).encode())
    content.buffers.append(buffer)
    content.metadata = [*(content.metadata or ()), entry]
    builder = flatbuffers.Builder()
    builder.Finish(content.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
