"""A model as a graph of the plain operations that LiteRT and ONNX have."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from fusionzoo.layers.base import PORTABLE, layers_within, tracing_for
from fusionzoo.models import FusionModel, input_signature


def portable_function(model: FusionModel) -> tuple[Any, list[Any]]:
    """A `tf.function`, and its inputs."""
    inputs, answer = input_signature(model.spec), model.answering()

    def serve(*streams: Any) -> dict[str, Any]:
        with tracing_for(PORTABLE), _flat_pooling(model):
            return answer(dict(zip(inputs, streams, strict=True)))

    signature = list(inputs.values())
    return tf.function(serve, input_signature=signature, autograph=False), signature


@contextmanager
def _flat_pooling(model: FusionModel) -> Iterator[None]:
    """LiteRT has no 3-D pooling. Keras's own layers are changed, as a user's backbone has them."""
    sorts = keras.layers.MaxPooling3D, keras.layers.AveragePooling3D
    pools = [layer for layer in layers_within(model) if isinstance(layer, sorts)]
    for layer in pools:
        vars(layer)["call"] = partial(_pool_twice, layer)
    try:
        yield
    finally:
        for layer in pools:
            vars(layer).pop("call", None)


def _pool_twice(layer: Any, clips: Any) -> Any:
    """Each frame, and then along time."""
    pool = tf.nn.max_pool2d if isinstance(layer, keras.layers.MaxPooling3D) else tf.nn.avg_pool2d
    size, strides, padding = layer.pool_size, layer.strides, layer.padding.upper()
    frames = pool(tf.reshape(clips, (-1, *clips.shape[2:])), size[1:], strides[1:], padding)
    _, height, width, channels = frames.shape
    rows = tf.reshape(frames, (-1, clips.shape[1], height * width, channels))
    rows = pool(rows, (size[0], 1), (strides[0], 1), padding)
    return tf.reshape(rows, (-1, rows.shape[1], height, width, channels))
