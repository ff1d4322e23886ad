"""Builders, one a file. Importing this package registers them all."""

from fusionzoo.models.base import FusionModel
from fusionzoo.models.gethr import build_gethr
from fusionzoo.models.registry import BUILDERS, builder_named

__all__ = ["BUILDERS", "FusionModel", "build_gethr", "builder_named"]
