"""What an export says of itself. Reading it starts no runtime."""

import json
import mmap
from pathlib import Path
from typing import Any

from fusionzoo.calibration import Calibration
from fusionzoo.errors import PresetError, failing_as, require
from fusionzoo.files import PathLike
from fusionzoo.spec import Spec

GRAPH_FILE = "saved_model.pb"
METADATA_KEY = "fusionzoo"
SUFFIXES = {".tflite": "litert", ".onnx": "onnx"}


class Description:
    def __init__(self, path: PathLike) -> None:
        remedy = "Export the model with fz.export."
        with failing_as(PresetError, f"the spec in {path} is missing or damaged", remedy):
            stored = _stored(Path(path).expanduser())
            self.spec = Spec.from_dict(stored["spec"])
            self.calibration = Calibration.from_dict(stored["notes"])
            self.look_ahead: int = stored["notes"].get("look_ahead", 0)


def export_format(path: PathLike) -> str | None:
    """The format of the export at `path`, if there is one."""
    path = Path(path).expanduser()
    if path.is_file():
        with path.open("rb") as file:
            opening = file.read(8)
        if opening[4:] == b"TFL3":
            return "litert"
        # An ONNX file opens with its version, as the first field of a protocol buffer.
        return "onnx" if opening[:1] == b"\x08" else SUFFIXES.get(path.suffix)
    return "saved_model" if (path / GRAPH_FILE).exists() else None


def _stored(path: Path) -> Any:
    if (format := export_format(path)) in SUFFIXES.values():
        return json.loads(_litert_metadata(path) if format == "litert" else _onnx_metadata(path))
    files = filter(Path.exists, (path / "assets/spec.json", path / "assets/notes.json"))
    return {"notes": {}} | {file.stem: json.loads(file.read_bytes()) for file in files}


def _onnx_metadata(path: Path) -> str:
    entries = require("onnx", "onnx").load(path, "protobuf").metadata_props
    return str(next(entry.value for entry in entries if entry.key == METADATA_KEY))


def _litert_metadata(path: Path) -> bytes:
    from ai_edge_litert import schema_py_generated as schema

    with path.open("rb") as file:
        model = schema.Model.GetRootAs(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    entries = (model.Metadata(index) for index in range(model.MetadataLength()))
    place = next(entry.Buffer() for entry in entries if entry.Name().decode() == METADATA_KEY)
    return bytes(model.Buffers(place).DataAsNumpy())
