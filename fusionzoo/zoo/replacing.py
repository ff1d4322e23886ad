"""What saving a model may replace, and what it must carry over."""

import hashlib
import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from fusionzoo.files import PathLike, check_destination, check_replaceable
from fusionzoo.zoo.catalog import CARD_FILE, CONFIG_FILE, WEIGHTS_FILE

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


def is_one_file(path: Path) -> bool:
    return path.suffix == ".keras" or (path.suffix == ".zip" and not path.is_dir())


def check_can_save(path: PathLike, overwrite: bool) -> None:
    """Refuse a destination now, so that nobody trains a model that cannot then be saved."""
    if is_one_file(Path(path).expanduser()):
        check_replaceable(path, "model from fz.save", _is_model, overwrite)
    else:
        check_destination(path, own_files, overwrite)


def _is_model(path: Path) -> bool:
    """Whether an archive holds a model, and nothing else."""
    with suppress(*UNREADABLE), zipfile.ZipFile(path) as archive:
        names = set(archive.namelist())
        if path.suffix == ".keras":
            config = json.loads(archive.read("config.json"))
            return "blueprint" in config["config"] and names <= KERAS_FILES
        return bool(names) and names <= set(own_files(path))
    return False


def _read(preset: Path, name: str) -> bytes:
    """A file of a preset's folder or archive, or nothing."""
    with suppress(*UNREADABLE):
        if preset.is_dir():
            return (preset / name).read_bytes()
        with zipfile.ZipFile(preset) as archive:
            return archive.read(name)
    return b""


def own_files(preset: Path) -> list[str]:
    """A card counts even if it is edited, since it is then carried over."""
    with suppress(*UNREADABLE):
        if json.loads(_read(preset, CONFIG_FILE))["weights_sha256"]:
            spare = [] if edited_card(preset, NEW_CARD_FILE) else [NEW_CARD_FILE]
            return [CONFIG_FILE, WEIGHTS_FILE, CARD_FILE, *spare]
    return []


def edited_card(preset: Path, name: str) -> bytes:
    """The card of an earlier preset, unless it is as it was generated."""
    if not (card := _read(preset, name)):
        return b""
    if digest := json.loads(_read(preset, CONFIG_FILE)).get("card_sha256"):
        return b"" if hashlib.sha256(card).hexdigest() == digest else card
    lines = card.decode(errors="replace").splitlines()
    return b"" if all(re.fullmatch("|".join(OLD_CARD_LINES), line) for line in lines) else card
