"""ResNet-18 (He et al., 2016), for pictures and inflated for clips."""

from keras import layers

from fusionzoo.backbones import parts
from fusionzoo.backbones.checkpoints import layer_name
from fusionzoo.backbones.registry import built_in
from fusionzoo.downloads import Checkpoint
from fusionzoo.layers.base import Tensor

# Named as C3D's are, so that `fuse_after` means the same depth in both.
STAGES = ("pool1", "pool2", "pool3", "pool4", "pool5")
IMAGENET = Checkpoint(
    "imagenet",
    "hf://timm/resnet18.a1_in1k",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    "Apache-2.0",
)


@built_in("resnet18_3d", per="clip", shape=(16, 112, 112, 3), stages=STAGES, checkpoint=IMAGENET)
@built_in("resnet18", shape=(224, 224, 3), stages=STAGES, checkpoint=IMAGENET)
def resnet18(x: Tensor, width: float, top: bool) -> Tensor:
    time = (1,) * (len(x.shape) - 4)  # the stem sees one frame at a time
    x = parts.normed(x, "conv1", "bn1", parts.scaled(64, width), (*time, 7, 7), (*time, 2, 2))
    x = parts.activate(x, "relu")
    x = parts.max_pool(x, "pool1", (*time, 3, 3), (*time, 2, 2), (0,) * len(time) + (1, 1))
    for level, filters in enumerate((64, 128, 256, 512), 1):
        filters = parts.scaled(filters, width)
        x = _block(x, f"layer{level}.0", filters, 2 if level > 1 else 1, f"layer{level}.0.out")
        x = _block(x, f"layer{level}.1", filters, 1, f"pool{level + 1}" if level < 4 else "maps")
    x = parts.average(x, "pool5")
    return parts.dense(x, "fc", 1000, None) if top else x


def _block(x: Tensor, key: str, filters: int, stride: int, name: str) -> Tensor:
    y = parts.normed(x, f"{key}.conv1", f"{key}.bn1", filters, 3, stride)
    y = parts.normed(parts.activate(y, f"{key}.relu"), f"{key}.conv2", f"{key}.bn2", filters, 3)
    if stride > 1:
        x = parts.normed(x, f"{key}.downsample.0", f"{key}.downsample.1", filters, 1, stride)
    return parts.activate(layers.Add(name=layer_name(f"{key}.add"))([x, y]), name)
