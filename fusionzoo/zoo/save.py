"""`fz.save`: a model as a preset folder."""

import hashlib
import json
from pathlib import Path

import numpy as np
import safetensors.numpy
from keras import ops

from fusionzoo.errors import OutputError
from fusionzoo.files import PathLike, check_destination, new_file, new_folder
from fusionzoo.models import FusionModel
from fusionzoo.zoo.card import model_card
from fusionzoo.zoo.catalog import CARD_FILE, CONFIG_FILE, WEIGHTS_FILE
from fusionzoo.zoo.weights import named_weights, probe_inputs

PRESET_FILES = (CONFIG_FILE, WEIGHTS_FILE, CARD_FILE)


def check_can_save(path: PathLike, overwrite: bool) -> None:
    """Refuse a destination now, so that nobody trains a model that cannot then be saved."""
    if Path(path).suffix != ".keras":
        check_destination(path, PRESET_FILES, CONFIG_FILE, overwrite)
    elif Path(path).expanduser().exists() and not overwrite:
        raise OutputError(f"{path} exists. Give a new name, or pass overwrite=True (--overwrite).")


def save(model: FusionModel, path: PathLike, *, overwrite: bool = False) -> Path:
    """Write a preset folder, or a `.keras` file if `path` ends so. `fz.load` opens both.

        fz.save(model, "my-preset")

    The result appears whole or not at all. An earlier one is replaced only with `overwrite`,
    and a folder that holds other files never is.
    """
    if not isinstance(model, FusionModel):
        raise OutputError(f"fz.save takes a model and then a path, not {type(model).__name__}.")
    check_can_save(path, overwrite)
    if Path(path).suffix == ".keras":
        with new_file(path) as draft:
            model.save(draft)
        return Path(path)
    arrays = {
        name: np.array(weight.numpy(), order="C") for name, weight in named_weights(model).items()
    }
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise OutputError(f"the weight {name} is not finite. Train again, at a lower rate.")
    weights = safetensors.numpy.save(arrays)
    config = {
        **model.blueprint.to_dict(),
        "parameters": model.count_params(),
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "expected_output": ops.convert_to_numpy(model(probe_inputs(model.spec)))[0].tolist(),
    }
    with new_folder(path, PRESET_FILES, CONFIG_FILE, overwrite) as folder:
        (folder / WEIGHTS_FILE).write_bytes(weights)
        (folder / CONFIG_FILE).write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
        (folder / CARD_FILE).write_text(model_card(model, Path(path).name), encoding="utf-8")
    return Path(path)
