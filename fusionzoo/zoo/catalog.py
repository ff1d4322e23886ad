"""The presets that install with the package. Listing them reads only their JSON and cards."""

import json
from pathlib import Path
from typing import Any

PRESET_FILES = CONFIG_FILE, WEIGHTS_FILE, CARD_FILE = (
    "preset.json",
    "weights.safetensors",
    "README.md",
)


def released() -> dict[str, Path]:
    package = Path(__file__).resolve().parent.parent
    # A wheel holds the weights inside the package, and a checkout beside it.
    folder = package / "weights" if (package / "weights").is_dir() else package.parent / "weights"
    return {config.parent.name: config.parent for config in sorted(folder.glob(f"*/{CONFIG_FILE}"))}


def list_presets() -> list[dict[str, Any]]:
    """The pretrained models that `fz.load` opens by name."""
    presets = []
    for name, folder in released().items():
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        card = (folder / CARD_FILE).read_text(encoding="utf-8")
        opening = card[card.index("\n# ") :].split("\n\n")[1]
        score = card[card.index("\n## Scores") :].split("\n\n")[1].split(" (95%")[0]
        presets.append(
            {
                "name": name,
                "description": " ".join(opening.split()),
                "streams": [stream["name"] for stream in config["spec"]["streams"]],
                "classes": len(config["spec"]["classes"]),
                "score": " ".join(score.replace("**", "").split()),
                "parameters": config["parameters"],
                "card": str(folder / CARD_FILE),
            }
        )
    return presets
