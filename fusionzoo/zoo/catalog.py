"""The presets that install with the package. Listing them reads only their JSON and cards."""

import json
from pathlib import Path
from typing import Any

from fusionzoo.files import PathLike, shipped_folder

CONFIG_FILE, WEIGHTS_FILE, CARD_FILE = "preset.json", "weights.safetensors", "README.md"
PRESET_FILES = CONFIG_FILE, WEIGHTS_FILE, CARD_FILE


def released() -> dict[str, Path]:
    configs = sorted(shipped_folder().glob(f"*/{CONFIG_FILE}"))
    return {config.parent.name: config.parent for config in configs}


def path_of(model: PathLike) -> Path:
    """Where a model lies, if it is on this machine."""
    return released().get(str(model)) or Path(model).expanduser()


def list_presets() -> list[dict[str, Any]]:
    """The pretrained models that `fz.load` opens by name."""
    return [_summary(name, folder) for name, folder in released().items()]


def _summary(name: str, folder: Path) -> dict[str, Any]:
    config = json.loads((folder / CONFIG_FILE).read_bytes())
    card = (folder / CARD_FILE).read_text(encoding="utf-8")
    opening, score = (
        card[card.index(title) :].split("\n\n")[1] for title in ("\n# ", "\n## Scores")
    )
    return {
        "name": name,
        "description": " ".join(opening.split()),
        "streams": [stream["name"] for stream in config["spec"]["streams"]],
        "classes": len(config["spec"]["classes"]),
        "score": " ".join(score.split(" (95%")[0].replace("**", "").split()),
        "parameters": config["parameters"],
        "card": str(folder / CARD_FILE),
    }
