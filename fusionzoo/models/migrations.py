"""Brings models that earlier releases stored up to today's format."""

from collections.abc import Iterable
from typing import Any

from fusionzoo.errors import PresetError
from fusionzoo.models.parts import Part, Parts

FORMAT_VERSION = 5


def check_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise PresetError(
            f"this model is stored in format {version}, and this fusionzoo reads up to format "
            f"{FORMAT_VERSION}. Upgrade fusionzoo."
        )


def migrated(config: dict[str, Any]) -> dict[str, Any]:
    check_version(config["format"])
    steps = _from_format_1, _from_format_2, _from_format_3, _from_format_4
    for migrate in steps[config["format"] - 1 :]:
        config = {**config, **migrate(config)}
    return dict(config)


def _from_format_1(config: dict[str, Any]) -> dict[str, Any]:
    """The options that format 2 added, set to what format 1 did."""
    options = dict(config["options"])
    if config["builder"] != "gethr":
        return {"options": {**options, "stream_dropout": 0.0}}
    pictures = dict.fromkeys(("video", "depth", "flow"), options.pop("backbone", None))
    streams = config["spec"]["streams"]
    features = {each["name"]: pictures.get(each["kind"]) or "plain" for each in streams}
    added = {"method": "gethr", "features": features, "weights": None, "backbone_width": 1.0}
    return {"options": {**options, **added, "fc7_units": 0, "focus": 0, "look_ahead": 0.0}}


def _from_format_2(config: dict[str, Any]) -> dict[str, Any]:
    """Its notes, sorted by what they are. It did not record which recordings had trained it."""
    notes, options = dict(config["notes"]), config["options"]
    if config["builder"] in ("c3d_midfusion", "c3d_stitch"):
        options = {**options, "order": [each["name"] for each in config["spec"]["streams"]]}
    fields = {"source": "name", "rebuilt": "layers", "training": None, "command": "line"}
    history = [
        {"step": step, **({field: notes.pop(step)} if field else notes.pop(step))}
        for step, field in fields.items()
        if step in notes
    ]
    return {
        "options": options,
        "public_backbones": notes.pop("public_backbones", {}),
        "calibration": {key: notes.pop(key, {}) for key in ("ranges", "events")},
        "provenance": {"history": history, "is_complete": False, "recordings": ""},
        "remarks": notes,
    }


def _from_format_3(config: dict[str, Any]) -> dict[str, Any]:
    """Its digests were of files and not of their values, so they no longer tell what it saw."""
    past = config["provenance"]
    return {"provenance": {**past, "is_complete": past["is_complete"] and not past["recordings"]}}


def _from_format_4(config: dict[str, Any]) -> dict[str, Any]:
    """Its frozen backbones had no linear classifiers."""
    added = {"probes": False} if config["builder"] == "gethr" else {}
    return {"options": {**config["options"], **added}}


def parts_from_names(builder: str, names: Iterable[str]) -> Parts:
    """A `.keras` file before format 3 recorded no parts, and had them in its layers' names."""
    parts = Parts()
    for name in names:
        owner, _, role = name.partition("-")
        head = role.endswith("scores")
        fast = head and owner != "Hybrid" if builder == "gethr" else owner == "Stitch"
        parts.named[name] = Part(owner, role, head, fast)
    return parts
