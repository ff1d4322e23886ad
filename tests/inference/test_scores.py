"""A score is high only for input like that which the model learned from."""

import keras
import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import fusionzoo as fz
from fusionzoo.inference.exported import open_model
from fusionzoo.metrics import area_under_roc
from fusionzoo.zoo.weights import probe_inputs
from tests.helpers import FIXTURES, SMALL, separable

UTD = "gethr.utd_skeleton_inertial"
SPEC = fz.Spec({"a": fz.Signal(4), "b": fz.Features(6)}, 3, 8)


def build(spec=SPEC, **options):
    keras.utils.set_random_seed(0)
    return fz.build_gethr(spec, **SMALL | options)


@pytest.fixture(scope="module")
def model():
    model = build()
    fz.fit(model, separable(SPEC, 96), epochs=20, verbose=False)
    return model


@pytest.fixture(scope="module")
def new():
    """Other recordings of the three classes, and of two more."""
    rows = separable(SPEC.replace(classes=5), 40, seed=1)
    return rows, np.isin(rows["label"], SPEC.classes)


def test_unknown_classes_score_low_and_probabilities_stay(model, new):
    rows, known = new
    table = fz.predict(model, rows, probabilities=True)
    assert table.score[known].min() > 0.5 > table.score[~known].max()
    plain = model.predict(fz.prepare(model, rows), verbose=0)
    assert np.allclose(table[["p_0", "p_1", "p_2"]], plain, atol=1e-6)
    assert np.allclose(plain.sum(1), 1, atol=1e-5)
    assert plain[~known].max() > 0.5


def test_evaluate_counts_and_names_unknowns_where_training_refuses_them(model, new, tmp_path):
    rows, known = new
    result = fz.evaluate(model, rows, report=tmp_path / "r.html")
    assert (result["samples"], result["accuracy"], result["known_passed"]) == (24, 1, 1)
    assert (result["unknown_labels"], result["unknown_samples"]) == (["3", "4"], 16)
    assert (result["unknown_passed"], result["unknown_auroc"]) == (0, 1)
    assert "has no class 3, 4" in (tmp_path / "r.html").read_text(encoding="utf-8")
    none = fz.evaluate(
        model, {k: np.array(v)[~known] for k, v in rows.items()}, report=tmp_path / "r.html"
    )
    assert (none["samples"], none["accuracy"], none["unknown_samples"]) == (0, None, 16)
    marked = {**rows, "split": np.where(known, "train", "test")}
    assert fz.check(marked, SPEC).problems == []
    tested = fz.MultimodalSequence(marked, SPEC, subset="test")
    assert fz.evaluate(model, tested)["unknown_samples"] == 16
    for call in (lambda: fz.fit(build(), rows), lambda: tested[0]):
        with pytest.raises(fz.DataError, match="unknown label '3'"):
            call()


def test_the_area_under_the_curve_is_scikit_learns():
    from sklearn.metrics import roc_auc_score

    scores = np.random.default_rng(0).integers(5, size=50)
    expected = roc_auc_score(np.arange(50) < 20, scores)
    assert area_under_roc(scores[:20], scores[20:]) == pytest.approx(expected)


def test_a_foreign_stream_is_named_and_left_out(model, new, caplog):
    rows = {name: np.array(column)[new[1]] for name, column in new[0].items()}
    rows["b"] = 8 - 3 * rows["b"]
    table = fz.predict(model, rows, notes=True, check_units=False)
    assert table.label.tolist() == rows["label"].tolist()
    assert table.score.min() > 0.5
    assert table.note.str.startswith("b is unlike the training data").all()
    assert "In 24 of 24 rows" in caplog.text
    assert fz.predict(model, {"b": rows["b"]}, check_units=False).score.max() < 0.05


@pytest.mark.parametrize("name", ["preset", "m.keras", "1", "m.tflite", "m.onnx"])
@pytest.mark.slow
def test_stored_models_and_exports_give_the_same_score(model, new, tmp_path, name):
    path = (fz.save if name in ("preset", "m.keras") else fz.export)(model, tmp_path / name)
    batch = fz.prepare(model, new[0])
    batch["b"][:5] += 9
    ours, theirs = model.answer(batch), open_model(path).answer(batch)
    assert ours["unfamiliar"][:3].tolist() == [[False, True]] * 3
    for key, values in ours.items():
        assert np.allclose(theirs[key], values, atol=1e-4)
    if name == "m.onnx":
        assert next(iter(theirs)) == "probabilities"


@pytest.mark.slow
def test_a_model_that_learned_nothing_is_not_sure():
    def noise(seed):
        values = np.random.default_rng(seed).normal(size=(96, 8, 10))
        return {**separable(SPEC, 96), "a": values[..., :4], "b": values[..., 4:]}

    model = build(dropout=0)
    fz.fit(model, noise(0), epochs=60, verbose=False)
    assert fz.predict(model, noise(1)).score.mean() < 0.45


@pytest.mark.parametrize("how", ["arrays", "dataset", "one example a class", "a callback's copy"])
@pytest.mark.slow
def test_every_way_to_train_gives_scores(new, how, tmp_path):
    model, (rows, known) = build(method="nontemporal"), new
    data = fz.MultimodalSequence(separable(SPEC), SPEC, batch_size=48)
    if how == "one example a class":
        fz.fit(model, separable(SPEC, 3), epochs=60, verbose=False)
    elif how == "a callback's copy":
        saver = keras.callbacks.ModelCheckpoint(tmp_path / "m.keras", save_freq=60)
        model.fit(data, epochs=60, callbacks=[saver], verbose=0)
        model = tmp_path / "m.keras"
    else:
        given = data[0] if how == "arrays" else [data.to_dataset()]
        model.fit(*given, epochs=60, verbose=0)
    score = fz.predict(model, rows).score
    assert score[known].median() > 0.5 > score[~known].max()


def test_a_model_keeps_its_scores_for_some_streams_but_not_for_new_classes(model, new, tmp_path):
    path, (rows, known) = fz.save(model, tmp_path / "m"), new
    one = fz.load(path, streams=["x"], rename={"a": "x"})
    score = fz.predict(one, {"x": rows["a"]}).score
    assert score[known].median() > 0.5 > score[~known].median()
    assert fz.load(path, classes=4).reference is None


def test_an_older_model_answers_as_before_until_it_is_calibrated():
    older = fz.load(FIXTURES / "format3-preset")
    noise = {name: 8 * values for name, values in probe_inputs(older.spec, 3).items()}
    before = older.answer(noise)
    assert (before["score"] == before["probabilities"].max(-1)).all()
    after = fz.calibrate(older, separable(older.spec)).answer(noise)
    assert np.allclose(after["probabilities"], before["probabilities"], atol=1e-6)
    assert after["score"].max() < before["score"].min() / 10


@pytest.fixture(scope="module")
def utd(real_data):
    """Of a training subject, since tests are run too often to score the test subjects."""
    table = fz.make_manifest("utd-mhad", real_data / "utd-mhad").query("subject == 1")
    skeletons = [loadmat(path)["d_skel"].transpose(2, 0, 1) for path in table.skeleton]
    sensor = [loadmat(path)["d_iner"] for path in table.inertial]
    return fz.load(UTD), table, skeletons, sensor


@pytest.mark.slow
def test_the_preset_finds_nothing_in_noise(utd):
    random = np.random.default_rng(0)
    noise = {"inertial": random.normal(0, [0.7] * 3 + [80] * 3, (6000, 6)), "inertial_rate": 50}
    assert fz.detect(utd[0], noise).empty
    skeleton = {"skeleton": random.normal(size=(3600, 20, 3)), "skeleton_rate": 30}
    assert fz.detect(utd[0], noise | skeleton).empty


def test_the_preset_doubts_one_sample_and_a_minute_of_repeats(utd, caplog):
    model, table, skeletons, sensor = utd
    rows = {
        "skeleton": [skeletons[0], skeletons[0][:1], np.tile(skeletons[0], (30, 1, 1))],
        "inertial": [sensor[0], sensor[0][:1], np.tile(sensor[0], (30, 1))],
    }
    found = fz.predict(model, rows)
    assert found.label[0] == table.label.iloc[0]
    assert found.score[0] > 0.8
    assert found.score[1:].max() < 0.1
    assert "Find its gestures with detect" in caplog.text


def test_the_preset_refuses_radians(utd):
    radians = [each * [1, 1, 1, *[np.pi / 180] * 3] for each in utd[3]]
    with pytest.raises(fz.DataError, match="other units"):
        fz.predict(utd[0], {"inertial": radians})
    assert fz.predict(utd[0], {"inertial": radians}, check_units=False).score.max() < 0.5


def test_the_preset_doubts_a_skeleton_with_z_up_and_goes_by_the_sensor(utd):
    model, table, skeletons, sensor = utd
    turned = {"skeleton": [each[..., [0, 2, 1]] * [1, -1, 1] for each in skeletons]}
    assert fz.predict(model, turned).score.max() < 0.1
    found = fz.predict(model, turned | {"inertial": sensor}, notes=True)
    assert found.note.str.startswith("skeleton is unlike").all()
    assert np.mean((found.label == table.label.tolist()) & (found.score > 0.5)) > 0.9


@pytest.mark.slow
def test_the_depth_preset_doubts_a_background(utd):
    table, model = utd[1][::9], fz.load("gethr.utd_depth_skeleton_inertial")
    clips = [loadmat(path)["d_depth"].transpose(2, 0, 1) for path in table.depth]
    walled = {"depth": [np.where(each > 0, each, 3800).astype(np.uint16) for each in clips]}
    assert fz.predict(model, {"depth": clips}).score.median() > 0.5
    assert fz.predict(model, walled).score.max() < 0.1
    found = fz.predict(model, pd.DataFrame(walled).assign(skeleton=table.skeleton.tolist()))
    assert found.label.tolist() == table.label.tolist()
    assert found.score.median() > 0.5
