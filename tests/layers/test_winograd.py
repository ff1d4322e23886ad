import keras
import numpy as np
import pytest
import tensorflow as tf

from fusionzoo.layers import Conv3D, winograd


@pytest.mark.parametrize(
    "shape",
    [
        (2, 16, 6, 5, 64),
        (1, 8, 17, 15, 128),
        (3, 5, 4, 3, 64),
        (2, 2, 7, 7, 96),
        (2, 1, 3, 3, 64),
        (2, 2, 4, 4, 3),
    ],
    ids=["time", "time and height", "partial tile", "two frames", "one frame", "few channels"],
)
def test_the_fast_path_matches_stock_conv3d_in_values_and_gradients(shape):
    clips = tf.constant(np.random.default_rng(0).normal(size=shape), "float32")
    fast, stock = (kind(72, 3, padding="same") for kind in (Conv3D, keras.layers.Conv3D))
    fast.build(shape), stock.build(shape)
    fast.set_weights(stock.get_weights())
    results = []
    for layer in (fast, stock):
        with tf.GradientTape() as tape:
            tape.watch(clips)
            output = layer(clips)
            loss = tf.reduce_sum(tf.sin(output))
        results.append([output, *tape.gradient(loss, [clips, *layer.weights])])
    for found, expected in zip(*results, strict=True):
        assert np.abs(found - expected).max() <= 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize(("gpus", "used"), [([], True), (["GPU:0"], False)])
def test_the_fast_path_is_on_by_default_and_off_on_a_gpu(monkeypatch, gpus, used):
    calls, real = [], winograd.winograd
    monkeypatch.setattr(winograd, "winograd", lambda *given: calls.append(1) or real(*given))
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: gpus)
    Conv3D(64, 3, padding="same")(np.ones((1, 4, 3, 3, 64), "f4"))
    assert bool(calls) == used
