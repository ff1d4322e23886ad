"""`fz.save`: a model as a preset folder."""

import hashlib
import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy

from fusionzoo.errors import OutputError, log
from fusionzoo.files import PathLike, check_destination, check_replaceable, new_file, new_folder
from fusionzoo.models import FusionModel
from fusionzoo.zoo.card import model_card
from fusionzoo.zoo.catalog import CARD_FILE, CONFIG_FILE, WEIGHTS_FILE
from fusionzoo.zoo.transfer import in_float32
from fusionzoo.zoo.weights import named_weights, probe_inputs

NEW_CARD_FILE = "README.new.md"  # beside a card that its owner has completed
KERAS_FILES = {"config.json", "metadata.json", "model.weights.h5"}
UNREADABLE = OSError, ValueError, KeyError, TypeError, RuntimeError, zipfile.BadZipFile
# The lines that were generated before a preset held its card's digest.
OLD_CARD_LINES = (
    r"|---|library_name: fusionzoo|tags: \[keras, multimodal(, \w+)?\]|# `[^`]+`|## Training",
    r"A \w+ model \(\w+ recipe, [\d,]+ parameters\) that tells \d+ classes apart from( \w+,)*"
    r" \w+\.( Open this folder with `fusionzoo.load`\.)?",
    r'```(python)?|import fusionzoo as fz|fz\.(predict|detect)\(model, "manifest.csv"\)',
    r'model = fz.load\("hf://<owner>/<name>"\)  # or this folder|(\|---)+\|',
    r"\| Input \| Kind \| Shape of one sample \|( Units \| Values in training \|)?",
    r"\| \w+ \| \w+ \| \([\w, ]+\) \|( (`[^`]+`)? \| (\S+ to \S+)? \|)?",
    r"(Classes|Channels of \w+, in order):( `[^`]+`,?)+",
    r"(\d+\. )?(Started from `[^`]+`, whose terms apply too\.|(Trained|Saved) by `[^`]+`)",
    r"(\d+\. Trained on )?\d+ samples( of \d+ subjects)?, \d+ epochs?, seed \d+\."
    r"( The held-out rows below are this stage's\.)?",
    r"\d+\. Adapted to a new spec, with \d+ new layers\.",
    r"\d+\. Trained for \d+ epochs? on data that fusionzoo did not read\.",
    r"\| Component \| Weight \| Accuracy on held-out rows \|",
    r"\| \w+ \| \d\.\d\d \| ([\d.]+%|not measured) \|",
    r"Before you share this model, add its data's source, credit and terms, its limits, and its "
    r"scores from `fusionzoo evaluate`\.",
)


def _is_one_file(path: Path) -> bool:
    return path.suffix == ".keras" or (path.suffix == ".zip" and not path.is_dir())


def check_can_save(path: PathLike, overwrite: bool) -> None:
    """Refuse a destination now, so that nobody trains a model that cannot then be saved."""
    if _is_one_file(Path(path).expanduser()):
        check_replaceable(path, "model from fz.save", _is_model, overwrite)
    else:
        check_destination(path, _own, overwrite)


def _is_model(path: Path) -> bool:
    """Whether an archive holds a model, and nothing else."""
    with suppress(*UNREADABLE), zipfile.ZipFile(path) as archive:
        names = set(archive.namelist())
        if path.suffix == ".keras":
            config = json.loads(archive.read("config.json"))
            return "blueprint" in config["config"] and names <= KERAS_FILES
        return bool(names) and names <= set(_own(path))
    return False


def _read(preset: Path, name: str) -> bytes:
    """A file of a preset's folder or archive, or nothing."""
    with suppress(*UNREADABLE):
        if preset.is_dir():
            return (preset / name).read_bytes()
        with zipfile.ZipFile(preset) as archive:
            return archive.read(name)
    return b""


def _own(preset: Path) -> list[str]:
    """A card counts even if it is edited, since it is then carried over."""
    with suppress(*UNREADABLE):
        if json.loads(_read(preset, CONFIG_FILE))["weights_sha256"]:
            spare = [] if _edited_card(preset, NEW_CARD_FILE) else [NEW_CARD_FILE]
            return [CONFIG_FILE, WEIGHTS_FILE, CARD_FILE, *spare]
    return []


def _edited_card(preset: Path, name: str) -> bytes:
    """The card of an earlier preset, unless it is as it was generated."""
    if not (card := _read(preset, name)):
        return b""
    if digest := json.loads(_read(preset, CONFIG_FILE)).get("card_sha256"):
        return b"" if hashlib.sha256(card).hexdigest() == digest else card
    lines = card.decode(errors="replace").splitlines()
    return b"" if all(re.fullmatch("|".join(OLD_CARD_LINES), line) for line in lines) else card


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
    if edited := _edited_card(Path(path).expanduser(), CARD_FILE):
        files |= {CARD_FILE: edited, NEW_CARD_FILE: card}
        log.warning(
            "%s in %s was edited, so it is kept, though it tells of the earlier model. Update it "
            "from %s.",
            CARD_FILE,
            path,
            NEW_CARD_FILE,
        )
    if _is_one_file(Path(path).expanduser()):
        with new_file(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return Path(path)
    with new_folder(path, _own, overwrite) as folder:
        for name, content in files.items():
            (folder / name).write_bytes(content)
    return Path(path)
