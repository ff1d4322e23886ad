"""What every registered builder must do."""

import json

import keras
import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo.models import BUILDERS
from tests.helpers import PROBED, run_python, separable

SENSORS = {"imu": fz.Signal(3, multiple=2), "body": fz.Skeleton(5), "cnn": fz.Features(7)}
MEDIA = {"rgb": fz.Video(16), "depth": fz.Depth(16), "flow": fz.Flow(16), "sound": fz.Audio(400)}
CLASSES = ["01", "NA", "é"]
CLIPS = fz.Spec({"rgb": fz.Video(16), "depth": fz.Depth(16)}, CLASSES, 4)
COMPACT = {"width": 0.5, "focus": 16}
CASES = {
    "c3d-compact": (fz.Spec({"mat": fz.Signal((8, 8))}, CLASSES, 4), {"width": 0.5, "focus": 0}),
    "c3d_latefusion-compact": (CLIPS, COMPACT),
    "c3d_midfusion-compact": (CLIPS, COMPACT),
    "c3d_stitch-compact": (CLIPS, COMPACT),
    "c3d_stitch-paper": (
        CLIPS,
        {"recipe": "paper", "weights": None, "width": 0.0625, "policy": "separate"},
    ),
    "gethr-sensors": (
        fz.Spec({**SENSORS, "mat": fz.Signal((6, 5), multiple=2)}, CLASSES, 6),
        PROBED,
    ),
    "gethr-media": (fz.Spec(MEDIA, CLASSES, 4), PROBED),
    "gethr-rate": (fz.Spec({"imu": SENSORS["imu"]}, CLASSES, rate=10), PROBED),
    "gethr-paper": (
        fz.Spec(SENSORS, CLASSES, 5),
        {**PROBED, "recipe": "paper", "stem_filters": 0, "features": {"body": "plain"}},
    ),
}
IN_A_NEW_PROCESS = """
import json, sys
import numpy as np
import fusionzoo as fz
import keras
inputs = dict(np.load(sys.argv[1] + "/inputs.npz"))
models = [keras.models.load_model(sys.argv[1] + "/model.keras"), fz.load(sys.argv[1] + "/preset")]
print(json.dumps([(m.spec.to_dict(), m.compiled, m(inputs).numpy().tolist()) for m in models]))
"""


def test_every_builder_has_a_case():
    assert {name.split("-")[0] for name in CASES} == BUILDERS.keys()


# Left to CI. The others still pass each family through the contract.
SLOW = ("c3d-compact", "c3d_stitch-paper", "gethr-sensors", "gethr-rate", "gethr-media")
SLOW += ("c3d_latefusion-compact", "c3d_midfusion-compact")


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in CASES],
)
def trained(request):
    """A model after a user's own compile() and plain fit(), and a batch that it has not seen."""
    keras.utils.set_random_seed(0)
    spec, options = CASES[request.param]
    model = BUILDERS[request.param.split("-")[0]].build(spec, **options)
    assert model.compiled
    rate = 0.01 if model.name == "gethr" else 0.002
    model.compile(keras.optimizers.Adam(rate), "categorical_crossentropy", metrics=["accuracy"])
    model.fit(fz.MultimodalSequence(separable(spec), spec, shuffle=True), epochs=20, verbose=0)
    return model, *fz.MultimodalSequence(separable(spec, 12, seed=1), spec)[0]


def test_every_component_learns(trained):
    model, inputs, targets = trained
    assert list(model.input) == list(model.spec.streams)
    for scores in (model(inputs).numpy(), *model.component_scores(inputs).values()):
        assert np.allclose(scores.sum(1), 1, atol=1e-5)
        assert np.mean(scores.argmax(1) == targets.argmax(1)) > 0.9


def test_batch_companions_and_key_order_change_nothing(trained):
    model, inputs, _ = trained
    alone = model({name: values[3:4] for name, values in reversed(inputs.items())})
    assert np.allclose(alone[0], model(inputs)[3], atol=1e-5)


def test_it_answers_from_any_one_stream(trained):
    model, inputs, targets = trained
    for kept in inputs:
        partial = {
            name: values
            if name == kept
            else np.full_like(values, np.nan if values.dtype.kind == "f" else 0)
            for name, values in inputs.items()
        }
        assert np.isfinite(model(partial)).all()
        assert np.mean(np.argmax(model(partial), 1) == targets.argmax(1)) > 0.6


def test_it_reloads_in_a_new_process(trained, tmp_path):
    model, inputs, _ = trained
    model.save(tmp_path / "model.keras")
    fz.save(model, tmp_path / "preset")
    np.savez(tmp_path / "inputs.npz", **inputs)
    for spec, compiled, scores in json.loads(run_python(IN_A_NEW_PROCESS, tmp_path)):
        assert (spec, compiled) == (model.spec.to_dict(), True)
        assert np.allclose(scores, model(inputs), atol=1e-6)


def test_it_matches_its_exports(trained, tmp_path):
    import tensorflow as tf

    model, inputs, _ = trained
    expected = model(inputs).numpy()
    served = tf.saved_model.load(fz.export(model, tmp_path / "ours")).signatures["serving_default"](
        **inputs
    )
    assert np.allclose(served["probabilities"], expected, atol=1e-5)
    assert [label.decode() for label in served["label"].numpy()] == [
        CLASSES[i] for i in expected.argmax(1)
    ]
    model.export(tmp_path / "plain", verbose=False)
    assert np.allclose(tf.saved_model.load(tmp_path / "plain").serve(inputs), expected, atol=1e-5)
