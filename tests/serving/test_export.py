import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo.inference.exported import open_model
from fusionzoo.serving import saved_model
from fusionzoo.zoo.weights import probe_inputs
from tests.helpers import run_python, separable

PRESET = Path(__file__).parents[1] / "fixtures/format1-preset"
WITHOUT_FUSIONZOO = """
import json, sys
sys.modules["fusionzoo"] = None
import numpy as np, tensorflow as tf
served = tf.saved_model.load(sys.argv[1]).signatures["serving_default"](**np.load(sys.argv[2]))
with tf.compat.v1.Session(graph=tf.Graph()) as session:  # as TensorFlow Serving loads it
    graph = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1])
    signature = graph.signature_def["serving_default"]
    given = {signature.inputs[name].name: values for name, values in np.load(sys.argv[2]).items()}
    again = session.run(signature.outputs["probabilities"].name, given)
print(json.dumps([served["probabilities"].numpy().tolist(), again.tolist()]))
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    model = fz.load(PRESET, streams=["imu", "body"])
    return model, fz.export(model, tmp_path_factory.mktemp("serving") / "1")


def test_an_export_runs_without_fusionzoo_and_carries_its_spec(exported, tmp_path):
    model, path = exported
    inputs = fz.prepare(path, separable(model.spec, 5))
    np.savez(tmp_path / "inputs.npz", **inputs)
    assert np.allclose(
        json.loads(run_python(WITHOUT_FUSIONZOO, path, tmp_path / "inputs.npz")),
        model(inputs),
        atol=1e-5,
    )
    assert fz.Spec.from_json((path / "assets/spec.json").read_text()) == model.spec


def test_an_export_holds_each_weight_once(exported):
    import tensorflow as tf

    model, path = exported
    stored = tf.train.list_variables(str(path / "variables/variables"))
    assert sum(np.prod(shape) for _, shape in stored) <= model.count_params() + 1


def test_an_export_that_answers_wrongly_is_not_kept(exported, monkeypatch):
    model, path = exported
    before, write = (path / "saved_model.pb").read_bytes(), saved_model.write
    other = fz.load(PRESET, streams=["imu", "body"])
    other.part("imu", "scores").kernel.assign(-other.part("imu", "scores").kernel)
    monkeypatch.setattr(saved_model, "write", lambda _, folder: write(other, folder))
    with pytest.raises(fz.OutputError, match=r"differs from the model.*another format"):
        fz.export(model, path, overwrite=True)
    assert (path / "saved_model.pb").read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_an_earlier_export_and_an_unrelated_folder_are_left_alone(exported):
    model, path = exported
    with pytest.raises(fz.OutputError, match="earlier result"):
        fz.export(model, path)
    with pytest.raises(fz.OutputError, match="other files"):
        fz.export(model, path.parent, overwrite=True)


@pytest.mark.parametrize(
    "preset", [pytest.param("format1-preset", marks=pytest.mark.slow), "format1-stitch-preset"]
)
def test_litert_and_onnx_files_answer_as_the_model_does(preset, tmp_path):
    import onnxruntime
    from ai_edge_litert.interpreter import Interpreter

    model = fz.load(PRESET.with_name(preset))
    rows = separable(model.spec, 5)
    lite, onnx = (fz.export(model, tmp_path / name) for name in ("m.tflite", "m.onnx"))
    inputs = fz.prepare(lite, rows)
    assert inputs["rgb"].dtype == np.uint8
    answers = [
        Interpreter(str(lite)).get_signature_runner()(**inputs)["probabilities"],
        onnxruntime.InferenceSession(onnx).run(["probabilities"], inputs)[0],
    ]
    for answer in answers:
        assert np.allclose(answer, model(inputs), atol=1e-4)
    assert fz.predict(onnx, rows).label.tolist() == fz.predict(model, rows).label.tolist()
    with pytest.raises(fz.OutputError, match="overwrite"):
        fz.export(model, lite)


def test_quantising_shrinks_a_litert_file_and_no_other_file_is_replaced(tmp_path):
    model = fz.build_gethr(fz.Spec({"x": fz.Signal(3)}, 3, 8), method="nontemporal")
    small = fz.export(model, tmp_path / "small.tflite", quantize=True)
    assert small.stat().st_size < 2 * model.count_params()
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(fz.OutputError, match="not an earlier export"):
        fz.export(model, tmp_path / "notes.txt", "onnx", overwrite=True)


@pytest.mark.slow
def test_a_litert_file_keeps_missing_sound_missing(tmp_path):
    model = fz.load("gethr.grid_words", streams=["audio"])
    inputs = {"audio": np.random.default_rng(0).normal(0, 0.1, (2, 32, 400)).astype(np.float32)}
    inputs["audio"][0, :9] = inputs["audio"][1] = np.nan
    answer = open_model(fz.export(model, tmp_path / "m.tflite")).answer(inputs)
    assert np.allclose(answer["probabilities"], model.scores(inputs), atol=1e-4)
    assert not answer["unfamiliar"][1]


def test_threads_may_share_an_opened_litert_file(tmp_path):
    model = fz.build_gethr(fz.Spec({"x": fz.Signal(3)}, 3, 8), method="nontemporal")
    opened = open_model(fz.export(model, tmp_path / "m.tflite"))
    values = probe_inputs(model.spec, 400)["x"]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda part: opened.scores({"x": part}), np.split(values, 200))
    assert np.allclose(np.concatenate(list(answers)), model.scores({"x": values}), atol=1e-5)


def test_depth_can_be_sent_as_json_integers(tmp_path):
    import tensorflow as tf

    model = fz.load(PRESET, streams=["depth"])
    depth = fz.prepare(model, separable(model.spec, 2))["depth"]
    served = tf.saved_model.load(fz.export(model, tmp_path / "1"))
    answer = served.signatures["rest"](depth=tf.constant(depth.tolist()))
    assert np.allclose(answer["probabilities"], model({"depth": depth}), atol=1e-5)
