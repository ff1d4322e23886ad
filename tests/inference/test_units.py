import keras
import numpy as np
import pandas as pd
import pytest

import fusionzoo as fz
from tests.helpers import SMALL

SPEC = fz.Spec(
    {"inertial": fz.Signal(6, units="g, deg/s")}, ["circle", "lift", "punch", "wave"], 16
)
IN_SI, IN_RADIANS = [9.81] * 3 + [1] * 3, [1] * 3 + [1 / 57.3] * 3


def scaled(gestures, factors):
    table = pd.read_csv(gestures)
    arrays = [
        pd.read_csv(gestures.with_name(name)).to_numpy()[:, 1:] * factors for name in table.inertial
    ]
    return {"inertial": arrays, "label": table.label}


@pytest.fixture(scope="module")
def preset(gestures, tmp_path_factory):
    model = fz.build_gethr(SPEC, method="nontemporal", **SMALL)
    model.fit(fz.MultimodalSequence(gestures, SPEC), verbose=0)
    return fz.save(model, tmp_path_factory.mktemp("units") / "preset")


def test_other_units_are_refused_by_models_and_exports(preset, gestures, tmp_path):
    model, wrong = fz.load(preset), scaled(gestures, IN_SI)
    assert len(fz.predict(model, scaled(gestures, 1.5))) == 40
    with pytest.raises(fz.DataError, match=r"row 0, inertial: .* channels 1 to 3 .*\(g, deg/s\)"):
        fz.predict(model, {"inertial": wrong["inertial"][0]})
    with pytest.raises(fz.DataError, match="channels 4 to 6"):
        fz.evaluate(model, scaled(gestures, IN_RADIANS))
    with pytest.raises(fz.DataError, match="other units"):
        fz.prepare(fz.export(model, tmp_path / "1"), wrong)
    with pytest.raises(fz.DataError, match="other units"):
        fz.detect(model, {"inertial": wrong["inertial"][0], "inertial_rate": 50})
    assert len(fz.predict(model, wrong, check_units=False)) == 40


def test_a_sensor_at_rest_is_not_taken_for_other_units(preset):
    still = np.random.default_rng(0).normal([0, 1, 0, 0, 0, 0], 0.01, (100, 6))
    assert len(fz.predict(preset, {"inertial": still})) == 1


def test_fine_tuning_moves_a_model_to_other_units(preset, gestures):
    keras.utils.set_random_seed(0)
    model, rows = fz.load(preset), scaled(gestures, IN_SI)
    fz.fit(model, rows, epochs=2, verbose=False)
    assert model.get_layer("inertial-standardize").mean[1] > 7
    assert model.spec.streams["inertial"].units is None
    assert len(fz.predict(model, rows)) == 40
    with pytest.raises(fz.DataError, match="other units"):
        fz.predict(model, scaled(gestures, 1))
