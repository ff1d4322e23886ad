"""The linear classifiers that are fitted in closed form."""

import keras
import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

import fusionzoo as fz
from fusionzoo.backbones.registry import BACKBONES
from fusionzoo.models import ridge
from fusionzoo.models.frozen import Frozen
from tests.helpers import PROBED, separable

SPEC = fz.Spec({"pose": fz.Skeleton(33, source="video")}, ["a", "b", "c"], 8)


def poses(count=24, seed=0, classes="abc"):
    table = separable(SPEC, count, seed)
    kept = [label in classes for label in table["label"]]
    return {name: np.asarray(cells)[kept] for name, cells in table.items()}


def linear_accuracy(model, table):
    scores = model.component_scores(fz.prepare(model.spec, table))["pose-linear"]
    return np.mean(np.take(model.spec.classes, scores.argmax(1)) == table["label"])


def test_validation_equals_a_fit_without_each_group():
    random = np.random.default_rng(0)
    values, targets, groups = (
        random.normal(size=(20, 30)),
        random.normal(size=(20, 2)),
        np.arange(20) % 4,
    )
    gram = values @ values.T + 1
    errors = ridge.held_out_errors(gram + 0.3 * np.eye(20), targets, groups)
    for out in (groups == group for group in range(4)):
        theirs = KernelRidge(0.3, kernel="precomputed").fit(gram[np.ix_(~out, ~out)], targets[~out])
        assert np.allclose(errors[out], targets[out] - theirs.predict(gram[np.ix_(out, ~out)]))


def test_fine_tuning_keeps_what_the_classifier_knew(tmp_path):
    model = fz.build_gethr(SPEC, **PROBED)
    fz.fit(model, poses(), epochs=1, weigh=False, verbose=False)
    assert model.combination_weights["pose-linear"] > 0.7
    model = fz.load(fz.save(model, tmp_path / "preset"))
    model.fit(fz.MultimodalSequence(poses(seed=1, classes="ab"), model.spec), verbose=0)
    assert linear_accuracy(model, poses(seed=2)) == 1


@pytest.mark.slow
def test_labels_that_only_a_subject_tells_earn_no_trust():
    table = poses(36)
    table["subject"] = np.arange(36) // 3
    table["label"] = np.array(list("abc"))[table["subject"] % 3]
    table["pose"] += np.random.default_rng(0).normal(0, 3, (12, 1, 33, 3))[table["subject"]]
    model = fz.build_gethr(SPEC, **PROBED)
    fz.fit(model, table, epochs=1, weigh=False, verbose=False)
    assert linear_accuracy(model, table) == 1
    assert model.combination_weights["pose-linear"] < 0.45


@pytest.mark.slow
def test_plain_fit_on_arrays_fits_it_too():
    model, table = fz.build_gethr(SPEC, **PROBED), poses()
    model.fit(*fz.MultimodalSequence(table, SPEC, batch_size=24)[0], verbose=0)
    assert linear_accuracy(model, poses(seed=1)) == 1


@pytest.mark.slow
def test_gestures_that_differ_only_in_their_order_are_told_apart():
    def swipes(seed):
        random, labels = np.random.default_rng(seed), np.arange(16) % 2
        joints = np.random.default_rng(9).normal(0, 0.3, (33, 3)) + random.normal(
            0, 0.01, (16, 8, 33, 3)
        )
        joints[:, :, 15:17, 0] += np.outer(2 * labels - 1, np.linspace(-0.3, 0.3, 8))[..., None]
        return {"pose": joints, "label": np.array(["a", "b"])[labels]}

    model = fz.build_gethr(SPEC.replace(classes=["a", "b"]), method="a", **PROBED)
    fz.fit(model, swipes(0), epochs=1, weigh=False, verbose=False)
    assert linear_accuracy(model, swipes(1)) == 1


def test_plain_fit_runs_a_frozen_backbone_once(monkeypatch):
    monkeypatch.setitem(BACKBONES, "small", None)
    del BACKBONES["small"]
    layers = [keras.Input((8, 8, 3)), keras.layers.Conv2D(6, 3, activation="relu")]
    fz.register_backbone("small", keras.Sequential(layers))
    spec = fz.Spec({"video": fz.Video(8, steps=2, encoder="small")}, 2, 8)
    train, val = fz.MultimodalSequence(separable(spec, 16), spec).split()
    model, runs, compute, seen = fz.build_gethr(spec, **PROBED), [], Frozen._compute, []
    monkeypatch.setattr(Frozen, "_compute", lambda *given: runs.append(1) or compute(*given))
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(watch.model))
    history = model.fit(train, validation_data=val, epochs=3, callbacks=[watch], verbose=0)
    assert (len(runs), seen, len(history.history["val_loss"])) == (16, [model] * 3, 3)
    assert model.evaluate(val, verbose=0)[1] == history.history["val_accuracy"][-1] == 1


@pytest.mark.parametrize("seconds", [0.3, 2.0])
def test_an_encoder_hears_a_span_and_not_its_neighbours(seconds):
    sound = np.sin(np.arange(48000, dtype=np.float32)) * (1 + np.arange(48000) // 16000)
    spec = fz.Spec({"sound": fz.Audio(16000, steps=1)}, 2, 16)
    row = {"sound": sound, "sound_rate": 16000, "start": 1.0, "end": 1 + seconds}
    [[window]] = fz.prepare(spec, row)["sound"]
    expected = np.pad(sound[16000:20800], (0, 11200)) if seconds < 1 else sound[32000:]
    assert np.allclose(window, expected)


@pytest.mark.slow
def test_plain_features_need_no_encoder_on_an_inferred_spec():
    rows = separable(fz.Spec({"audio": fz.Audio()}, 2, 8), 16)
    data = fz.MultimodalSequence(rows)
    assert data.spec.streams["audio"].encoder == "whisper_tiny"
    model = fz.build_gethr(data.spec, features={"audio": "plain"}, **PROBED)
    fz.fit(model, data, epochs=15, weigh=False, verbose=False)
    assert (model.backbones, fz.evaluate(model, rows)["accuracy"]) == ({}, 1)
