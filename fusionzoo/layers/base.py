"""What the layers share: registration, configs, and where their graph will run."""

import inspect
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

type Tensor = Any
register = keras.saving.register_keras_serializable("fusionzoo")

PORTABLE, THIS_PROCESS = "portable", "this process"

_thread = threading.local()


@contextmanager
def tracing_for(target: str) -> Iterator[None]:
    """Tells layers where their graph will run. For `PORTABLE`, they use only operations that LiteRT
    and ONNX have. For `THIS_PROCESS`, they may use XLA, which a server may lack.
    """
    _thread.target = target
    try:
        yield
    finally:
        _thread.target = None


def on_tensorflow() -> bool:
    """The fast paths are TensorFlow's. Keras's other backends take the plain ones."""
    return bool(keras.backend.backend() == "tensorflow")


def to_arrays(tensors: Any) -> Any:
    return keras.tree.map_structure(keras.ops.convert_to_numpy, tensors)


def traced_for(target: str) -> bool:
    return getattr(_thread, "target", None) == target and on_tensorflow()


class Layer(keras.layers.Layer):
    """As in a dataclass, its annotations are its settings. They are its config too."""

    is_random = False  # whether it needs a `seed_generator`

    def __init_subclass__(cls) -> None:
        register(cls)

    def __init__(self, *values: Any, **kwargs: Any) -> None:
        names = inspect.get_annotations(type(self))
        settings = dict(zip(list(names)[: len(values)], values, strict=True))
        settings |= {name: kwargs.pop(name) for name in names if name in kwargs}
        super().__init__(**kwargs)
        for name, value in settings.items():  # Keras would track, and try to save, a list
            setattr(self, name, tuple(value) if isinstance(value, list | range) else value)
        if self.is_random:
            self.seed_generator = keras.random.SeedGenerator()

    def get_config(self) -> dict[str, Any]:
        names = ("name", "trainable", *inspect.get_annotations(type(self)))
        return {"dtype": self.dtype_policy.name, **{name: getattr(self, name) for name in names}}

    def statistic(self, name: str, shape: tuple[int, ...], initializer: Any = "zeros") -> Any:
        """A weight that gradients never change."""
        fixed = {"trainable": False, "autocast": False, "aggregation": "mean"}
        return self.add_weight(name=name, shape=shape, initializer=initializer, **fixed)


class Float32(Layer):
    """Always float32: depth counts, sensor offsets and scores do not survive half precision."""

    def __init__(self, *values: Any, **kwargs: Any) -> None:
        super().__init__(*values, **{**kwargs, "dtype": "float32"})


def layers_within(layer: Any) -> Iterator[Any]:
    yield layer
    for inner in getattr(getattr(layer, "model", layer), "layers", ()):
        yield from layers_within(inner)
