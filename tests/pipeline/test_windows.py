"""`window=` cuts any manifest's rows."""

import numpy as np
import pandas as pd
import pytest

import fusionzoo as fz
from fusionzoo.readers.tables import text
from tests.tables import TIMES, table, written


def recordings(count=4, **others):
    arrays = np.random.default_rng(0).normal(size=(count, 300, 3))
    labels = ["a", "b"] * (count // 2)
    return {"imu": list(arrays), "imu_rate": [50] * count, "label": labels, **others}


def spans(data):
    return [(row.start, row.end) for row in data.rows]


def test_windows_equal_the_same_spans_given_as_rows():
    given = recordings(2, start=[1, None], end=[5.5, None])
    data = fz.MultimodalSequence(given, window=2)
    assert spans(data) == [(1, 3), (3, 5), (0, 2), (2, 4), (4, 6)]
    rows = pd.DataFrame(given).iloc[[0, 0, 1, 1, 1]]
    rows[["start", "end"]] = spans(data)
    assert np.array_equal(data[0][0]["imu"], fz.MultimodalSequence(rows)[0][0]["imu"])


def test_a_recording_stays_on_one_side():
    for train, val in fz.MultimodalSequence(recordings(), window=1).folds(4):
        assert len(val.rows) == 6
        assert not {row.recordings for row in train.rows} & {row.recordings for row in val.rows}


def test_a_trimmed_copy_is_still_a_leak():
    given = recordings(split=["train"] * 3 + ["test"])
    given["imu"][3] = given["imu"][1][40:]
    assert "5 of 5 test rows repeat training data" in fz.check(given, window=1).warnings[0]


def test_gaps_are_passed_over_and_a_short_row_stays_whole():
    given = {"imu": [table(TIMES + 60 * (TIMES >= 2.5)), table()[:50]], "label": ["a", "b"]}
    assert spans(fz.MultimodalSequence(given, window=2)) == [(0, 2), (62.5, 64.5), (None, None)]
    assert "1 of 2 rows hold no window of 2 s" in fz.check(given, window=2).warnings[0]


def test_a_file_is_not_parsed_again_for_each_batch(tmp_path, monkeypatch):
    given = {"imu": [written(tmp_path, table())], "label": ["a"]}
    data = fz.MultimodalSequence(given, window=0.1, batch_size=2, cache=False)
    monkeypatch.setattr(text, "_parsed", None)
    assert sum(len(data[index][1]) for index in range(len(data))) == 60


def test_what_cannot_be_cut_is_refused():
    with pytest.raises(fz.DataError, match=r"row 1: .*no stream has a clock"):
        fz.MultimodalSequence(recordings(2, imu_rate=[50, None]), window=1)
    with pytest.raises(fz.SpecError, match="continuous task"):
        fz.MultimodalSequence(recordings(), {"task": "continuous"}, window=1)
    with pytest.raises(fz.SpecError, match="window must be"):
        fz.MultimodalSequence(recordings(), window=0)
