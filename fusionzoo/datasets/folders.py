"""Your own class folders, which `read_manifest` also takes as they are."""

from fusionzoo.manifest.folders import rows
