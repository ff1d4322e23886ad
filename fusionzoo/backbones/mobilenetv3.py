"""MobileNetV3-Small (Howard et al., 2019)."""

from typing import Any

from keras import layers

from fusionzoo.backbones import parts
from fusionzoo.backbones.checkpoints import layer_name
from fusionzoo.backbones.registry import built_in
from fusionzoo.downloads import Checkpoint
from fusionzoo.errors import SpecError
from fusionzoo.layers.base import Tensor

# For each block: kernel, stride, and channels when expanded, squeezed (0 for never) and output.
GROUPS = (
    ((3, 2, 72, 0, 24), (3, 1, 88, 0, 24)),
    ((5, 2, 96, 24, 40), (5, 1, 240, 64, 40), (5, 1, 240, 64, 40)),
    ((5, 1, 120, 32, 48), (5, 1, 144, 40, 48)),
    ((5, 2, 288, 72, 96), (5, 1, 576, 144, 96), (5, 1, 576, 144, 96)),
)
IMAGENET = Checkpoint(
    "imagenet",
    "hf://timm/mobilenetv3_small_100.lamb_in1k",
    "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
    "Apache-2.0",
)


@built_in(
    "mobilenetv3_small",
    shape=(224, 224, 3),
    stages=("stage1", "stage2", "stage3", "stage4", "features"),
    checkpoint=IMAGENET,
)
def mobilenetv3_small(x: Tensor, width: float, top: bool) -> Tensor:
    if width != 1:
        raise SpecError(f"mobilenetv3_small has only the width 1, not {width!r}.")
    x = parts.activate(parts.normed(x, "conv_stem", "bn1", 16, 3, 2), "bn1.act", "hard_silu")
    x = _unit(x, "blocks.0.0", "conv_dw", "bn1", "relu", None, 3, 2)
    x = parts.normed(_excite(x, "blocks.0.0", 8), "blocks.0.0.conv_pw", "blocks.0.0.bn2", 16)
    for group, blocks in enumerate(GROUPS, 1):
        function = "relu" if group == 1 else "hard_silu"
        for index, (size, stride, expanded, squeezed, filters) in enumerate(blocks):
            key = f"blocks.{group}.{index}"
            y = _unit(x, key, "conv_pw", "bn1", function, expanded)
            y = _unit(y, key, "conv_dw", "bn2", function, None, size, stride)
            y = _excite(y, key, squeezed) if squeezed else y
            y = parts.normed(y, f"{key}.conv_pwl", f"{key}.bn3", filters)
            name = f"stage{group}" if index == len(blocks) - 1 else layer_name(f"{key}.add")
            x = layers.Add(name=name)([x, y]) if index else y
    x = _unit(x, "blocks.5.0", "conv", "bn1", "hard_silu", 576)
    x = parts.dense(parts.average(x, "pool"), "conv_head", 1024, None)
    x = parts.activate(x, "features", "hard_silu")
    return parts.dense(x, "classifier", 1000, None) if top else x


def _unit(x: Tensor, key: str, conv: str, norm: str, function: str, *sizes: Any) -> Tensor:
    x = parts.normed(x, f"{key}.{conv}", f"{key}.{norm}", *sizes)
    return parts.activate(x, f"{key}.{norm}.act", function)


def _excite(x: Tensor, key: str, squeezed: int) -> Tensor:
    gate = parts.average(x, f"{key}.se.pool", keepdims=True)
    gate = parts.activate(parts.conv(gate, f"{key}.se.conv_reduce", squeezed, 1), f"{key}.se.relu")
    gate = parts.conv(gate, f"{key}.se.conv_expand", x.shape[-1], 1)
    gate = parts.activate(gate, f"{key}.se.gate", "hard_sigmoid")
    return layers.Multiply(name=layer_name(f"{key}.se"))([x, gate])
