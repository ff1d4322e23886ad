"""AlexNet (Krizhevsky, 2014), in torchvision's variant, up to fc6."""

from fusionzoo.backbones import parts
from fusionzoo.backbones.registry import built_in
from fusionzoo.downloads import Checkpoint
from fusionzoo.layers.base import Tensor

IMAGENET = Checkpoint(
    "imagenet",
    "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
    "7be5be79",
    "BSD-3-Clause",
)


@built_in(
    "alexnet", shape=(224, 224, 3), stages=("pool1", "pool2", "pool5", "fc6"), checkpoint=IMAGENET
)
def alexnet(x: Tensor, width: float, top: bool) -> Tensor:
    x = parts.conv(parts.resized(x, 224), "features.0", parts.scaled(64, width), 11, 4, padding=2)
    x = parts.max_pool(parts.activate(x, "relu1"), "pool1", 3, 2)
    x = parts.conv(x, "features.3", parts.scaled(192, width), 5)
    x = parts.max_pool(parts.activate(x, "relu2"), "pool2", 3, 2)
    for index, filters in ((6, 384), (8, 256), (10, 256)):
        x = parts.conv(x, f"features.{index}", parts.scaled(filters, width), 3)
        x = parts.activate(x, f"features.{index + 1}")
    x = parts.max_pool(x, "pool5", 3, 2)
    x = parts.activate(parts.dense(x, "classifier.1", parts.scaled(4096, width), None), "fc6")
    if not top:
        return x
    return parts.dense(parts.dense(x, "classifier.4", 4096), "classifier.6", 1000, None)
