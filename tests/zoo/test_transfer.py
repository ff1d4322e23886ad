"""Moving a stored model to other classes and streams."""

import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo.zoo.weights import named_weights, probe_inputs
from tests.helpers import FIXTURES

PRESET = FIXTURES / "format1-preset"


@pytest.fixture(scope="module")
def model():
    return fz.load(PRESET)


def test_new_classes_replace_the_heads_and_nothing_else(model):
    old = named_weights(model)
    new = fz.load(PRESET, classes=["x", "y", "z"])
    assert float(new.optimizer.learning_rate) > float(model.optimizer.learning_rate)
    assert (list(model.probes), list(new.probes)) == ([], ["imu", "body"])
    for name, weight in old.items():
        if not name.startswith("Combination"):
            assert np.array_equal(weight, named_weights(new)[name]) != ("-scores" in name), name


@pytest.mark.parametrize("name", [PRESET, FIXTURES / "format2-stitch-preset"])
def test_the_classes_that_stay_keep_their_heads(name):
    model = fz.load(name)
    inputs, classes = probe_inputs(model.spec, 4), ["new", *reversed(model.spec.classes)]
    found = fz.load(name, classes=classes).component_scores(inputs)
    for component, expected in model.component_scores(inputs).items():
        kept = found[component][:, :0:-1]
        assert np.allclose(kept / kept.sum(1, keepdims=True), expected, atol=1e-5)
        assert found[component].argmax(1).all()


def test_a_subset_of_streams_answers_as_the_whole_model_does_without_the_others(model):
    sample = {name: probe_inputs(model.spec)[name][0] for name in ("imu", "body")}
    subset = fz.load(PRESET, streams=["imu", "body"])
    assert list(subset.input) == ["imu", "body"]
    expected = fz.predict(model, sample, probabilities=True).filter(like="p_")
    assert np.allclose(
        fz.predict(subset, sample, probabilities=True).filter(like="p_"), expected, atol=1e-5
    )


def test_another_sensor_keeps_the_layers_that_fit(model):
    spec = model.spec.replace(streams={"wrist": fz.Signal(5, multiple=2), "body": fz.Skeleton(5)})
    moved = fz.load(PRESET, spec=spec, rename={"imu": "wrist"})
    assert moved.notes["rebuilt"] == ["wrist-standardize", "wrist-conv1"]
    assert np.array_equal(
        moved.get_layer("wrist-conv2").kernel, model.get_layer("imu-conv2").kernel
    )


@pytest.mark.parametrize("name", ["c3d_midfusion.utd_rgbd", "c3d_stitch.utd_rgbd", PRESET])
def test_streams_in_another_order_change_no_answer(name, tmp_path):
    model = fz.load(name)
    turned = model.spec.replace(streams=dict(reversed(model.spec.streams.items())))
    moved, inputs = fz.load(name, spec=turned), probe_inputs(turned, 2)
    assert (list(moved.input), moved.notes["rebuilt"]) == (list(turned.streams), [])
    for each in (moved, fz.load(fz.save(moved, tmp_path / "moved"))):
        assert np.allclose(each.scores(inputs), model.scores(inputs), atol=1e-5)


def test_fused_streams_keep_their_places_under_each_others_names():
    name = FIXTURES / "format2-stitch-preset"
    model = fz.load(name)
    names = dict(zip(model.spec.streams, reversed(model.spec.streams), strict=True))
    inputs = probe_inputs(model.spec, 2)
    swapped = fz.load(name, rename=names).scores({names[key]: inputs[key] for key in inputs})
    assert np.allclose(swapped, model.scores(inputs), atol=1e-5)


@pytest.mark.parametrize("name", [path.stem for path in sorted(FIXTURES.glob("*.keras"))])
def test_a_keras_file_of_any_format_has_the_parts_that_its_builder_records(name):
    stored, built = (fz.load(FIXTURES / f"{name}{end}") for end in (".keras", "-preset"))
    assert stored.parts.named.items() >= built.parts.named.items()
    assert stored.backbones.keys() == built.backbones.keys()


@pytest.mark.parametrize("name", ["c3d_stitch.utd_rgbd", "c3d_midfusion.utd_rgbd"])
def test_a_fused_c3d_preset_cut_to_one_stream_answers_as_without_the_other(name, tmp_path):
    whole, cut = fz.load(name), fz.load(name, streams="video", rename={"rgb": "video"})
    inputs = probe_inputs(whole.spec, 2)
    expected = whole.scores({**inputs, "depth": 0 * inputs["depth"]})
    for model in (cut, fz.load(fz.save(cut, tmp_path / "cut"))):
        assert np.allclose(model.scores({"video": inputs["rgb"]}), expected, atol=1e-5)
