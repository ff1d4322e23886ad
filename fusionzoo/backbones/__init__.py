"""Networks that turn frames or clips into features. Importing this package registers them all."""

from fusionzoo.backbones import alexnet, c3d, compact, mobilenetv3, resnet, vgg
from fusionzoo.backbones.registry import (
    backbone_named,
    build_backbone,
    list_backbones,
    register_backbone,
)

__all__ = [
    "alexnet",
    "backbone_named",
    "build_backbone",
    "c3d",
    "compact",
    "list_backbones",
    "mobilenetv3",
    "register_backbone",
    "resnet",
    "vgg",
]
