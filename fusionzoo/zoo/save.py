"""`fz.save`: a model as a preset folder."""

import hashlib
import json
import zipfile
from pathlib import Path

import numpy as np
import safetensors.numpy

from fusionzoo.errors import OutputError, log
from fusionzoo.files import PathLike, new_file, new_folder
from fusionzoo.models import FusionModel
from fusionzoo.zoo.card import model_card
from fusionzoo.zoo.catalog import CARD_FILE, CONFIG_FILE, WEIGHTS_FILE
from fusionzoo.zoo.replacing import (
    NEW_CARD_FILE,
    check_can_save,
    edited_card,
    is_one_file,
    own_files,
)
from fusionzoo.zoo.transfer import in_float32
from fusionzoo.zoo.weights import named_weights, probe_inputs


def save(
    model: FusionModel, path: PathLike, *, overwrite: bool = False, embed_backbone: bool = False
) -> Path:
    """Write a preset folder, or a `.zip` or `.keras` file if `path` ends so. `fz.load` opens them.

        fz.save(model, "my-preset")

    The result appears whole or not at all. An earlier one is replaced only with `overwrite`,
    and a folder that holds other files never is. A card that was edited stays, with the new one
    beside it as `README.new.md`. A preset refers to a public backbone that training left
    unchanged, unless `embed_backbone` asks for a copy.
    """
    if not isinstance(model, FusionModel):
        raise OutputError(f"fz.save takes a model and then a path, not {type(model).__name__}.")
    check_can_save(path, overwrite)
    if Path(path).suffix == ".keras":
        with new_file(path) as draft:
            model.save(draft)
        return Path(path)
    public = {} if embed_backbone else model.blueprint.public_backbones
    referred = [name for name in public if public[name] == model.backbones[name].digest()]
    arrays = {}
    for name, weight in named_weights(model, referred).items():
        arrays[name] = np.array(weight.numpy(), order="C")
        if not np.isfinite(arrays[name]).all():
            raise OutputError(f"the weight {name} is not finite. Train again, at a lower rate.")
    weights = safetensors.numpy.save(
        arrays | (known.to_arrays() if (known := model.reference) else {})
    )
    card = model_card(model, Path(path).name.removesuffix(".zip")).encode()
    config = {
        **model.blueprint.to_dict(),
        "referred_backbones": referred,
        "parameters": model.count_params(),
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "card_sha256": hashlib.sha256(card).hexdigest(),
        "expected_output": in_float32(model).scores(probe_inputs(model.spec))[0].tolist(),
    }
    files = {
        WEIGHTS_FILE: weights,
        CONFIG_FILE: (json.dumps(config, indent=2) + "\n").encode(),
        CARD_FILE: card,
    }
    check_can_save(path, overwrite)  # again, as the above may have taken a while
    if edited := edited_card(Path(path).expanduser(), CARD_FILE):
        files |= {CARD_FILE: edited, NEW_CARD_FILE: card}
        log.warning(
            "%s in %s was edited, so it is kept, though it tells of the earlier model. Update it "
            "from %s.",
            CARD_FILE,
            path,
            NEW_CARD_FILE,
        )
    if is_one_file(Path(path).expanduser()):
        with new_file(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return Path(path)
    with new_folder(path, own_files, overwrite) as folder:
        for name, content in files.items():
            (folder / name).write_bytes(content)
    return Path(path)
