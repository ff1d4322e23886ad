"""Libraries that install only with one of the package's extras."""

import importlib
from typing import Any

from fusionzoo.errors import PresetError


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PresetError(
            f'this needs the {extra} extra ({error}). From the repository: pip install ".[{extra}]"'
        ) from None
