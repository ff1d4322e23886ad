"""Class folders to train on, and files to label."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

import fusionzoo as fz
from tests.cli.test_commands import PRESET, run
from tests.helpers import downloaded
from tests.media import numbered, write_video


def printed(*words):
    return pd.read_csv(io.StringIO(run(*words).stdout))


def test_from_class_folders_to_the_labels_of_files(gestures, tmp_path):
    for row in pd.read_csv(gestures).itertuples():
        (tmp_path / "data" / row.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(gestures.parent / row.inertial, tmp_path / "data" / row.label)
    run("train", tmp_path / "data", "--out", model := tmp_path / "model", "--epochs", 15)
    files = sorted((tmp_path / "data/wave").iterdir())
    for given in (files, [tmp_path / "data/wave"], [f"signal={file}" for file in files]):
        table = printed("predict", model, *given)
        assert table.columns.tolist() == ["id", "label", "score"]
        assert (table.id.tolist(), set(table.label)) == ([file.name for file in files], {"wave"})
    assert fz.predict(model, files[0]).label.tolist() == ["wave"]
    before = files[0].read_bytes()
    run("predict", model, f"signal={files[0]}", "--out", files[0], "--overwrite", code=1)
    assert files[0].read_bytes() == before


def test_a_file_goes_to_the_stream_that_it_resembles(gestures):
    model, row = fz.load(PRESET), pd.read_csv(gestures).iloc[0]
    files = {name: gestures.parent / row[name] for name in ("skeleton", "inertial")}
    for given, named in [
        ([f"{name}={file}" for name, file in files.items()], files),
        (files["inertial"], {"inertial": files["inertial"]}),
    ]:
        assert fz.predict(model, given).score.equals(fz.predict(model, named).score)
    with pytest.raises(fz.DataError, match="every file as STREAM=FILE"):
        fz.predict(model, [files["skeleton"], f"inertial={files['inertial']}"])
    with pytest.raises(fz.DataError, match="Did you mean 'inertial'"):
        fz.predict(model, [f"inertia={files['inertial']}"])


def test_a_video_fills_its_motion_and_sound_but_never_one_of_two_cameras(tmp_path):
    clip = write_video(tmp_path / "a=b.mp4", numbered(9), sound=np.ones(16000) / 9)
    streams = {"rgb": fz.Video(8), "flow": fz.Flow(8), "mic": fz.Audio(), "depth": fz.Depth(8)}
    inputs = fz.prepare(fz.Spec(streams, 2, 4), clip)
    assert [np.isfinite(inputs[name]).all() for name in ("flow", "mic")] == [True, True]
    assert (inputs["rgb"].any(), inputs["depth"].any()) == (True, False)
    with pytest.raises(fz.DataError, match="STREAM=FILE, with one of: left, right"):
        fz.prepare(fz.Spec({"left": fz.Video(8), "right": fz.Video(8)}, 2, 4), clip)


@pytest.mark.slow
def test_the_exercise_preset_labels_a_long_upright_phone_video(real_data, pose_model, tmp_path):
    import av

    downloaded("dinov2_small")
    with av.open(real_data / "ucf101/BodyWeightSquats/v_BodyWeightSquats_g08_c01.mp4") as file:
        frames = np.array([each.to_ndarray(format="rgb24") for each in file.decode(video=0)])
    upright = frames[:, 30:210, 130:232].repeat(4, 1).repeat(4, 2)
    clip = write_video(tmp_path / "IMG_1.mp4", [*upright, *upright[::-1]] * 2)
    [row] = printed("predict", "gethr.exercises", clip).itertuples()
    assert (row.id, row.label) == ("IMG_1.mp4", "BodyWeightSquats")


def test_a_table_without_a_header_is_a_recording_too(tmp_path):
    np.savetxt(tmp_path / "rest.csv", np.zeros((40, 3)), delimiter=",")
    assert fz.prepare(fz.Spec({"x": fz.Signal(3)}, 2, 8), tmp_path / "rest.csv")["x"].shape == (
        1,
        8,
        3,
    )
