"""MobileNetV3-Small (Howard et al., 2019)."""

from keras import layers

from fusionzoo.backbones import parts
from fusionzoo.backbones.checkpoints import Checkpoint, layer_name
from fusionzoo.backbones.registry import built_in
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
    x = _unit(x, "conv_stem", "bn1", 16, 3, 2, "hard_silu")
    x = _excite(
        _unit(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1", None, 3, 2, "relu"), "blocks.0.0", 8
    )
    x = _unit(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2", 16)
    for group, blocks in enumerate(GROUPS, 1):
        function = "relu" if group == 1 else "hard_silu"
        for index, (size, stride, expanded, squeezed, filters) in enumerate(blocks):
            key = f"blocks.{group}.{index}"
            y = _unit(x, f"{key}.conv_pw", f"{key}.bn1", expanded, function=function)
            y = _unit(y, f"{key}.conv_dw", f"{key}.bn2", None, size, stride, function)
            y = _unit(
                _excite(y, key, squeezed) if squeezed else y,
                f"{key}.conv_pwl",
                f"{key}.bn3",
                filters,
            )
            name = f"stage{group}" if index == len(blocks) - 1 else layer_name(f"{key}.add")
            x = layers.Add(name=name)([x, y]) if index else y
    x = _unit(x, "blocks.5.0.conv", "blocks.5.0.bn1", 576, function="hard_silu")
    x = parts.dense(parts.average(x, "pool"), "conv_head", 1024, None)
    x = parts.activate(x, "features", "hard_silu")
    return parts.dense(x, "classifier", 1000, None) if top else x


def _unit(
    x: Tensor,
    conv: str,
    norm: str,
    filters: int | None,
    size: int = 1,
    stride: int = 1,
    function: str | None = None,
) -> Tensor:
    x = parts.norm(parts.conv(x, conv, filters, size, stride, bias=False), norm)
    return parts.activate(x, f"{norm}.act", function) if function else x


def _excite(x: Tensor, key: str, squeezed: int) -> Tensor:
    gate = parts.conv(
        parts.average(x, f"{key}.se.pool", keepdims=True), f"{key}.se.conv_reduce", squeezed, 1
    )
    gate = parts.conv(
        parts.activate(gate, f"{key}.se.relu"), f"{key}.se.conv_expand", x.shape[-1], 1
    )
    gate = parts.activate(gate, f"{key}.se.gate", "hard_sigmoid")
    return layers.Multiply(name=layer_name(f"{key}.se"))([x, gate])
