"""VGG-16 (Simonyan and Zisserman, 2015), up to fc6."""

from fusionzoo.backbones import parts
from fusionzoo.backbones.registry import built_in
from fusionzoo.downloads import Checkpoint
from fusionzoo.layers.base import Tensor

BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
IMAGENET = Checkpoint(
    "imagenet",
    "hf://timm/vgg16.tv_in1k",
    "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    "BSD-3-Clause",
)


@built_in(
    "vgg16",
    shape=(224, 224, 3),
    stages=("pool1", "pool2", "pool3", "pool4", "pool5", "fc6"),
    checkpoint=IMAGENET,
)
def vgg16(x: Tensor, width: float, top: bool) -> Tensor:
    x, index = parts.resized(x, 224), 0
    for block, (filters, count) in enumerate(BLOCKS, 1):
        for _ in range(count):
            x = parts.conv(x, f"features.{index}", parts.scaled(filters, width), 3)
            x = parts.activate(x, f"features.{index + 1}")
            index += 2
        x = parts.max_pool(x, f"pool{block}", 2)
        index += 1
    x = parts.activate(parts.dense(x, "pre_logits.fc1", parts.scaled(4096, width), None), "fc6")
    if not top:
        return x
    return parts.dense(parts.dense(x, "pre_logits.fc2", 4096), "head.fc", 1000, None)
