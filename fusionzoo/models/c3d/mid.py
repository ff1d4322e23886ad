"""Mid-level fusion with a shared late network (Roitberg et al., 2019, section 3.3)."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from fusionzoo.errors import SpecError, refuse_unknown
from fusionzoo.models.base import FusionModel
from fusionzoo.models.c3d.towers import TRUNK, Towers, c3d_builder
from fusionzoo.spec import Spec


@c3d_builder("c3d_midfusion")
def build_c3d_midfusion(
    spec: Spec, *, fuse_after: str | None = None, order: Sequence[str] = (), **options: Any
) -> FusionModel:
    """A network for each stream up to the stage `fuse_after`, and one trunk from there.

        model = fz.build_c3d_midfusion(data.spec, fuse_after="pool3")

    The paper compares `pool2`, `pool3` (the default) and `pool4`. With `init`, the trunk starts
    from the first stream's model. `order` is that of the streams among the trunk's channels, by
    default the spec's. The other options are those of `build_c3d_latefusion`.
    """
    towers = Towers(spec, order, **options)
    if len(towers.order) < 2:
        raise SpecError("mid-level fusion joins two or more streams. For one, use the c3d model.")
    stages = towers.entry.stages
    points = [stage for stage in stages[:-1] if not stage.startswith("fc")]
    if fuse_after is None and points:
        fuse_after = "pool3" if "pool3" in points else points[len(points) // 2]
    refuse_unknown("stage to fuse after:", points, fuse_after)
    split = stages.index(fuse_after) + 1
    for stage in stages[:split]:
        towers.advance(stage)
    towers.check_same_maps(stages[split - 1])

    # 1 x 1 x 1 convolutions divide the channels among the streams. Each starts by passing on its
    # own share of them, so that a pretrained trunk finds its channels where it expects them.
    channels = next(iter(towers.maps.values())).shape[-1]
    shares, reduced = np.array_split(np.eye(channels), len(towers.order), axis=1), []
    for (name, maps), share in zip(towers.maps.items(), shares, strict=True):
        reduce = keras.layers.Conv3D(share.shape[1], 1, name=towers.parts.of(name)("reduce"))
        reduced.append(reduce(maps))
        reduce.kernel.assign(share[None, None, None])
    trunk = towers.parts.of(TRUNK)
    maps = keras.layers.Concatenate(name=trunk("concatenate"))(reduced)
    for stage in stages[split:]:
        maps = towers.stage(towers.order[0], stage, trunk)(maps)
    return towers.finish("c3d_midfusion", towers.scores(maps, trunk), fuse_after=fuse_after)
