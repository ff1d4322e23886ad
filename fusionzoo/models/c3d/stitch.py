"""C3D-Stitch (Roitberg et al., 2019, section 3.4)."""

from collections.abc import Sequence
from typing import Any

from fusionzoo import layers
from fusionzoo.errors import SpecError
from fusionzoo.models.base import FusionModel
from fusionzoo.models.c3d.towers import Towers, c3d_builder
from fusionzoo.spec import Spec


@c3d_builder("c3d_stitch")
def build_c3d_stitch(
    spec: Spec, *, own: float = 0.9, order: Sequence[str] = (), **options: Any
) -> FusionModel:
    """A network for each stream, joined by cross-stitch units after every stage.

        model = fz.build_c3d_stitch(data.spec)

    `own` is the share of its own maps that each stream starts with. At 1, the model starts as
    late fusion. `order` is that of the streams in each unit's weights, by default the spec's. The
    other options are those of `build_c3d_latefusion`.
    """
    towers = Towers(spec, order, **options)
    if len(towers.order) < 2:
        raise SpecError("C3D-Stitch joins two or more streams. For one, use the c3d model.")
    for stage in towers.entry.stages:
        towers.advance(stage)
        towers.check_same_maps(stage)
        unit = layers.CrossStitch(own, name=towers.parts.of("Stitch")(stage, fast=True))
        mixed = unit(list(towers.maps.values()))
        towers.maps = dict(zip(towers.maps, mixed, strict=True))
    return towers.finish("c3d_stitch", own=float(own))
