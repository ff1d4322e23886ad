import shutil
import tarfile
from itertools import product

import numpy as np
import pandas as pd
import pytest

import fusionzoo as fz


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")


def test_utd_mhad_lists_the_streams_that_it_finds(tmp_path):
    touch(tmp_path, "Skeleton/a10_s2_t1_skeleton.mat", "Skeleton/a2_s1_t1_skeleton.mat")
    touch(tmp_path, "Inertial/a2_s1_t1_inertial.mat", "Inertial/._a2_s1_t2_inertial.mat")
    fz.make_manifest("utd-mhad", tmp_path, tmp_path / "m.csv")
    assert (tmp_path / "m.csv").read_text().splitlines() == [
        "id,skeleton,inertial,label,subject,split",
        "a2_s1_t1,Skeleton/a2_s1_t1_skeleton.mat,Inertial/a2_s1_t1_inertial.mat,swipe_right,1,train",
        "a10_s2_t1,Skeleton/a10_s2_t1_skeleton.mat,,draw_circle_counter_clockwise,2,test",
    ]


@pytest.mark.parametrize(
    "dataset", ["utd-mhad", "mex", "grid", "ucf101", "ccv", "isogd", "chalearn2013", "folders"]
)
def test_a_wrong_folder_is_explained(tmp_path, dataset):
    with pytest.raises(fz.DataError, match="holds no"):
        fz.make_manifest(dataset, tmp_path)


def test_class_folders(tmp_path):
    touch(tmp_path, "train/wave/a_1.mp4", "train/wave/a_1_depth.mkv", "train/wave/a_1.csv")
    touch(
        tmp_path,
        "train/clap/b/1.png",
        "train/clap/.DS_Store",
        "test/clap/c/video.mp4",
        "test/clap/c/wrist.csv",
    )
    table = fz.make_manifest("folders", tmp_path).set_index("id")
    assert table.label.to_dict() == {
        "test/clap/c": "clap",
        "train/clap/b": "clap",
        "train/wave/a_1": "wave",
    }
    assert table.notna().sum().to_dict() == {
        "video": 3,
        "wrist": 1,
        "signal": 1,
        "depth": 1,
        "label": 3,
        "split": 3,
    }


def test_real_utd_mhad(real_data):
    table = fz.make_manifest("utd-mhad", real_data / "utd-mhad")
    assert table.split.value_counts().to_dict() == {"train": 431, "test": 430}
    data = fz.MultimodalSequence(table[:4], pretrained=False)
    assert [stream.kind for stream in data.spec.streams.values()] == [
        "video",
        "depth",
        "skeleton",
        "signal",
    ]
    depth = data[0][0]["depth"]
    assert 2000 < np.median(depth[depth > 0]) < 3500


def test_real_mex(real_data, tmp_path):
    with tarfile.open(real_data / "mex/subject-01.tar.bz2") as archive:
        archive.extractall(tmp_path, filter="data")
    table = fz.make_manifest("mex", tmp_path)
    assert set(table.end - table.start) == {5}
    assert len(fz.make_manifest("mex", tmp_path, window=0)) == 8
    report = fz.check(table)
    assert (report.problems, len(report.classes)) == ([], 7)
    assert [stream.shape for stream in report.spec.streams.values()] == [
        (3,),
        (3,),
        (12, 16),
        (32, 16),
    ]


def test_real_grid(real_data):
    table = fz.make_manifest("grid", real_data / "grid")
    assert len(table) == 784 * 6
    assert " ".join(table.label[:6]) == "bin blue at f two now"
    assert (table.start[0], table.end[0]) == (0.95, 1.18)
    report = fz.check(table[:12], pretrained=False)
    assert (report.problems, report.missing) == ([], {})
    assert [stream.kind for stream in report.spec.streams.values()] == ["video", "flow", "audio"]


@pytest.mark.parametrize(("split", "tests"), [(1, 3783), (2, 3734), (3, 3696)])
def test_real_ucf101_lists(real_data, split, tests):
    table = fz.make_manifest("ucf101", real_data / "formats/ucf101", split=split)
    assert (len(table), table.label.nunique(), sum(table.split == "test")) == (13320, 101, tests)
    assert table.groupby("subject").split.nunique().max() == 1


def test_real_ccv_lists(real_data, tmp_path):
    table = fz.make_manifest("ccv", real_data / "formats/ccv")
    assert (len(table), table.label[0]) == (9317, "Basketball")
    assert table.label.str.contains("|", regex=False).any()
    shutil.copytree(real_data / "formats/ccv", tmp_path / "ccv", copy_function=shutil.copyfile)
    touch(tmp_path, "videos/-0n50a7seNI.flv")
    fz.make_manifest("ccv", tmp_path, tmp_path / "m.csv")
    assert pd.read_csv(tmp_path / "m.csv").video.tolist() == ["videos/-0n50a7seNI.flv"]


def test_real_isogd_lists(real_data):
    every, top = (
        fz.make_manifest("isogd", real_data / "formats/isogd", top=top) for top in (None, 10)
    )
    assert (every.label[0], set(every.split)) == ("26", {"train"})
    assert top.label.value_counts().tolist() == every.label.value_counts()[:10].tolist()


def test_real_chalearn(real_data):
    table = fz.make_manifest("chalearn2013", real_data / "formats/chalearn2013")
    assert (table.label[0], table.start[0], table.end[0]) == ("sonostufo", 47 / 20, 74 / 20)
    assert fz.check(table).problems == []


@pytest.mark.parametrize(
    ("form", "levels"),
    [
        ("S0{who}/{what}/take{take}.csv", None),
        ("subject_{who}/{what}/{take}/wrist.csv", None),
        ("{what}/p{who}/{what}_{take}.mp4", None),
        ("test/{name}/{what}/{take}.csv", "subject/class"),
        ("{what}/{name}/{take}/1.png", "class/subject"),
    ],
)
def test_subjects_never_become_classes(tmp_path, form, levels):
    for (who, name), what, take in product(enumerate(["ann", "bo"]), ["wave", "clap"], (1, 2)):
        touch(tmp_path, form.format(who=who, name=name, what=what, take=take))
    if levels:
        with pytest.raises(fz.DataError, match=r"subjects or for classes.*--levels"):
            fz.make_manifest("folders", tmp_path)
    table = fz.make_manifest("folders", tmp_path, levels=levels)
    assert table.label.value_counts().to_dict() == {"clap": 4, "wave": 4}
    assert table.subject.value_counts().tolist() == [4, 4]


def test_a_folder_of_sensor_files_is_one_recording(tmp_path):
    sensors = ("Accelerometer.csv", "Gyroscope.csv", "Metadata.csv", "meta/device.csv")
    for what, take, sensor in product(["walk", "run"], (1, 2), sensors):
        touch(tmp_path, f"{what}/2024-01-0{take}/{sensor}")
    table = fz.make_manifest("folders", tmp_path)
    assert (list(table), len(table)) == (["id", "accelerometer", "gyroscope", "label"], 4)
    with pytest.raises(fz.DataError, match="sensor files of one recording"):
        fz.make_manifest("folders", tmp_path / "walk")


@pytest.mark.parametrize("form", ["rec{}/left.csv", "S0{}/take1/wrist.csv", "S0{}/wave_1.csv"])
def test_folders_with_no_level_of_classes_are_refused(tmp_path, form):
    touch(tmp_path, form.format(1), form.format(2))
    with pytest.raises(fz.DataError, match="--levels"):
        fz.make_manifest("folders", tmp_path)


def test_grids_folders_are_paired_by_their_sentences(tmp_path):
    spoken = {"s5": ["bbaf2n", "lgwg4p", "sram1a"], "s6": ["bbaf2n", "pwij3p", "swbv6s"]}
    for speaker, filed_under in (("s5", "s6"), ("s6", "s5")):
        for sentence in spoken[speaker]:
            touch(
                tmp_path, f"{speaker}/{sentence}.mpg", f"alignments/{filed_under}/{sentence}.align"
            )
            path = tmp_path / f"alignments/{filed_under}/{sentence}.align"
            path.write_text(f"0 25000 sil\n25000 {speaker[1]}0000 bin\n")
    table = fz.make_manifest("grid", tmp_path)
    assert table.groupby("subject").end.agg(list).to_dict() == {"s5": [2.0] * 3, "s6": [2.4] * 3}
