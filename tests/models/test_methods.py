"""The paper's nine methods, and its three configurations."""

import keras
import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo.models.gethr.configurations import CONFIGURATIONS
from tests.helpers import SMALL, separable

SPEC = fz.Spec({"x": fz.Signal(3, multiple=2), "y": fz.Features(4)}, 3, 4)
COMPONENTS = {
    "a": ["x"],
    "b": ["x-temporal"],
    "c": ["x", "y"],
    "d": ["x-temporal", "y-temporal"],
    "e": ["Late"],
    "f": ["Early"],
    "g": ["x-temporal", "y-temporal", "x", "y"],
    "h": ["Hybrid"],
    "i": ["Hybrid", "x", "y"],
}
TINY = {
    "units": 8,
    "fusion_units": 8,
    "joint_units": 8,
    "fc7_units": 8,
    "weights": None,
    "backbone_width": 0.01,
}


@pytest.mark.parametrize("letter", COMPONENTS)
def test_each_method_has_its_components(letter):
    spec = SPEC.select("x") if letter in "ab" else SPEC
    assert (
        fz.build_gethr(spec, method=letter, recipe="paper").blueprint.components
        == COMPONENTS[letter]
    )


@pytest.mark.parametrize("letter", "efg")
@pytest.mark.slow
def test_the_baselines_learn_and_reload_for_other_classes(letter, tmp_path):
    keras.utils.set_random_seed(0)
    model = fz.build_gethr(SPEC, method=letter, depth=2, **SMALL)
    fz.fit(model, separable(SPEC), epochs=40, weigh=False, verbose=False)
    unseen = separable(SPEC, seed=1)
    assert fz.evaluate(model, unseen)["accuracy"] > 0.9
    assert fz.evaluate(model, {**unseen, "x": [None] * 48})["accuracy"] > 0.6
    rebuilt = fz.load(fz.save(model, tmp_path / "m"), classes=5).notes["rebuilt"]
    assert rebuilt
    assert all(name.endswith(("-scores", "-probe")) for name in rebuilt)


def test_bad_options_are_named():
    with pytest.raises(fz.SpecError, match="takes one stream"):
        fz.build_gethr(SPEC, method="a")
    with pytest.raises(fz.SpecError, match="no 'mfcc' features"):
        fz.build_gethr(SPEC, features={"x": "mfcc"})
    with pytest.raises(fz.SpecError, match="no option 'unit'"):
        fz.build_gethr(SPEC, unit=3)


def test_the_gesture_configuration_has_the_papers_sizes():
    spec = fz.Spec.from_dict({**CONFIGURATIONS["chalearn2013"].spec, "classes": 20})
    model = fz.build_gethr(spec, recipe="chalearn2013")
    kernels = [
        model.get_layer(name).kernel.shape
        for name in ("audio-lstm1", "skeleton-lstm1", "Hybrid-lstm")
    ]
    assert kernels == [(195, 4 * 192), (594, 4 * 256), (384, 4 * 256)]


def test_svms_are_folded_into_the_model(monkeypatch):
    from sklearn.svm import LinearSVC

    svms, fit = [], LinearSVC.fit
    monkeypatch.setattr(LinearSVC, "fit", lambda *given: svms.append(fit(*given)) or svms[-1])
    spec = fz.Spec({"sound": fz.Audio(1600), "body": fz.Skeleton(4)}, 3, 3)
    model = fz.build_gethr(spec, recipe="paper", method="nontemporal")
    fz.fit(model, separable(spec), epochs=1, weigh=False, verbose=False)
    kernel, theirs = (
        model.get_layer("body-scores").kernel.numpy(),
        np.vstack([svm.coef_ for svm in svms[3:]]).T,
    )
    assert np.allclose(kernel / np.abs(kernel).max(), theirs / np.abs(theirs).max(), atol=1e-5)
    inputs, truth = fz.MultimodalSequence(separable(spec, seed=1), spec)[0]
    for scores in model.component_scores(inputs).values():
        assert (scores.argmax(1) == truth.argmax(1)).all()


@pytest.mark.slow
def test_the_ccv_configuration_trains_each_extractor_as_the_paper_says(tmp_path):
    keras.utils.set_random_seed(0)
    rows = separable(
        fz.Spec({"video": fz.Video(), "flow": fz.Flow(), "audio": fz.Audio()}, 2, 12), 4
    )
    small = {"steps": 2, "streams": {"video": {"size": 32}, "flow": {"size": 32}}}
    data = fz.paper_data("ccv", rows, spec=small)
    assert (data.spec.task, data.spec.input_shape("flow")) == ("multi", (2, 32, 32, 20))
    model = fz.build_gethr(data.spec, recipe="ccv", **TINY)
    before = {name: each.get_weights() for name, each in model.backbones.items()}
    fz.fit(model, data, epochs=1, verbose=False)
    changed = {
        name: [
            not np.array_equal(*pair) for pair in zip(each.get_weights(), before[name], strict=True)
        ]
        for name, each in model.backbones.items()
    }
    for name, flags in changed.items():
        assert (any(flags[:-2]), flags[-1]) == (name == "flow", True), name
        assert not model.backbones[name].trainable_weights
    inputs = data[0][0]
    assert np.allclose(
        fz.load(fz.save(model, tmp_path / "m")).scores(inputs), model.scores(inputs), atol=1e-5
    )


def test_the_gesture_configuration_reads_the_data_sets_own_files(real_data):
    table = fz.make_manifest("chalearn2013", real_data / "formats/chalearn2013")
    data = fz.paper_data("chalearn2013", table, streams=["skeleton"])
    model = fz.build_gethr(data.spec, recipe="chalearn2013", units=8, fusion_units=8, joint_units=8)
    inputs, truth = data[0]
    assert model.scores(inputs).shape == truth.shape
    assert set(truth.argmax(-1).ravel()) > {len(data.spec.classes) - 1}
