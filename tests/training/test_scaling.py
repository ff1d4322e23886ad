"""Several devices and workers, mixed precision, and resuming."""

import json
import os
import socket
import subprocess
import sys

import keras
import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo.training.checkpoints import Checkpoints
from tests.helpers import PROBED, run_python, separable

SPEC = fz.Spec({"a": fz.Signal(3), "b": fz.Features(4)}, 3, 4)
TRAIN = """
import json, sys
import fusionzoo as fz, keras, tensorflow as tf
from fusionzoo.pipeline.recording import Recording
if sys.argv[2] == "devices":
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
else:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
read, opening = set(), Recording.__init__
Recording.__init__ = lambda self, row, *rest: read.add(row.id) or opening(self, row, *rest)
spec = fz.Spec({"inertial": fz.Signal(6)}, ["circle", "lift", "punch", "wave"], 16)
with strategy.scope():
    model = fz.build_gethr(spec, units=8, fusion_units=8, joint_units=8, stem_filters=24)
train, val = fz.MultimodalSequence(sys.argv[1], spec, batch_size=8).split()
history = fz.fit(model, train, val, epochs=25, verbose=False).history
weights = [weight.tolist() for weight in model.get_weights()]
print(json.dumps([sorted(read), weights, fz.evaluate(model, sys.argv[1])["accuracy"]]))
"""


@pytest.mark.slow
def test_two_devices_train_one_model(gestures):
    assert json.loads(run_python(TRAIN, gestures, "devices"))[2] > 0.9


@pytest.mark.slow
def test_two_workers_read_their_own_rows_and_end_with_equal_weights(gestures):
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, two)]}
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", TRAIN, gestures, "workers"],
            env={
                **os.environ,
                "no_proxy": "127.0.0.1",
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": index}}
                ),
            },
            stdout=subprocess.PIPE,
        )
        for index in range(2)
    ]
    try:
        first, second = (json.loads(worker.communicate(timeout=240)[0]) for worker in workers)
    finally:
        for worker in workers:
            worker.kill()
    assert len(first[0]) == len(second[0]) == len({*first[0], *second[0]}) / 2 == 12
    assert first[1] == second[1]
    assert first[2] > 0.9


@pytest.mark.slow
def test_mixed_precision_is_the_models_own(tmp_path):
    keras.utils.set_random_seed(0)
    model = fz.build_gethr(SPEC, precision="mixed_bfloat16", **PROBED)
    assert keras.config.dtype_policy().name == "float32"
    assert model.get_layer("a-lstm1").compute_dtype == "bfloat16"
    fz.fit(model, separable(SPEC), epochs=20, weigh=False, verbose=False)
    for stored in (model, fz.save(model, tmp_path / "preset"), fz.export(model, tmp_path / "1")):
        assert fz.evaluate(stored, separable(SPEC, seed=1))["accuracy"] > 0.9


def test_every_stage_scales_its_loss_in_half_precision(monkeypatch):
    spec, optimizers, fit = fz.Spec({"rgb": fz.Video(16)}, 3, 2), [], keras.Model.fit
    options = {"weights": None, "backbone_width": 0.01, "fc7_units": 4, "units": 4}
    model = fz.build_gethr(
        spec, recipe="paper", backbone="alexnet", precision="mixed_float16", **options
    )

    def watched(learner, *arguments, **settings):
        optimizers.append(type(learner.optimizer))
        return fit(learner, *arguments, **settings)

    monkeypatch.setattr(keras.Model, "fit", watched)
    fz.fit(model, separable(spec, 3), epochs=1, verbose=False)
    assert optimizers == [keras.optimizers.LossScaleOptimizer] * 2


@pytest.mark.parametrize("as_files", [False, True])
def test_resuming_refuses_other_recordings_under_the_same_names(as_files, tmp_path):
    def train(seed):
        rows = separable(SPEC.select("b"), 6, seed)
        for index, values in enumerate(rows["b"] if as_files else ()):
            np.save(tmp_path / f"{index}.npy", values)
        rows["b"] = sorted(tmp_path.glob("*.npy")) or rows["b"]
        model = fz.build_gethr(SPEC.select("b"), method="nontemporal", stem_filters=0)
        return fz.fit(model, rows, epochs=1, checkpoints=tmp_path / "c", resume=True).epoch

    assert [train(0), train(0)] == [[0], []]
    with pytest.raises(fz.PresetError, match="other data or options"):
        train(1)


@pytest.mark.slow
def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    def train(folder, epochs=8, **options):
        keras.utils.set_random_seed(0)
        model = fz.build_gethr(SPEC, method="nontemporal", **PROBED)
        fz.fit(model, separable(SPEC), epochs=epochs, checkpoints=tmp_path / folder, **options)
        return model

    def failing(self, stage, epoch, *rest):
        write(self, stage, epoch, *rest)
        if (stage, epoch) == (1, 4):
            raise KeyboardInterrupt

    unbroken, write = train("unbroken"), Checkpoints.write
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoints, "write", failing)
        train("broken")
    with pytest.raises(fz.PresetError, match="other data or options"):
        train("broken", epochs=9, resume=True)
    newest = max((tmp_path / "broken").iterdir())
    newest.write_bytes(newest.read_bytes()[:-9])
    resumed = train("broken", resume=True)
    assert resumed.history.epoch == [3, 4, 5, 6, 7]
    assert resumed.notes == unbroken.notes
    for ours, theirs in zip(resumed.get_weights(), unbroken.get_weights(), strict=True):
        assert np.allclose(ours, theirs, atol=1e-5)


@pytest.mark.slow
def test_a_killed_command_resumes(gestures, tmp_path):
    command = [
        sys.executable,
        "-m",
        "fusionzoo",
        "train",
        gestures,
        "--out",
        tmp_path / "model",
        "--epochs",
        "150",
        "--option",
        "method=nontemporal",
        "--streams",
        "inertial",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("epoch 1/" in line for line in process.stderr)
        while not list(tmp_path.glob("model.checkpoints/*.checkpoint")):
            assert process.poll() is None
        process.kill()
    done = subprocess.run([*command, "--resume"], capture_output=True, text=True, check=True)
    assert "resuming after epoch" in done.stderr
    assert list(tmp_path.iterdir()) == [tmp_path / "model"]
    assert fz.evaluate(tmp_path / "model", gestures)["accuracy"] > 0.9
