"""The same data on both sides, and streams that give the label away by being there."""

import json
import shutil

import av
import keras
import numpy as np
import pandas as pd
import pytest

import fusionzoo as fz
from tests.helpers import SMALL, separable
from tests.media import write_video

SPEC = fz.Spec({"imu": fz.Signal(3)}, ["a", "b"], 8)


def build(spec=SPEC):
    keras.utils.set_random_seed(0)
    return fz.build_gethr(spec, method="nontemporal", **SMALL)


def write(path, values, start=0.0, digits="%.6f"):
    table = pd.DataFrame(values, columns=["x", "y", "z"])
    table.insert(0, "time", start + np.arange(len(values)) / 50)
    table.to_csv(path, index=False, float_format=digits)
    return str(path)


@pytest.fixture
def rows(tmp_path):
    values = np.random.default_rng(0).normal(size=(12, 200, 3))
    files = [write(tmp_path / f"{index}.csv", each) for index, each in enumerate(values)]
    subjects, splits = np.arange(12) // 2, ["train"] * 8 + ["test"] * 4
    return pd.DataFrame(
        {"imu": files, "label": ["a", "b"] * 6, "subject": subjects, "split": splits}
    )


def values_of(path):
    return pd.read_csv(path).to_numpy()[:, 1:]


COPIES = {
    "the same file": lambda path, folder: path,
    "renamed": lambda path, folder: shutil.copy(path, folder / "c.csv"),
    "other timestamps": lambda path, folder: write(folder / "c.csv", values_of(path), 1.7e9),
    "trimmed": lambda path, folder: write(folder / "c.csv", values_of(path)[60:], 12.0),
    "an array": lambda path, folder: np.save(folder / "c", values_of(path)) or folder / "c.npy",
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_on_the_other_side_is_refused(rows, tmp_path, copy):
    rows.loc[9, "imu"] = str(COPIES[copy](rows.imu[1], tmp_path))
    model, message = build(), r"1 of 4 test rows repeat training data: row 9 .* repeats row 1 "
    for call in (fz.fit, fz.evaluate, lambda _, data: fz.compare(data, spec=SPEC)):
        with pytest.raises(fz.DataError, match=message):
            call(model, rows)
    with pytest.raises(fz.DataError, match=message):
        model.fit(fz.MultimodalSequence(rows, SPEC))
    with pytest.raises(fz.DataError, match="1 of 4 validation rows repeat"):
        fz.fit(model, rows[:8], rows[8:].drop(columns="split"))
    assert "Training refuses this" in str(fz.check(rows, SPEC).warnings)


def test_a_video_in_another_container_is_a_copy(tmp_path):
    frames = np.random.default_rng(0).integers(0, 255, (3, 6, 32, 32, 3), np.uint8)
    files = [write_video(tmp_path / f"{index}.mp4", each) for index, each in enumerate(frames)]
    with av.open(files[0]) as source, av.open(tmp_path / "copy.mov", "w") as target:
        track = target.add_stream_from_template(source.streams.video[0])
        for packet in (each for each in source.demux(video=0) if each.size):
            packet.stream = track
            target.mux(packet)
    table = {"video": [*files, tmp_path / "copy.mov"], "label": list("abba")}
    report = fz.check({**table, "split": ["train", "train", "test", "test"]}, pretrained=False)
    assert "1 of 2 test rows repeat training data: row 3 (copy.mov)" in str(report.warnings)


def test_spans_leak_only_where_they_overlap(rows, caplog):
    spans = {"imu": [rows.imu[0]] * 4, "label": list("abab"), "split": ["train"] * 3 + ["test"]}
    model, starts = build(), np.arange(4.0)
    with pytest.raises(fz.DataError, match=r"row 3 .* repeats row 2"):
        fz.fit(model, {**spans, "start": starts * 0.8, "end": starts * 0.8 + 1})
    touching = {**spans, "start": starts, "end": starts + 1.001}
    fz.fit(model, touching, epochs=1, verbose=False)
    result = fz.evaluate(model, touching)
    assert result["trained_on"] == 0
    assert "cut from the same recordings" in result["leaks"][0]
    assert fz.evaluate(model, {**touching, "split": ["test"] * 4})["trained_on"] == 3


def test_a_placeholder_and_a_sensor_at_rest_are_no_copies(rows, tmp_path):
    random = np.random.default_rng(0)
    resting = [write(tmp_path / f"r{n}.csv", random.random((200, 3)) < 0.03) for n in range(12)]
    table = rows.assign(spare=rows.imu[0], resting=resting)
    assert fz.check(table).warnings == []


def test_leaks_are_told_in_results_reports_and_cards(rows, tmp_path, caplog):
    rows["subject"] = ["ann", "ann", "bo", "bo"] * 3
    rows.loc[9, "imu"] = write(tmp_path / "later.csv", values_of(rows.imu[1]), 500.0)
    model = build()
    fz.fit(model, rows, epochs=1, allow_leaks=True, verbose=False)
    assert (
        "more than one split (training and test), so scores look too good: ann, bo" in caplog.text
    )
    card = (fz.save(model, tmp_path / "m") / "README.md").read_text(encoding="utf-8")
    assert "1 of 4 test rows repeat" in card
    assert "more than one split" in card
    assert "ann," not in card

    alone = rows[8:].drop(columns="split")
    result = fz.evaluate(tmp_path / "m", alone, report=tmp_path / "r.html")
    assert result["trained_on"] == 1
    assert "has trained on 1 of the 4 rows" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert json.loads(json.dumps(result))["leaks"] == result["leaks"]


def test_splits_keep_copies_together_and_compare_refuses_them_across_subjects(rows, tmp_path):
    twice = [write(tmp_path / f"c{n}.csv", values_of(path), 9.0) for n, path in rows.imu.items()]
    table = pd.concat([rows, rows.assign(imu=twice, subject=rows.subject + 6)]).drop(
        columns="split"
    )
    for train, val in fz.MultimodalSequence(table.drop(columns="subject"), SPEC).folds(3):
        assert {r.number % 12 for r in train.rows}.isdisjoint(r.number % 12 for r in val.rows)
    with pytest.raises(fz.DataError, match="rows repeat another subject's data"):
        fz.compare(table, spec=SPEC)


TWO = fz.Spec({"main": fz.Features(4), "extra": fz.Features(4)}, 2, 4)


def telling(present):
    """`extra` tells the classes apart, where it is `present`."""
    rows = separable(TWO)
    rows["extra"] = [
        each if has else None for each, has in zip(rows["extra"], present, strict=True)
    ]
    return rows


@pytest.mark.slow
def test_a_stream_that_is_there_for_one_class_alone_is_ignored(tmp_path, caplog):
    rows, model = telling(np.arange(48) % 2), build(TWO)
    fz.fit(model, rows, epochs=10, verbose=False)
    assert "whether extra is present gives the label away, so it is ignored" in caplog.text
    assert "whether extra is present" in str(fz.check(rows, TWO).warnings)
    assert model.combination_weights == {"main": 1, "extra": 0}
    full, bare = telling([True] * 48), telling([False] * 48)
    stored = fz.save(model, tmp_path / "m.keras"), fz.export(model, tmp_path / "m.tflite")
    for each in (model, *stored):
        answers = (fz.predict(each, data, probabilities=True) for data in (full, bare))
        pd.testing.assert_frame_equal(*answers)
    assert fz.evaluate(model, full)["accuracy"] == 1

    fz.fit(model, full, epochs=1, verbose=False)
    assert model.combination_weights["extra"] > 0
    assert "whether extra is present gives the label away" in fz.evaluate(model, rows)["leaks"]


def test_a_stream_that_one_subject_lacks_is_kept():
    rows, model = telling(separable(TWO)["subject"] != 1), build(TWO)
    model.fit(fz.MultimodalSequence(rows, TWO), verbose=0)
    assert "ignored" not in model.notes


def test_classes_that_share_no_stream_are_refused():
    rows = telling(np.arange(48) % 2)
    rows["main"] = [None if index % 2 else each for index, each in enumerate(rows["main"])]
    with pytest.raises(fz.DataError, match="Record the same streams for every class"):
        fz.fit(build(TWO), rows)


def test_the_sound_tracks_of_ucf101_give_its_classes_away(real_data):
    table = pd.read_csv(real_data / "ucf101/manifest.csv").groupby("label").head(4)
    files = [real_data / "ucf101" / name for name in table.video]
    report = fz.check(
        {"video": files, "audio": files, "label": table.label.tolist()}, pretrained=False
    )
    assert "whether audio is present gives the label away" in str(report.warnings)
