import json
from pathlib import Path

import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo.serving import saved_model
from tests.helpers import run_python, separable

PRESET = Path(__file__).parents[1] / "fixtures/format1-preset"
WITHOUT_FUSIONZOO = """
import json, sys
sys.modules["fusionzoo"] = None
import numpy as np, tensorflow as tf
served = tf.saved_model.load(sys.argv[1]).signatures["serving_default"](**np.load(sys.argv[2]))
print(json.dumps(served["probabilities"].numpy().tolist()))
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
    before, write = (path / "saved_model.pb").read_bytes(), saved_model._write
    other = fz.load(PRESET, streams=["imu", "body"], classes=model.spec.classes)
    monkeypatch.setattr(saved_model, "_write", lambda _, folder: write(other, folder))
    with pytest.raises(fz.OutputError, match="differs from the model"):
        fz.export(model, path, overwrite=True)
    assert (path / "saved_model.pb").read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_an_earlier_export_and_an_unrelated_folder_are_left_alone(exported):
    model, path = exported
    with pytest.raises(fz.OutputError, match="earlier result"):
        fz.export(model, path)
    with pytest.raises(fz.OutputError, match="other files"):
        fz.export(model, path.parent, overwrite=True)
