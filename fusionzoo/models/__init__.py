"""The shared base, and a folder for each family. Importing this package registers the builders."""

from fusionzoo.layers.combination import COMBINATION
from fusionzoo.models.base import FusionModel
from fusionzoo.models.blueprint import Blueprint
from fusionzoo.models.c3d.late import build_c3d, build_c3d_latefusion
from fusionzoo.models.c3d.mid import build_c3d_midfusion
from fusionzoo.models.c3d.stitch import build_c3d_stitch
from fusionzoo.models.gethr.builder import build_gethr
from fusionzoo.models.parts import Parts, fits
from fusionzoo.models.registry import BUILDERS, builder_named
from fusionzoo.models.tracing import build_optimizer, input_signature
