"""Lets `keras.models.load_model` open our files after a bare `import fusionzoo`.

Importing Keras takes seconds, so the package waits until someone else does.
"""

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _ModelStandIn:
    """Holds the model's name in Keras's registry until the real class replaces it.

    Importing the real one from the hook would be circular when our own code imports Keras first.
    """

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return importlib.import_module("fusionzoo.models").FusionModel.from_config(config)


def _register(keras: ModuleType) -> None:
    keras.saving.get_custom_objects().setdefault("fusionzoo>FusionModel", _ModelStandIn)


class _AfterKeras(importlib.abc.MetaPathFinder):
    searching = False

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if fullname != "keras" or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self.searching = False
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_then_register(module: ModuleType) -> None:
                execute(module)
                _register(module)

            spec.loader.exec_module = execute_then_register  # type: ignore[method-assign]
        return spec


def install() -> None:
    if "keras" in sys.modules:
        _register(sys.modules["keras"])
    else:
        sys.meta_path.insert(0, _AfterKeras())
