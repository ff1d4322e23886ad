"""Rewrites the README's table of presets from their cards: python docs/preset_table.py"""

import re
from pathlib import Path

import fusionzoo as fz

README = Path(__file__).parents[1] / "README.md"


def with_table(text):
    rows = [
        f"| [`{each['name']}`](weights/{each['name']}/README.md) | "
        f"{', '.join(each['streams'])} | {each['classes']} | {each['score']} |\n"
        for each in fz.list_presets()
    ]
    header = "| Preset | Streams | Classes | Score |\n|---|---|---|---|\n"
    return re.sub(r"\| Preset \|.*\n(\|.*\n)+", lambda _: header + "".join(rows), text)


if __name__ == "__main__":
    README.write_text(with_table(README.read_text(encoding="utf-8")), encoding="utf-8")
