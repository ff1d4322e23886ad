"""Late fusion of C3D streams (Roitberg et al., 2019, section 3.2), and one stream alone."""

from typing import Any

from fusionzoo.errors import SpecError
from fusionzoo.kinds import from_scratch
from fusionzoo.models.base import FusionModel
from fusionzoo.models.c3d.towers import Towers, c3d_builder
from fusionzoo.spec import Spec


@c3d_builder("c3d_latefusion")
def build_c3d_latefusion(spec: Spec, **options: Any) -> FusionModel:
    """A network for each stream, with their scores averaged.

        model = fz.build_c3d_latefusion(data.spec, policy="separate_then_joint")

    The options are `recipe`, `backbone`, `weights`, `width`, `focus`, `policy`,
    `stream_dropout`, `init` and `precision`.
    """
    return _separate_towers("c3d_latefusion", spec, options)


@c3d_builder("c3d")
def build_c3d(spec: Spec, **options: Any) -> FusionModel:
    """One stream's network, with `build_c3d_latefusion`'s options.

    single = fz.build_c3d(data.spec.select(["depth"]))
    """
    if isinstance(spec, Spec) and len((spec := from_scratch(spec)).streams) > 1:
        raise SpecError(
            f"C3D takes one stream, not {', '.join(spec.streams)}. Choose one with streams= "
            "(--streams), or fuse them with c3d_stitch."
        )
    return _separate_towers("c3d", spec, options)


def _separate_towers(builder: str, spec: Spec, options: dict[str, Any]) -> FusionModel:
    towers = Towers(spec, None, **options)
    for stage in towers.entry.stages:
        towers.advance(stage)
    return towers.finish(builder)
