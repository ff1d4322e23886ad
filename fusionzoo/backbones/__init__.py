"""Networks that turn a stream into features. Importing this package registers them all."""

from fusionzoo.backbones import (
    alexnet,
    c3d,
    compact,
    mobilenetv3,
    motion,
    resnet,
    transformers,
    vgg,
)
from fusionzoo.backbones.registry import build_backbone, list_backbones, register_backbone
