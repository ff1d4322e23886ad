"""The ONNX file."""

from pathlib import Path
from typing import Any

from fusionzoo.errors import OutputError
from fusionzoo.extras import require
from fusionzoo.inference.description import METADATA_KEY, Description
from fusionzoo.models import FusionModel
from fusionzoo.serving.portable import portable_function

OPSET = 17


def _as_where(graph: Any, node: Any, name: str, arguments: Any) -> None:
    """tf2onnx would multiply by the condition, which lets a missing value's NaN through."""
    node.type = "Where"


def write(model: FusionModel, path: Path) -> None:
    converter = require("tf2onnx", "onnx").convert
    try:
        content, _ = converter.from_function(
            *portable_function(model), opset=OPSET, custom_op_handlers={"SelectV2": (_as_where, [])}
        )
    except Exception as error:  # tf2onnx and protobuf raise many kinds
        raise OutputError(
            f"ONNX cannot hold this model ({str(error)[:600]}). Export a SavedModel."
        ) from error
    content.metadata_props.add(key=METADATA_KEY, value=Description.of(model).to_json())
    path.write_bytes(content.SerializeToString())
