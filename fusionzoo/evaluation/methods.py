"""The methods that `compare` ranks, and which trained model each takes its components from."""

import json
import shlex
from dataclasses import dataclass, replace
from typing import Any

from fusionzoo.errors import SpecError
from fusionzoo.kinds import from_scratch, kind_of
from fusionzoo.models import FusionModel, builder_named
from fusionzoo.models.gethr.methods import METHODS
from fusionzoo.models.stems import stem_of
from fusionzoo.pipeline.batches import Batches
from fusionzoo.spec import Spec

C3D_LATE = "C3D, late fusion"
C3D_STEPS = 16


@dataclass(frozen=True)
class Method:
    """With a `source`, it is not trained: it is some components of that method's model."""

    name: str
    builder: str
    spec: Spec
    options: dict[str, Any]
    source: str | None = None
    left_out: tuple[str, ...] = ()  # derived streams, which would come with their columns

    def build(self, **changes: Any) -> FusionModel:
        options = self.options | changes
        for key, value in options.items():
            if isinstance(value, dict):
                options[key] = {name: value[name] for name in value if name in self.spec.streams}
        return builder_named(self.builder).build(self.spec, **options)

    @property
    def command(self) -> str:
        """The options of `fusionzoo train` that choose it."""
        names = [*self.spec.streams, *(f"-{name}" for name in self.left_out)]
        words = ["--model", self.builder, "--streams", ",".join(names)]
        streams = self.spec.streams.values()
        is_pretrained = self.left_out or any(each.encoder or each.source for each in streams)
        if self.builder == "gethr" and not is_pretrained:
            words += ["--no-pretrained"] * any(kind_of(each).has_pretrained for each in streams)
        for key, value in self.options.items():
            words += ["--option", f"{key}={value if isinstance(value, str) else json.dumps(value)}"]
        if self.builder != "gethr":
            paced = {name: {"multiple": 1} for name in self.spec.streams}
            words += ["--spec", json.dumps({"steps": self.spec.steps, "streams": paced})]
        return shlex.join(words)


def methods_for(data: Batches, options: dict[str, Any], c3d: bool) -> list[Method]:
    if "method" in options:
        raise SpecError("compare tries every method. Leave out the option method.")
    return _gethr_methods(data.spec, options) + (_c3d_methods(data) if c3d else [])


def _gethr_methods(spec: Spec, options: dict[str, Any]) -> list[Method]:
    """A method whose parts are all in a larger one is not trained: (c) and (d) come from (g)."""

    def titled(letter: str | None, title: str) -> str:
        return f"({letter}) {title}" if letter else title

    methods = []
    for name, each in METHODS.items():
        larger = (other for other in METHODS.values() if set(each.parts) < set(other.parts))
        source = next((titled(other.letter, other.title) for other in larger), None)
        title = titled(each.letter, each.title)
        whole = Method(title, "gethr", spec, {**options, "method": name}, source)
        if len(spec.streams) > 1 or not each.needs_several:
            methods.append(whole)
        for stream in spec.streams:
            if each.alone:
                title = titled(each.alone[0], f"{stream} alone, {each.alone[1]}")
                derived = tuple(k for k, own in spec.streams.items() if own.source == stream != k)
                methods.append(
                    replace(whole, name=title, spec=spec.select([stream]), left_out=derived)
                )
    return methods


def _c3d_methods(data: Batches) -> list[Method]:
    """These apply if every row has pictures. Late fusion's towers are the streams alone."""
    pictures = {
        name: stream.replace(multiple=1)
        for name, stream in from_scratch(data.spec).streams.items()
        if stem_of(stream).is_pictures
    }
    if not data.spec.steps or not all(pictures.keys() & row.cells.keys() for row in data.rows):
        return []
    spec = data.spec.replace(streams=pictures, steps=min(C3D_STEPS, data.spec.steps))
    if len(pictures) == 1:
        return [Method(f"C3D, {next(iter(pictures))} alone", "c3d", spec, {})]
    return [
        Method(C3D_LATE, "c3d_latefusion", spec, {}),
        *(Method(f"C3D, {key} alone", "c3d", spec.select([key]), {}, C3D_LATE) for key in pictures),
        Method("C3D, mid-level fusion", "c3d_midfusion", spec, {}),
        Method("C3D-Stitch", "c3d_stitch", spec, {}),
    ]
