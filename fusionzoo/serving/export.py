"""`fz.export`: a model in a format that runs without fusionzoo."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from fusionzoo.errors import OutputError, PresetError, refuse_unknown
from fusionzoo.files import PathLike, check_destination, check_replaceable, new_file, new_folder
from fusionzoo.inference.description import GRAPH_FILE, SUFFIXES, Description, export_format
from fusionzoo.inference.exported import RUNTIMES
from fusionzoo.models import FusionModel
from fusionzoo.outputs import is_recorded, record
from fusionzoo.serving import litert, onnx, saved_model
from fusionzoo.serving.check import check_export
from fusionzoo.zoo.load import load
from fusionzoo.zoo.transfer import in_float32

INDEX_FILE, SHARDS = "variables/variables.index", "variables.data-?????-of-?????"
SORT = "export"


def export(
    model: FusionModel | PathLike,
    path: PathLike,
    format: str | None = None,
    *,
    quantize: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write an export, after reloading it and comparing its answers with the model's.

        fz.export(model, "serving/1")
        fz.export(model, "model.tflite", quantize=True)

    It takes the streams by name, in any batch size, and returns `probabilities`, `score`,
    `trusted` and `unfamiliar`. It holds the spec, appears whole or not at all, and replaces an
    earlier export only with `overwrite`. No other file is ever replaced.

    Args:
        format: `"saved_model"`, `"litert"` or `"onnx"`. By default, a path that ends in `.tflite`
            or `.onnx` gives that format, and any other a SavedModel.
        quantize: For LiteRT, store the weights in 8 bits.
    """
    format = format or SUFFIXES.get(Path(path).suffix, "saved_model")
    refuse_unknown("export format", RUNTIMES, format, error=OutputError)
    if quantize and format != "litert":
        raise OutputError("only LiteRT exports are quantised. Give a path that ends in .tflite.")
    if format == "saved_model":
        check = partial(check_destination, path, _own, overwrite)
        destination = new_folder(path, _own, overwrite)
    else:
        is_own = partial(_is_export, format=format)
        check = partial(check_replaceable, path, SORT, is_own, overwrite)
        destination = new_file(path)
    check()
    model = in_float32(model if isinstance(model, FusionModel) else load(model))
    with destination as draft:
        if format == "litert":
            litert.write(model, draft, quantize)
        else:
            (onnx if format == "onnx" else saved_model).write(model, draft)
        check_export(model, RUNTIMES[format](draft), quantize)
        if format == "saved_model":
            for file in (draft / GRAPH_FILE, draft / INDEX_FILE, *draft.glob("assets/*")):
                record(file, SORT)
        else:
            check()  # a file may have been put there in the meantime
    return Path(path)


def _is_export(path: Path, format: str) -> bool:
    """Whether it is ours, and not another program's model in the same format."""
    with suppress(PresetError):
        return export_format(path) == format and bool(Description(path))
    return False


def _own(folder: Path) -> list[str]:
    if not _is_export(folder, "saved_model"):
        return []
    with suppress(OSError, DecodeError):
        graphs = SavedModel.FromString((folder / GRAPH_FILE).read_bytes()).meta_graphs
        assets = [f"assets/{each.filename}" for graph in graphs for each in graph.asset_file_def]
        # Edits show only in an export that is on record, which one from elsewhere is not.
        if all(is_recorded(folder / name, SORT) for name in (GRAPH_FILE, INDEX_FILE)):
            assets = [name for name in assets if is_recorded(folder / name, SORT)]
        shards = [f"variables/{each.name}" for each in folder.glob(f"variables/{SHARDS}")]
        return [GRAPH_FILE, "fingerprint.pb", INDEX_FILE, *shards, *assets]
    return []
