"""What a stored model says of itself, and the migrations from earlier formats."""

from dataclasses import dataclass, field
from typing import Any

from fusionzoo.errors import PresetError
from fusionzoo.spec import Spec
from fusionzoo.streams import Frames

FORMAT_VERSION = 2


def check_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise PresetError(
            f"this model is stored in format {version}, and this fusionzoo reads up to format "
            f"{FORMAT_VERSION}. Upgrade fusionzoo."
        )


@dataclass
class Blueprint:
    """All that it takes to build a model again, and notes on how it was trained."""

    builder: str
    spec: Spec
    options: dict[str, Any]
    components: list[str]
    notes: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, **vars(self), "spec": self.spec.to_dict()}

    @classmethod
    def from_dict(cls, config: dict[str, Any]) -> "Blueprint":
        check_version(config["format"])
        builder, spec, options = (
            config["builder"],
            Spec.from_dict(config["spec"]),
            config["options"],
        )
        if config["format"] == 1:
            options = _options_from_format_1(builder, spec, dict(options))
        return cls(builder, spec, options, config["components"], config["notes"])


def _options_from_format_1(builder: str, spec: Spec, options: dict[str, Any]) -> dict[str, Any]:
    """The options that format 2 added, set to what format 1 did."""
    if builder != "gethr":
        return {**options, "stream_dropout": 0.0}
    backbone = options.pop("backbone", None)
    features = {
        name: backbone if backbone and isinstance(stream, Frames) else "plain"
        for name, stream in spec.streams.items()
    }
    added = {
        "method": "gethr",
        "fc7_units": 0,
        "focus": 0,
        "backbone_width": 1.0,
        "look_ahead": 0.0,
    }
    return {**options, **added, "features": features, "weights": None}
