"""Each stream's own classifier learns in the paper recipe."""

import keras
import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo.backbones.registry import BACKBONES
from tests.helpers import separable

PICTURES = pytest.mark.parametrize("stream", [fz.Video(16), fz.Flow(16)], ids=["video", "flow"])


def accuracies(model, rows):
    inputs, truth = fz.MultimodalSequence(rows, model.spec, batch_size=1000)[0]
    scores = model.component_scores(inputs)
    return {name: np.mean(own.argmax(1) == truth.argmax(1)) for name, own in scores.items()}


def on_a_small_backbone(monkeypatch, stream, gain, level):
    """`level` makes its fc6 large for any input, as a pretrained network's is."""
    keras.utils.set_random_seed(0)
    monkeypatch.setitem(BACKBONES, "small", None)
    del BACKBONES["small"]
    layers = [keras.layers.Conv2D(16, 5, 2, activation="relu"), keras.layers.Rescaling(gain, level)]
    layers += [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(1024)]
    network = [keras.Input((16, 16, 3)), *layers, keras.layers.Activation("relu", name="fc6")]
    fz.register_backbone("small", keras.Sequential(network), mean=128, std=58)
    spec = fz.Spec({"x": stream}, 3, 4)
    return fz.build_gethr(spec, recipe="paper", method="a", backbone="small")


def clips(spec, count, seed):
    rows = separable(spec, count, seed)
    if spec.streams["x"].kind == "flow":  # ready-made fields, with a direction for each class
        angles = np.arange(count) % 3 * 2 * np.pi / 3
        motion = np.stack([np.cos(angles), np.sin(angles)], -1)[:, None, None, None]
        noise = np.random.default_rng(seed).normal(0, 1, (count, 4, 16, 16, 2))
        rows["x"] = list((4 * motion + noise).astype(np.float32))
    return rows


@PICTURES
def test_fine_tuning_neither_silences_fc7_nor_blows_it_up(monkeypatch, stream):
    model = on_a_small_backbone(monkeypatch, stream, 5.0, 25.0)
    fc7 = keras.Model(model.input["x"], model.part("x", "fc7").output)
    inputs = fz.MultimodalSequence(clips(model.spec, 24, 1), model.spec)[0][0]["x"]
    before = np.linalg.norm(fc7(inputs))
    fz.fit(model, clips(model.spec, 48, 0), epochs=8, seed=0, verbose=False)
    assert 0.35 < np.linalg.norm(fc7(inputs)) / before < 2


@PICTURES
def test_the_classifier_of_frames_learns(monkeypatch, stream):
    model = on_a_small_backbone(monkeypatch, stream, 30.0, 0.0)
    fz.fit(model, clips(model.spec, 48, 0), epochs=8, seed=0, verbose=False)
    assert accuracies(model, clips(model.spec, 24, 1))["x"] > 0.9


@pytest.mark.slow
def test_the_classifiers_of_steps_know_a_new_subject(real_data):
    """Chance is 3.7%. Both sides are training subjects of the standard split."""
    keras.utils.set_random_seed(0)
    table = fz.make_manifest("utd-mhad", real_data / "utd-mhad").drop(columns="split")
    subject = table.subject.astype(int)
    train, held = table[subject.isin([1, 3, 7])], table[subject == 5]
    data = fz.MultimodalSequence(train, {"steps": 8}, streams="skeleton,inertial")
    model = fz.build_gethr(data.spec, recipe="paper", method="nontemporal")
    fz.fit(model, data, epochs=10, seed=0, weigh=False, verbose=False)
    found = accuracies(model, held[["skeleton", "inertial", "label"]])
    assert found["skeleton"] > 0.35
    assert found["inertial"] > 0.1
