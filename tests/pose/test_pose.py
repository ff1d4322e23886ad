"""Body pose from real videos, by the real model."""

import av
import numpy as np
import pytest
from PIL import Image

import fusionzoo as fz
from fusionzoo.manifest.matching import adapted_spec
from fusionzoo.manifest.reading import read_manifest
from fusionzoo.pose.tracker import Tracker
from tests.media import numbered, write_video

POSE = fz.Skeleton(33, source="video")
SPEC = fz.Spec({"pose": POSE}, 2, 16)
WRISTS, HIPS = [15, 16], [23, 24]


@pytest.fixture
def clip(real_data, pose_model):
    return next((real_data / "utd-mhad/RGB").glob("a1_s1_t1_*"))


@pytest.fixture
def frames(clip):
    with av.open(clip) as file:
        return np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])


def pose_of(video, spec=SPEC, **row):
    return fz.prepare(spec, {"video": video, **row})["pose"][0]


def apart(first, second):
    return np.linalg.norm(first - second, axis=-1).mean()


def test_pose_agrees_with_mediapipes_own(real_data, pose_model):
    for name, expected in np.load(pose_model / "pose_reference.npz").items():
        path = next((real_data / "utd-mhad/RGB").glob(f"{name}.*"))
        with av.open(path) as file:
            rate = float(file.streams.video[0].average_rate)
        found = pose_of(path, SPEC.replace(rate=rate))[::2]
        assert apart(found[: len(expected)], expected) < 0.03, name


def test_frames_with_nobody_are_missing_and_no_problem(frames, tmp_path):
    frames[len(frames) // 2 :] = 90
    half = write_video(tmp_path / "half.mp4", frames)
    seen = np.isfinite(pose_of(half)).all((1, 2))
    assert seen[:7].all()
    assert not seen[9:].any()
    table = {"video": [half, write_video(tmp_path / "empty.mp4", numbered(30))]}
    for spec in (None, SPEC):
        report = fz.check(table, spec, preview=tmp_path / "p.png")
        assert (report.problems, report.spec.streams["pose"].shape) == ([], (33, 3))
        assert (np.asarray(Image.open(tmp_path / "p.png").convert("L")) < 200).mean() > 0.002


def test_it_stays_with_one_of_two_people(frames):
    person = frames[:, :, 90:230]
    other = np.broadcast_to(person[:1], person.shape).copy()
    other[:4] = 90  # who comes later, and stands still
    both, alone = pose_of(np.concatenate([other, person], 2)), pose_of(person)
    assert np.ptp(alone[:, WRISTS], axis=0).max() > 0.4
    assert apart(both, alone) < 0.06


def test_a_crop_chooses_the_person(frames):
    person = frames[:, :, 90:230]
    pair = np.concatenate([np.broadcast_to(person[:1], person.shape), person], 2)
    crops = (SPEC.with_streams({"pose": POSE.replace(crop=(x, 0, x + 0.5, 1))}) for x in (0, 0.5))
    still, moving = (np.ptp(pose_of(pair, spec)[:, WRISTS], axis=0).max() for spec in crops)
    assert moving > 4 * still


def test_someone_upside_down_is_found(frames):
    turned, upright = pose_of(frames[:, ::-1, ::-1]), pose_of(frames)
    assert apart(turned[2:] * (-1, -1, 1), upright[2:]) < 0.05


def test_the_hips_move_as_they_do_in_the_picture(frames):
    rising = np.array([np.roll(frames[0], -index, 0) for index in range(16)])
    heights = pose_of(rising)[:, HIPS, 1].mean(1)
    assert heights[0] == pytest.approx(0, abs=0.01)
    assert -0.25 < heights[-1] < -0.08  # 15 pixels, of someone about 190 tall


def test_a_large_turned_phone_video_gives_the_same_pose(frames, tmp_path):
    large = frames[:12, :, 70:250].repeat(4, 1).repeat(4, 2)
    phone = write_video(tmp_path / "phone.mp4", np.rot90(large, -1, (1, 2)), rotation=90)
    assert apart(pose_of(phone), pose_of(frames[:12])) < 0.05


def test_pose_is_cached(clip, monkeypatch):
    first = fz.MultimodalSequence({"video": [clip]}, SPEC)[0][0]["pose"]
    monkeypatch.setattr(Tracker, "__call__", None)
    assert np.array_equal(fz.MultimodalSequence({"video": [clip]}, SPEC)[0][0]["pose"], first)


def test_a_column_of_its_own_may_hold_the_video_or_the_joints(clip):
    joints = pose_of(clip)
    inferred = fz.MultimodalSequence({"pose": [clip]}, {"steps": 16})
    assert np.array_equal(inferred[0][0]["pose"][0], joints)
    assert np.allclose(fz.prepare(SPEC, {"pose": joints})["pose"][0], joints)


def test_a_derived_stream_follows_its_columns_offset(clip):
    spec = fz.Spec({"pose": POSE, "wrist": fz.Signal(1)}, 2, rate=10)
    row = {"wrist": np.ones((40, 1)), "wrist_rate": 10, "video_offset": 1.0}
    seen = np.isfinite(pose_of(clip, spec, **row)).all((1, 2))
    assert (seen[:10].any(), seen[10:30].all()) == (False, True)


def test_people_get_pose_and_other_video_keeps_the_small_network(clip, real_data):
    spec = fz.MultimodalSequence({"video": [clip]}).spec
    assert (list(spec.streams), spec.streams["video"].encoder) == (
        ["video", "pose"],
        "dinov2_small",
    )
    assert (
        fz.MultimodalSequence({"video": [clip]}, spec.to_dict() | {"classes": 2}).spec.streams
        == spec.streams
    )
    for given, names in (("video,-pose", ["video"]), ("pose", ["pose"])):
        assert list(fz.MultimodalSequence({"video": [clip]}, streams=given).spec.streams) == names
    faces = {"rgb": sorted((real_data / "grid/s1").iterdir())[:9]}
    streams = fz.MultimodalSequence(faces).spec.streams
    assert list(streams) == ["rgb", "rgb_appearance"]
    assert streams["rgb"] == fz.MultimodalSequence(faces, pretrained=False).spec.streams["rgb"]
    with pytest.raises(fz.DataError, match="video in which people show"):
        fz.MultimodalSequence(faces, streams="rgb_pose")


@pytest.mark.parametrize("shows_people", [True, False])
def test_c3d_and_the_paper_take_an_inferred_spec(clip, shows_people):
    videos = [clip if shows_people else numbered(20)] * 2
    table = {"video": videos, "label": ["a", "b"]}
    data, plain = (fz.MultimodalSequence(table, pretrained=on) for on in (True, False))
    model = fz.build_c3d(data.spec, width=0.25)
    assert model.spec == plain.spec != data.spec
    assert np.allclose(model.predict(data, verbose=0), model.scores(plain[0][0]), atol=1e-6)
    paper = fz.build_gethr(data.spec, recipe="paper", weights=None, backbone_width=0.02, units=4)
    assert paper.spec == plain.spec


@pytest.mark.slow
@pytest.mark.parametrize("time", [{"rate": 15, "task": "continuous"}, {"steps": 16}])
def test_live_pose_is_that_of_a_file(frames, time, monkeypatch):
    model = fz.build_gethr(fz.Spec({"pose": POSE}, ["a", "b"], **time), lstm_steps=4)
    window = {} if model.spec.rate else {"window": 1.0}
    tracked, track = [], Tracker.__call__
    monkeypatch.setattr(Tracker, "__call__", lambda *given: tracked.append(1) or track(*given))
    live = fz.Live(model, threshold=0.0, **window)
    updates = [live.push("video", frame, index / 15) for index, frame in enumerate(frames)]
    updates.append(live.flush())
    assert len(frames) - 3 <= len(tracked) <= len(frames)
    row = {"video": frames, "video_rate": 15}
    if model.spec.rate:
        expected = model.scores(fz.prepare(model, row))[0]
        assert np.allclose(np.concatenate([each.scores for each in updates]), expected, atol=1e-4)
    events = [event for each in updates for event in each.events]
    found = fz.detect(model, row, threshold=0.0, **window)
    assert [event.label for event in events] == found.label.tolist()
    assert np.allclose([event.score for event in events], found.score, atol=0.01)


@pytest.mark.parametrize(
    ("streams", "overrides", "expected"),
    [
        (None, {}, {"video": 3, "pose": None}),
        ("video,-pose", {}, {"video": 3}),
        ("pose", {}, {"pose": None}),
        (None, {"task": "continuous"}, {"video": None, "pose": None}),
    ],
)
def test_fine_tuning_keeps_derived_streams(streams, overrides, expected):
    own = SPEC.replace(streams={"video": fz.Video(28, steps=3, encoder="small"), "pose": POSE})
    rows = {"video": [numbered(20)] * 2, "video_rate": [10, 10], "label": ["a", "b"]}
    spec = adapted_spec(own, read_manifest(rows), streams, {}, overrides)
    assert {name: stream.steps for name, stream in spec.streams.items()} == expected
    assert spec.streams.get("pose", POSE) == POSE
