from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

import fusionzoo as fz
from fusionzoo.models.frozen import VIEWS, Frozen
from tests.helpers import PROBED, separable

SPEC = fz.Spec({"rgb": fz.Video(16), "imu": fz.Signal(2)}, 3, 4)


def small_network(activation="relu"):
    return keras.Sequential(
        [
            keras.Input((16, 16, 3)),
            keras.layers.Conv2D(8, 3, activation=activation),
            keras.layers.BatchNormalization(),
            keras.layers.GlobalMaxPooling2D(),
        ]
    )


@pytest.mark.slow
def test_a_frozen_backbone_runs_once_a_view_and_then_unfreezes(monkeypatch):
    keras.utils.set_random_seed(0)
    fz.register_backbone("small", small_network())
    model, rows = fz.build_gethr(SPEC, backbone="small", **PROBED), separable(SPEC, 24)
    frames, call = tf.Variable(0), type(model.backbones["rgb"]).call

    def counting(layer, inputs, training=False):
        frames.assign_add(tf.shape(inputs[0])[0])
        return call(layer, inputs, training)

    monkeypatch.setattr(type(model.backbones["rgb"]), "call", counting)
    seen = []
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(watch.model))
    before = model.backbones["rgb"].get_weights()
    fz.fit(model, rows, epochs=50, callbacks=[watch], verbose=False)
    assert frames.numpy() == VIEWS * 24
    assert seen == [model] * 50
    assert fz.evaluate(model, {**separable(SPEC, seed=1), "imu": [None] * 48})["accuracy"] > 0.8

    fz.fit(fz.unfreeze(model), rows, epochs=1, weigh=False, verbose=False)
    changed = [
        not np.array_equal(*pair)
        for pair in zip(before, model.backbones["rgb"].get_weights(), strict=True)
    ]
    assert changed == [True, True, False, False, False, False]
    assert float(model.optimizer.learning_rate) == pytest.approx(1e-4)


def test_early_stopping_reaches_the_part_that_trains():
    fz.register_backbone("small", small_network())
    model = fz.build_gethr(SPEC.select("rgb"), backbone="small", method="nontemporal", **PROBED)
    stop = keras.callbacks.EarlyStopping("loss", min_delta=100, patience=2)
    history = fz.fit(model, separable(model.spec, 6), epochs=20, callbacks=[stop], verbose=False)
    assert len(history.epoch) == 3


def test_a_preset_refers_to_an_unchanged_public_backbone(tmp_path):
    try:
        model = fz.build_gethr(SPEC, backbone="mobilenetv3_small", **PROBED)
    except fz.PresetError:
        pytest.skip("the backbone cannot be downloaded")

    def size(name, **options):
        return (fz.save(model, tmp_path / name, **options) / "weights.safetensors").stat().st_size

    assert size("refers") < 1e6 < size("copies", embed_backbone=True)
    inputs = fz.prepare(SPEC, separable(SPEC, 3))
    assert np.allclose(fz.load(tmp_path / "refers").scores(inputs), model.scores(inputs), atol=1e-6)
    weight = model.backbones["rgb"].weights[0]
    weight.assign(weight * 1.01)
    assert size("changed") > 1e6


@pytest.mark.slow
def test_a_saved_model_is_a_frozen_backbone(tmp_path):
    hub = pytest.importorskip("tensorflow_hub")
    network = small_network()
    network.export(tmp_path / "theirs", verbose=False)
    fz.register_backbone("theirs", tmp_path / "theirs")
    spec = fz.Spec({"rgb": fz.Video(16), "depth": fz.Depth(12)}, 3, 4)
    model = fz.build_gethr(spec, backbone="theirs", **PROBED)
    fz.fit(model, separable(spec, 12), epochs=2, verbose=False)
    inputs = fz.prepare(spec, separable(spec, 3))
    features = keras.Model(model.input["rgb"], model.backbones["rgb"].output)(inputs["rgb"])
    assert np.allclose(features[0], network(inputs["rgb"][0] / 255), atol=1e-5)
    for name in ("preset", "model.keras"):
        assert np.allclose(
            fz.load(fz.save(model, tmp_path / name)).scores(inputs), model.scores(inputs), atol=1e-6
        )
    served = hub.load(str(fz.export(model, tmp_path / "1")))
    assert np.allclose(served(inputs), model.scores(inputs), atol=1e-5)


def test_backbones_with_the_same_weights_do_not_share_cached_features():
    spec, weights = SPEC.select("rgb"), small_network().get_weights()
    data, features = fz.MultimodalSequence(separable(spec, 2), spec).batches, []
    for name, activation in (("one", "relu"), ("other", "tanh"), ("same", "relu")):
        network = small_network(activation)
        network.set_weights(weights)
        fz.register_backbone(name, network)
        model = fz.build_gethr(spec, backbone=name, method="nontemporal", stem_filters=0)
        with mock.patch.object(data.loader.cache, "put", wraps=data.loader.cache.put) as put:
            features.append(Frozen(model, data.loader, False).reading(data).batch(0, 0)[0]["rgb"])
        assert put.called == (name != "same")
        direct = keras.Model(model.input["rgb"], model.backbones["rgb"].output)
        assert np.allclose(features[-1], direct(data.batch(0, 0)[0]["rgb"]), atol=1e-5)
    assert not np.allclose(*features[:2])
