"""Our own encoder for worn motion sensors. examples/train_motion_encoder.py trains it."""

from keras import layers

from fusionzoo.backbones.registry import TRIPLE, built_in
from fusionzoo.downloads import Shipped
from fusionzoo.errors import SpecError
from fusionzoo.layers.base import Tensor
from fusionzoo.layers.features.triples import MeanAndPeak, Unitless
from fusionzoo.streams import MOTION

STEPS = 64
# The filters of each stage, and their length. All but the first halve the steps.
STAGES = ((32, 5), (64, 5), (96, 5), (128, 3))
WORN = Shipped(
    "worn",
    "motion/weights.safetensors",
    "db517a384f124245f5441e03483deb2c4e53b56c2ad1457133e7604ae3587f8b",
    "Apache-2.0; trained on data under CC BY 4.0, MIT and BSD",
)


@built_in(
    MOTION,
    per=TRIPLE,
    shape=(STEPS, 3),
    stages=("features",),
    kinds=("signal",),
    units="any",
    preprocessing=None,
    checkpoint=WORN,
)
def motion(x: Tensor, width: float, top: bool) -> Tensor:
    """The early stages keep a movement's direction, and the late ones know its manner."""
    if width != 1 or top:
        raise SpecError("motion has only the width 1, and no classes of its own.")
    return MeanAndPeak(name="features")(stages_of(x)[1:])


def stages_of(triple: Tensor) -> list[Tensor]:
    """What each stage makes of (batch, steps, 3)."""
    x, found = Unitless(name="unitless")(triple), []
    for stage, (filters, size) in enumerate(STAGES):
        x = _activated(_conv(x, f"stage{stage}_entry", filters, size, 2 if stage else 1))
        if stage:
            x = _activated(layers.Add()([x, _conv(x, f"stage{stage}_rest", filters, size)]))
        found.append(x)
    return found


def _conv(x: Tensor, name: str, filters: int, size: int, stride: int = 1) -> Tensor:
    x = layers.Conv1D(filters, size, stride, "same", use_bias=False, name=name)(x)
    return layers.BatchNormalization(momentum=0.98, name=f"{name}_norm")(x)


def _activated(x: Tensor) -> Tensor:
    return layers.ReLU()(x)
