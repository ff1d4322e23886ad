"""The linear classifiers of signals and skeletons, and the encoder for worn sensors."""

import keras
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusionzoo as fz
from fusionzoo import layers
from fusionzoo.zoo.weights import named_weights
from tests.helpers import PROBED

CLASSES = ["slow", "fast", "circle", "shake"]


def movements(classes, takes, seed):
    """A wrist's two sensors, in g and rad/s, and a body whose hand moves alike."""
    random, time, rows = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, 40), []
    stance = np.random.default_rng(9).normal(0, 0.3, (6, 3))
    for take in range(takes):
        for label in classes:
            phase = {"slow": 1, "fast": 3, "circle": 2, "shake": 7}[label] * time + random.random()
            path = np.stack([np.sin(phase), (label == "circle") * np.cos(phase), 0 * time], 1)
            path = path * random.uniform(0.2, 0.4) + random.normal(0, 0.01, path.shape)
            body = stance + (np.arange(6) == 5)[:, None] * path[:, None]
            wrist = np.hstack([path + np.eye(3)[2], np.gradient(path, axis=0) * 10])
            rows.append({"wrist": wrist, "body": body, "label": label, "subject": take % 4})
    return {name: [row[name] for row in rows] for name in rows[0]}


def accuracy(model, rows):
    return np.mean(fz.predict(model, rows).label == rows["label"])


@pytest.fixture(scope="module")
def model():
    """Its networks have hardly trained, so its answers are those of the linear classifiers."""
    keras.utils.set_random_seed(0)
    data = fz.MultimodalSequence(movements(CLASSES[:3], 8, seed=0))
    model = fz.build_gethr(data.spec, **PROBED)
    model.trainable = True
    fz.fit(model, data, epochs=2, weigh=False, verbose=False)
    return model


def test_the_defaults_give_a_worn_sensor_the_encoder_and_nothing_else():
    rows = movements(CLASSES[:2], 2, seed=0)
    rows["emg"] = [each[:, :4] for each in rows["wrist"]]
    for pretrained, expected in ((True, ["motion", None, None]), (False, [None] * 3)):
        spec = fz.MultimodalSequence(rows, pretrained=pretrained).spec
        assert [stream.encoder for stream in spec.streams.values()] == expected
    with pytest.raises(fz.SpecError, match="x, y, z triples"):
        fz.build_gethr(spec, features={"emg": "motion"})


def test_each_stream_s_classifier_learns_and_the_encoder_stays_as_it_came(model):
    rows = movements(CLASSES[:3], 4, seed=1)
    scores = model.component_scores(fz.prepare(model.spec, rows))
    for name in ("wrist-linear", "body-linear"):
        assert np.take(model.spec.classes, scores[name].argmax(1)).tolist() == rows["label"]
    shipped = fz.build_backbone("motion").get_weights()
    assert all(
        map(np.array_equal, model.part("wrist", "encoder").get_weights(), shipped, strict=True)
    )


def test_the_encoder_takes_any_unit_and_keeps_direction():
    clips = np.array(movements(CLASSES, 1, seed=0)["wrist"], np.float32)
    encoder = layers.EachTriple(fz.build_backbone("motion"))
    features = encoder(clips).numpy()
    assert np.allclose(encoder(clips * np.repeat([9.81, 57.3], 3)), features, atol=1e-3)
    assert np.allclose(encoder(clips[..., :3]), np.split(features, 2, -1)[0], atol=1e-5)
    assert np.abs(encoder(clips[..., [1, 0, 2, 4, 3, 5]]) - features).max() > 0.1


def test_a_body_is_described_alike_from_any_side_and_in_any_unit(model):
    inputs = fz.prepare(model.spec, movements(CLASSES[:3], 1, seed=2))
    turned = 1000 * inputs["body"] @ Rotation.from_euler("y", 2.0).as_matrix() + 500
    found = (model.looked_into(inputs | {"body": each}) for each in (inputs["body"], turned))
    assert np.allclose(*(each["probed"]["body"][0] for each in found), atol=0.05)


def test_a_class_is_added_from_five_examples_without_the_old_data(model, tmp_path):
    before, old = [w.numpy() for w in model.weights], movements(CLASSES[:3], 4, seed=3)
    grown = fz.add_classes(model, movements(["shake"], 5, seed=4))
    grown = fz.load(fz.save(grown, tmp_path / "grown"))
    assert grown.spec.classes == (*model.spec.classes, "shake")
    assert all(map(np.array_equal, before, (w.numpy() for w in model.weights), strict=True))
    assert accuracy(grown, old) == 1
    found = fz.predict(grown, movements(["shake"], 8, seed=5))
    assert (set(found.label), found.score.median() > 0.5) == ({"shake"}, True)
    assert "Learned new classes from 5 samples" in (tmp_path / "grown/README.md").read_text()
    with pytest.raises(fz.DataError, match="no new class"):
        fz.add_classes(model, old)
    with pytest.raises(fz.DataError, match="wrist is in other units"):
        fz.add_classes(model, {"wrist": [9.81 * old["wrist"][0]], "label": ["jump"]})


@pytest.mark.slow
def test_rest_can_be_added_though_it_is_far_quieter_than_any_class(model):
    def at_rest(seed):
        noise = np.random.default_rng(seed).normal(0, 0.002, (5, 40, 6))
        return {"wrist": noise + np.eye(6)[2], "label": ["rest"] * 5}

    assert accuracy(fz.add_classes(model, at_rest(0)), at_rest(1)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("method", ["gethr", "late_end_to_end"])
def test_a_model_of_networks_alone_takes_a_class_too(method):
    keras.utils.set_random_seed(0)
    data = fz.MultimodalSequence(movements(CLASSES[:3], 16, seed=0))
    model = fz.build_gethr(data.spec, method=method, probes=False, stem_filters=32)
    fz.fit(model, data, epochs=20, weigh=False, verbose=False)
    grown = fz.add_classes(model, movements(["shake"], 5, seed=4))
    assert accuracy(grown, movements(CLASSES[:3], 8, seed=3)) > 0.9
    assert accuracy(grown, movements(["shake"], 8, seed=5)) >= 0.75


@pytest.mark.slow
def test_keras_s_validation_split_never_reaches_the_classifiers(model):
    fresh, rows = fz.build_gethr(model.spec.select("wrist"), **PROBED), movements(CLASSES[:3], 4, 0)
    inputs, truth = fz.MultimodalSequence(rows, fresh.spec, streams="wrist")[0]
    order = np.argsort(truth.argmax(1), kind="stable")
    fresh.fit({"wrist": inputs["wrist"][order]}, truth[order], validation_split=1 / 3, verbose=0)
    assert named_weights(fresh)["wrist-probe/means"].numpy().any(1).tolist() == [True, True, False]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["m.tflite", "m.onnx"])
def test_they_export(model, name, tmp_path):
    rows = movements(CLASSES[:3], 2, seed=6)
    found, expected = (
        fz.predict(each, rows) for each in (fz.export(model, tmp_path / name), model)
    )
    assert found.label.tolist() == rows["label"]
    assert np.allclose(found.score, expected.score, atol=1e-3)
