"""`manifest pattern`: fields from the names of files and folders."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fusionzoo as fz
from tests.tables import EPOCH, TIMES, table

PATTERN = "{subject}-{label}-{take}_{stream}.csv"


def write(root, *names, frame=None):
    for name in names:
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        own = table() if frame is None else frame
        noise = np.random.default_rng(list(name.encode())).normal(size=len(own))
        own.assign(**{own.columns[-1]: noise.round(3)}).to_csv(path, index=False)


def test_sensors_of_one_take_share_a_row_and_strays_are_reported(tmp_path, caplog):
    takes = itertools.product(("ann", "bo", "cy"), ("wave", "sit-down"), ("acc", "linear_acc"))
    write(tmp_path, *(f"{who}-{what}-01_{sensor}.csv" for who, what, sensor in takes))
    write(tmp_path, "cy-wave-2_acc.csv", "stray.csv")
    for _ in range(2):
        rows = fz.make_manifest("pattern", tmp_path, tmp_path / "m.csv", pattern=PATTERN)
    assert set(rows.label) == {"wave", "sit-down"}
    assert (len(rows), set(rows["take"]), rows.linear_acc.count()) == (7, {"01", "2"}, 6)
    assert rows.groupby("subject").split.nunique().eq(1).all()
    assert rows[rows.split == "test"].subject.nunique() == 1
    assert caplog.text.count("Left out 1 file outside the pattern: stray.csv.") == 2
    assert "fit the pattern in several ways" in caplog.text
    report = fz.check(tmp_path / "m.csv")
    assert (list(report.spec.streams), report.problems) == (["acc", "linear_acc"], [])
    windows = fz.make_manifest("pattern", tmp_path, pattern=PATTERN, window=3, streams="acc")
    assert (len(windows), windows.end[:2].tolist(), "linear_acc" in windows) == (14, [3, 6], False)


@pytest.mark.parametrize("pattern", ["{label}-{take}/{stream}.csv", "{label}-{take}"])
def test_a_folder_from_a_phone_is_one_recording(pattern, tmp_path, caplog):
    times = (EPOCH * 1e9 + TIMES * 1e9).astype("int64")
    frame = table(times, "time", ("z", "y", "x"), seconds_elapsed=TIMES).iloc[:, [0, 4, 1, 2, 3]]
    for name in ("walk-2024-01-31_12-00-00", "sit-2024-01-31_13-00-00"):
        folder = tmp_path / "unpacked" / name
        write(folder, "Accelerometer.csv", "Gyroscope.csv", "meta/time.csv", frame=frame)
        (folder / "Metadata.csv").write_text("version,device name\n3,phone\n")
        (folder / "Annotation.csv").write_text("")
        (folder / "Pedometer.csv").write_text("time,seconds_elapsed,steps\n")
        frame.iloc[:, :2].assign(state="charging").to_csv(folder / "Battery.csv", index=False)
    rows = fz.make_manifest("pattern", tmp_path, pattern=pattern)
    assert list(rows) == ["id", "accelerometer", "gyroscope", "label", "take"]
    assert rows.label.tolist() == ["sit", "walk"]
    assert all(told in caplog.text for told in ("6 files of metadata", "Pedometer", "battery"))
    data = fz.MultimodalSequence(rows)
    alone = fz.prepare(data.spec, folder)
    assert np.array_equal(alone["gyroscope"][0], data[0][0]["gyroscope"][0])


@pytest.mark.parametrize(
    ("pattern", "names", "expected"),
    [
        ("{label}{take}.csv", ["wave1.csv", "wave12.CSV"], {"take": ["1", "12"]}),
        ("{label}/*.csv", ["a/1.csv", "a/2.csv"], {"label": ["a", "a"]}),
        ("{label}_{stream}_*.csv", ["a_acc_1.csv", "a_gyro_2.csv"], {"label": ["a"]}),
        (r"{stream}\{label}.csv", ["acc/a.csv", "gyro/a.csv"], {"id": ["a"]}),
        ("{subject}/{subject}_{label}", ["x_y/x_y_z.csv"], {"label": ["z"]}),
        ("{label}_{take}.csv", ["test/a_1.csv", "train/a_2.csv"], {"split": ["test", "train"]}),
        ("{label}-{n:d}.csv", ["a-1-2.csv"], {"label": ["a-1"]}),
    ],
)
def test_patterns(pattern, names, expected, tmp_path):
    write(tmp_path, *names)
    rows = fz.make_manifest("pattern", tmp_path, pattern=pattern)
    assert rows[list(expected)].to_dict("list") == expected
    cells = [cell for cell in pd.unique(rows.values.ravel()) if str(tmp_path) in str(cell)]
    assert {Path(cell).relative_to(tmp_path).as_posix() for cell in cells} == set(names)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("{label.csv", "cannot be read"), (PATTERN, "holds a.csv"), ("{label}.*", "would both be")],
)
def test_a_wrong_pattern_is_explained(pattern, message, tmp_path):
    write(tmp_path, "a.csv", "a.txt")
    with pytest.raises(fz.DataError, match=message):
        fz.make_manifest("pattern", tmp_path, pattern=pattern)
