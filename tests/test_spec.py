import copy
import dataclasses
import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fusionzoo as fz
from fusionzoo.spec import stream_name

EVERY_KIND = {
    "rgb": fz.Video(112, crop=(0.1, 0, 0.9, 1)),
    "flow": fz.Flow(32, stack=10),
    "depth": fz.Depth((48, 64), homography=np.eye(3)),
    "audio": fz.Audio(640, multiple=4),
    "joints": fz.Skeleton(25, layout="kinect2"),
    "imu": fz.Signal(3, columns=["x", "y", "z"]),
    "mat": fz.Signal((32, 16)),
    "cnn": fz.Features(1024),
}


def test_a_spec_survives_json_pickling_and_copying():
    spec = fz.Spec(EVERY_KIND, ["01", "NA"], 16)
    for twin in (
        fz.Spec.from_json(spec.to_json()),
        pickle.loads(pickle.dumps(spec)),
        copy.deepcopy(spec),
    ):
        assert twin == spec
        assert hash(twin) == hash(spec)
        assert twin.to_dict() == spec.to_dict()


def test_a_spec_is_frozen():
    spec = fz.Spec(EVERY_KIND, 3, 16)
    with pytest.raises(dataclasses.FrozenInstanceError):
        spec.steps = 3
    with pytest.raises(TypeError):
        spec.streams["new"] = fz.Signal(1)


def test_shapes():
    spec = fz.Spec(EVERY_KIND, 3, 16)
    assert spec.input_shape("flow") == (16, 32, 32, 20)
    assert spec.input_shape("audio") == (64, 640)
    assert spec.replace(rate=10).input_shape("joints") == (None, 25, 3)
    assert fz.Video(size=112).resize == (128, 171)


@given(st.text())
def test_any_name_becomes_a_valid_and_stable_one(text):
    name = stream_name(text)
    assert re.fullmatch(r"[a-z][a-z0-9_]*", name)
    assert stream_name(name) == name


def test_names_are_readable_and_stay_apart():
    assert stream_name(" Left Wrist (IMU) ") == "left_wrist_imu"
    assert stream_name("Caméra") == "camera"
    assert stream_name("手首") != stream_name("足首")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fz.Spec({"a": fz.Signal(1)}, 2), "either steps or rate"),
        (lambda: fz.Spec({"a": fz.Signal(1)}, 2, 0), "steps must be"),
        (lambda: fz.Spec({"a": fz.Signal(1)}, ["x", "x"], 4), "'x' is listed 2"),
        (lambda: fz.Spec({"a b": fz.Signal(1), "A-B": fz.Signal(1)}, 2, 4), "both become"),
        (lambda: fz.Spec({"a": 6}, 2, 4), "must be a kind"),
        (lambda: fz.Video(crop=(10, 10, 200, 200)), "fractions"),
        (lambda: fz.Signal(4, vectors=True), "triples"),
    ],
)
def test_bad_specs_are_refused(make, message):
    with pytest.raises(fz.SpecError, match=message):
        make()
