import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import fusionzoo as fz
from fusionzoo.manifest.csv_file import write_csv
from fusionzoo.manifest.reading import read_manifest
from tests.helpers import run_python

CLEAN = "imu,label,start,end\nprise é/a 1.npy,wave,0.5,1.5\nprise é/b.npy,clap,,\n"


def essentials(path):
    return [(row.cells, row.label, row.start, row.end) for row in read_manifest(path).rows]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".5", ",5"),
        CLEAN.replace(",", "\t"),
        "My recordings, spring\n\n" + CLEAN,
        "Recordings,,,\n,,,\n" + CLEAN + ",,,\n\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("imu,label", "IMU, Label ").replace("wave", " wave "),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("clap,,", "clap"),
        CLEAN.replace("end\n", "end,notes,date\n").replace("1.5\n", "1.5,left/right,1/2/2024\n"),
    ],
)
def test_a_manifest_from_a_spreadsheet_equals_the_clean_one(tmp_path, text):
    (tmp_path / "clean.csv").write_bytes(CLEAN.encode())
    (tmp_path / "saved.csv").write_bytes(text.encode())
    assert essentials(tmp_path / "saved.csv") == essentials(tmp_path / "clean.csv")
    assert essentials(tmp_path / "clean.csv")[0] == (
        {"imu": tmp_path / "prise é/a 1.npy"},
        "wave",
        0.5,
        1.5,
    )


def test_labels_stay_as_typed_and_stay_text_in_a_spreadsheet(tmp_path):
    labels = ["1", "01", "NA", "None", "=1+1", "<b>", "-1", "@home", "'=x", "a,b"]
    write_csv(pd.DataFrame({"imu": "a.npy", "label": labels}), path := tmp_path / "m.csv")
    assert [row.label for row in read_manifest(path).rows] == labels
    assert "a.npy,'=1+1\n" in path.read_text()


@pytest.mark.parametrize(
    ("title", "cell"), [("rgb", "frames/a"), ("x", "take1/left"), ("x", "logs/a.xlsx")]
)
def test_a_column_of_broken_paths_is_still_a_stream(title, cell):
    assert read_manifest({"imu": ["a.npy"], title: [cell]}).streams == ("imu", title)


def test_ids_default_to_row_numbers_and_blank_splits_to_train():
    rows = read_manifest({"a": ["x.npy"] * 3, "split": ["", "Validation", "TEST"]}).rows
    assert [(row.id, row.split) for row in rows] == [("0", "train"), ("1", "val"), ("2", "test")]


def test_every_bad_cell_is_reported_at_once(tmp_path):
    rows = ["a.npy,train,x,", "a.npy,tset,,", "a.npy,train,2,1", "a.npy,train,,"]
    (tmp_path / "m.csv").write_text("\n".join(["imu,split,start,end", *rows]))
    with pytest.raises(fz.DataError, match=r"(?s)3 problems.*line 2.*'x'.*line 3.*'test'.*line 4"):
        read_manifest(tmp_path / "m.csv")


def test_every_bad_row_is_reported_at_once(tmp_path):
    for name, width in (("good", 3), ("also", 3), ("wide", 4)):
        np.save(tmp_path / f"{name}.npy", np.ones((9, width)))
    (tmp_path / "empty.npy").touch()
    files = [tmp_path / f"{name}.npy" for name in ("good", "absent", "wide", "empty", "also")]
    spec = fz.Spec({"imu": fz.Signal(3)}, ["a", "b"], 8)
    with pytest.raises(fz.DataError) as caught:
        fz.MultimodalSequence({"imu": files, "label": ["a", "b", "a", "b", "c"]}, spec)
    for part in (
        "row 4: unknown label 'c'",
        "absent.npy: there is no",
        "wide.npy: it has 4",
        "empty.npy: the file is empty",
    ):
        assert part in str(caught.value)


def test_a_stream_under_another_name_is_an_error_and_not_a_missing_stream():
    spec = fz.Spec({"inertial": fz.Signal(6), "other": fz.Signal(2)}, 2, 8)
    with pytest.raises(fz.DataError, match=r"'inertial'.*'imu'"):
        fz.MultimodalSequence({"imu": np.ones((2, 9, 6)), "other": np.ones((2, 9, 2))}, spec)


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "kind"),
    [
        ("imu", (50, 6), "f4", fz.Signal(6)),
        ("audio", (50, 26), "f4", fz.Signal(26)),
        ("lips", (50, 24, 32), "u1", fz.Signal((24, 32))),
        ("body", (50, 17, 2), "f4", fz.Skeleton(17, 2)),
        ("skeleton", (50, 60), "f4", fz.Skeleton(20)),
        ("cnn", (50, 1024), "f4", fz.Features(1024)),
        ("clip", (5, 32, 32, 3), "u1", fz.Video((64, 64))),
        ("depth", (5, 32, 32), "u2", fz.Depth((64, 64))),
    ],
)
def test_a_kind_follows_from_the_name_and_the_arrays(name, shape, dtype, kind):
    data = fz.MultimodalSequence({name: [np.ones(shape, dtype)]}, pretrained=False)
    assert data.spec.streams[name] == kind


def test_kinds_and_part_of_a_spec_override_what_is_inferred():
    table = {"rgb": [np.ones((5, 8, 8, 3), np.uint8)], "cnn": [np.ones((5, 300))]}
    overrides = {"steps": 4, "streams": {"rgb": {"size": 24, "crop": [0, 0, 0.5, 1]}}}
    spec = fz.MultimodalSequence(table, overrides, kinds={"cnn": "signal"}, pretrained=False).spec
    assert spec.streams["rgb"] == fz.Video(24, crop=(0, 0, 0.5, 1))
    assert (spec.steps, spec.streams["cnn"].kind) == (4, "signal")


def test_the_axis_that_varies_between_files_is_time(tmp_path):
    arrays = [np.random.default_rng(length).normal(size=(length, 26)) for length in (20, 26, 32)]
    for index, array in enumerate(arrays):
        savemat(tmp_path / f"{index}.mat", {"mfcc": array.T})
    stored = fz.MultimodalSequence({"mfcc": sorted(tmp_path.glob("*.mat"))})
    assert np.array_equal(
        stored[0][0]["mfcc"], fz.MultimodalSequence({"mfcc": arrays})[0][0]["mfcc"]
    )


def test_tables_in_different_column_orders_agree_under_a_spec_that_names_none():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 3)), columns=["x", "y", "z"])
    inputs = fz.prepare(fz.Spec({"a": fz.Signal(3)}, 2, 8), {"a": [table, table[["z", "x", "y"]]]})
    assert np.array_equal(*inputs["a"])


def test_reading_and_checking_never_import_tensorflow(gestures):
    code = """
import sys, fusionzoo as fz
report = fz.check(sys.argv[1])
fz.prepare(report.spec, sys.argv[1])
print(report.rows, {"tensorflow", "keras"} & set(sys.modules))
"""
    assert run_python(code, gestures).strip() == "40 set()"
