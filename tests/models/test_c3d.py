import keras
import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo import layers
from fusionzoo.zoo.weights import probe_inputs
from tests.helpers import separable

SPEC = fz.Spec({"rgb": fz.Video(16), "depth": fz.Depth(16)}, 3, 4)
THREE = SPEC.replace(streams={**SPEC.streams, "flow": fz.Flow(16)})
TINY = {"width": 0.25, "focus": 8}


@pytest.mark.parametrize("options", [TINY, {"backbone": "c3d", "weights": None, "width": 0.05}])
def test_with_identity_stitches_it_is_late_fusion_of_the_single_streams(options):
    singles, inputs = (
        [fz.build_c3d(THREE.select([name]), **options) for name in THREE.streams],
        probe_inputs(THREE, 2),
    )
    mean = np.mean(
        [single({name: inputs[name]}) for single, name in zip(singles, inputs, strict=True)], 0
    )
    assert np.allclose(
        fz.build_c3d_latefusion(THREE, init=singles, **options)(inputs), mean, atol=1e-6
    )
    assert np.allclose(
        fz.build_c3d_stitch(THREE, own=1, init=singles, **options)(inputs), mean, atol=1e-6
    )
    assert not np.allclose(
        fz.build_c3d_stitch(THREE, init=singles, **options)(inputs), mean, atol=1e-4
    )


def test_a_cross_stitch_is_equation_1_for_each_channel():
    random, unit = np.random.default_rng(0), layers.CrossStitch()
    maps = random.normal(size=(3, 2, 4, 4, 5)).astype("f4")
    unit(list(maps))
    assert np.allclose(unit.alpha[0, :, 2], (0.9, 0.05, 0.05))
    unit.alpha.assign(alpha := random.normal(size=(3, 3, 5)))
    assert np.allclose(unit(list(maps)), np.einsum("ijc,jbhwc->ibhwc", alpha, maps), atol=1e-5)


def test_stitches_follow_every_pooling_and_dense_layer_and_keep_their_own_rate(tmp_path):
    built = fz.build_c3d_stitch(SPEC, recipe="paper", weights=None, width=0.05)
    names = [layer.name for layer in built.layers if isinstance(layer, layers.CrossStitch)]
    assert names == [
        f"Stitch-{stage}" for stage in ("pool1", "pool2", "pool3", "pool4", "pool5", "fc6", "fc7")
    ]
    built.save(tmp_path / "m.keras")
    for model, share in (
        (keras.models.load_model(tmp_path / "m.keras"), 1),
        (fz.load(fz.save(built, tmp_path / "p")), 0.5),
    ):
        model.optimizer.learning_rate = model.optimizer.learning_rate * share  # as a schedule does
        weights = model.trainable_variables
        before = [weight.numpy() for weight in weights]
        for _ in range(2):
            model.optimizer.apply([keras.ops.ones(weight.shape) for weight in weights], weights)
        for weight, start in zip(weights, before, strict=True):
            rate = share * (0.01 if "Stitch" in weight.path else 0.0001)
            assert np.allclose(start - weight.numpy(), rate * (1 + 1.9), rtol=0.01)


@pytest.mark.parametrize("stage", ["pool2", "pool3", "pool4"])
def test_mid_fusion_divides_the_channels_and_starts_from_single_streams(stage):
    singles = {name: fz.build_c3d(THREE.select([name]), **TINY) for name in THREE.streams}
    model = fz.build_c3d_midfusion(THREE, fuse_after=stage, init=singles, **TINY)
    widths = [model.get_layer(f"{name}-reduce").filters for name in THREE.streams]
    assert widths == ([3, 3, 2] if stage == "pool2" else [6, 5, 5])
    for name, single, own in (
        (f"depth-{stage}", "depth", f"depth-{stage}"),
        ("Trunk-fc6", "rgb", "rgb-fc6"),
    ):
        assert np.array_equal(
            model.get_layer(name).weights[0], singles[single].get_layer(own).weights[0]
        )
    assert "rgb-fc6" not in [layer.name for layer in model.layers]


@pytest.mark.parametrize("policy", ["separate", "joint"])
def test_a_policy_decides_where_the_loss_is(policy):
    model = fz.build_c3d_latefusion(SPEC, policy=policy, **TINY)
    inputs, truth = probe_inputs(SPEC, 3), np.eye(3, dtype="f4")
    scores = list(model.component_scores(inputs).values())
    expected = np.mean(
        [
            model.loss(truth, part)
            for part in ([np.mean(scores, 0)] if policy == "joint" else scores)
        ]
    )
    assert float(model.compute_loss(inputs, truth, model(inputs))) == pytest.approx(
        expected, rel=1e-5
    )


def test_separate_then_joint_runs_both_stages():
    model, stages = fz.build_c3d_latefusion(SPEC, policy="separate_then_joint", **TINY), []
    watch = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: stages.append(model.trains_jointly)
    )
    fz.fit(model, separable(SPEC, 6), epochs=4, callbacks=[watch], verbose=False)
    assert stages == [False] * 4 + [True]
    assert model.combination_weights == {"rgb": 0.5, "depth": 0.5}


def test_the_crop_finds_the_motion_wherever_it_is():
    clips = np.full((2, 8, 64, 64, 1), 100, np.uint16)
    for clip, (top, left) in zip(clips, ((10, 8), (44, 40)), strict=True):
        for time in range(8):
            clip[time, top : top + 6, left + time : left + time + 6] = 900
    crops = layers.MotionCrop(16, depth=True)([clips, np.ones((2, 8), bool)]).numpy()
    assert np.mean(crops[0] == crops[1]) > 0.98
    assert set(np.unique(crops)) == {100, 900}
    assert np.mean(crops == 900) > 5 * np.mean(clips == 900)


def test_the_stitch_plot_shows_the_weights(tmp_path):
    figure = fz.plot_stitches(fz.build_c3d_stitch(SPEC, own=0.7, **TINY), tmp_path / "s.png")
    assert np.allclose(
        [line.get_ydata() for line in figure.axes[1].lines[:2]], [[0.3] * 5, [0.7] * 5]
    )
    assert (tmp_path / "s.png").stat().st_size > 5000


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fz.build_c3d(SPEC), "takes one stream"),
        (lambda: fz.build_c3d_stitch(SPEC.select(["rgb"])), "two or more"),
        (
            lambda: fz.build_c3d_stitch(SPEC.replace(streams={"imu": fz.Signal(3)})),
            "imu is a signal",
        ),
        (lambda: fz.build_c3d_midfusion(SPEC, fuse_after="pool9"), "'pool9'"),
        (lambda: fz.build_c3d_stitch(SPEC, backbone="c3d", weights="sports"), "sports1m"),
        (
            lambda: fz.build_c3d_stitch(
                SPEC.replace(streams={"a": fz.Video(16), "b": fz.Video(32)}), focus=0
            ),
            "one shape",
        ),
    ],
)
def test_what_cannot_be_built_is_explained(build, message):
    with pytest.raises(fz.SpecError, match=message):
        build()
