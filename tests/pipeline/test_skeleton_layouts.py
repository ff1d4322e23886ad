"""Skeletons that name a layout convert to a model's."""

import itertools

import numpy as np
import pytest
from scipy.io import loadmat

import fusionzoo as fz
from fusionzoo.kinds import kind_of
from fusionzoo.kinds.common.conversion import JOINTS, converted
from fusionzoo.streams import SKELETON_LAYOUTS
from tests.helpers import PROBED

PRESET = "gethr.utd_skeleton_inertial"
GUESSED = 0.15  # metres, for a foot that COCO lacks
# The left shoulder, the right wrist and the left ankle, by each maker's own list of joints.
KNOWN = {"coco": (5, 10, 15), "mediapipe": (11, 16, 27), "kinect2": (4, 10, 14)}
KNOWN |= dict.fromkeys(("kinect1", "utd_mhad"), (4, 10, 14))


def skeleton(layout, dims=3):
    return fz.Skeleton(SKELETON_LAYOUTS[layout][0], dims, layout=layout)


def standing(layout):
    """Eight frames of a person who faces a Kinect, in any layout."""
    arm = [(0.2, 1.4), (0.25, 1.1), (0.3, 0.9), (0.3, 0.8)]
    leg = [(0.1, 0.9), (0.1, 0.5), (0.1, 0.1), (0.1, 0.0)]
    limbs = [(side * x, y, 3) for limb in (arm, leg) for side in (-1, 1) for x, y in limb]
    joints = np.array([*((0, y, 3) for y in (1.8, 1.54, 1.09, 1.0)), *limbs])
    frames = joints + np.random.default_rng(0).normal(0, 0.002, (8, 20, 3))
    return converted(frames, skeleton("utd_mhad"), skeleton(layout))


@pytest.mark.parametrize(("given", "wanted"), list(itertools.permutations(KNOWN, 2)))
def test_joints_keep_their_meaning_between_any_two_layouts(given, wanted):
    found = converted(standing(given), skeleton(given), skeleton(wanted))
    signs = (-1, -1, 1) if wanted in ("coco", "mediapipe") else 1
    expected = np.array([(-0.2, 1.4, 3), (0.3, 0.9, 3), (-0.1, 0.1, 3)]) * signs
    assert np.allclose(found[:, KNOWN[wanted]], expected, atol=0.01)
    assert np.allclose(found, standing(wanted), atol=GUESSED)


@pytest.mark.parametrize("layout", KNOWN)
def test_a_layout_s_sides_are_those_that_a_mirror_swaps(layout):
    places = np.arange(len(JOINTS[layout]), dtype="f4").reshape(1, 1, -1, 1).repeat(3, -1)
    swapped = kind_of(skeleton(layout)).mirrored(places)[0, 0, :, 1].astype(int)
    for joint, place in zip(JOINTS[layout], swapped, strict=True):
        if isinstance(joint, tuple) and joint[0]:
            assert JOINTS[layout][place] == ({"left": "right", "right": "left"}[joint[0]], joint[1])


def test_a_manifest_names_the_layout_of_its_files(tmp_path):
    spec = fz.Spec({"body": skeleton("utd_mhad")}, 2, 8)
    expected = fz.prepare(spec, {"body": standing("utd_mhad")})["body"]
    np.savetxt(tmp_path / "flat.csv", standing("kinect2").reshape(8, -1), delimiter=",")
    pixels = np.dstack([standing("coco")[..., :2] * 200 + 500, np.full((8, 17), 0.9)])
    cells = {"kinect1": standing("kinect1"), "kinect2": tmp_path / "flat.csv", "coco": pixels}
    for layout, cell in cells.items():
        found = fz.prepare(spec, {"body": [cell], "body_layout": [layout]})["body"]
        found = (found + np.array([500, 500, 600])) / 200 if layout == "coco" else found
        assert np.allclose(found, expected, atol=GUESSED), layout
    with pytest.raises(fz.DataError, match="set layout to one of"):
        fz.prepare(spec, {"body": standing("kinect2")})


@pytest.mark.slow
def test_fine_tuning_on_another_layout_keeps_every_layer(tmp_path):
    spec = fz.Spec({"body": skeleton("kinect1")}, ["a", "b"], 32)
    fz.save(fz.build_gethr(spec, **PROBED), tmp_path / "preset")
    rows = {"body": [standing("mediapipe")] * 2, "label": ["a", "b"]}
    rows["body"][1] = rows["body"][1] * (1.5, 1, 1)
    data = fz.MultimodalSequence({**rows, "body_layout": ["mediapipe"] * 2})
    model = fz.load(tmp_path / "preset", spec=data.spec)
    assert (model.notes["rebuilt"], model.input["body"].shape[2]) == ([], 20)
    model.fit(data, verbose=0)
    fz.fit(model, data, epochs=1, verbose=False)
    again = fz.load(fz.save(model, tmp_path / "tuned"))
    assert np.allclose(fz.predict(again, rows).score, fz.predict(model, data).score, atol=1e-4)


@pytest.mark.slow
def test_the_preset_knows_real_actions_in_other_layouts(real_data):
    table = fz.make_manifest("utd-mhad", real_data / "utd-mhad").query("split == 'train'")[::16]
    model, clips = (
        fz.load(PRESET, streams="skeleton"),
        [loadmat(p)["d_skel"] for p in table.skeleton],
    )
    for layout in ("kinect1", "kinect2", "mediapipe"):
        given = skeleton("utd_mhad"), skeleton(layout)
        rows = {"skeleton": [converted(each.transpose(2, 0, 1), *given) for each in clips]}
        found = fz.predict(model, rows | {"skeleton_layout": layout})
        assert np.mean(found.label.to_numpy() == table.label.to_numpy()) > 0.9, layout
