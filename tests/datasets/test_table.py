"""`manifest table`: every sample's first channel tells its label, and its second its subject."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fusionzoo as fz
from fusionzoo.cli.main import main
from fusionzoo.readers.tables import text

RATE, LABELS = 20, ("walk", "sit", "run")


def long_table(subjects=5, seconds=4, labels=LABELS):
    random, count = np.random.default_rng(0), seconds * RATE * len(labels)
    places = np.arange(count) // (seconds * RATE)
    parts = [
        pd.DataFrame(
            {
                "who": subject,
                "doing": np.array(labels)[places],
                "time_s": np.arange(count) / RATE,
                "x": (places + random.normal(0, 0.02, count)).round(4),
                "y": (subject + random.normal(0, 0.02, count)).round(4),
                "z": random.normal(0, 1, count).round(4),
            }
        )
        for subject in range(1, subjects + 1)
    ]
    return pd.concat(parts, ignore_index=True)


def imported(folder, table, name="long.csv", csv=None, **options):
    if isinstance(table, str):
        (folder / name).write_text(table)
    else:
        table.to_csv(folder / name, **{"index": False, **(csv or {})})
    options = {"label": "doing", "subject": "who", "window": 2, **options}
    fz.make_manifest("table", folder / name, folder / "out/m.csv", **options)
    return fz.MultimodalSequence(folder / "out/m.csv", subset="all", batch_size=1000)


def assert_right(data, count=30, labels=LABELS):
    values = data[0][0]["signal"]
    assert (len(values), values.shape[2]) == (count, 3)
    assert np.isfinite(values).all()
    told = np.median(values, axis=1).round().astype(int)
    assert [row.label for row in data.rows] == [str(labels[place]) for place in told[:, 0]]
    assert all(
        row.subject in ("", str(own)) for row, own in zip(data.rows, told[:, 1], strict=True)
    )


def in_nanoseconds(table):
    ticks = (table.time_s * 1e9).round().astype("int64") + table.who * 7 * 10**11
    return table.assign(time_s=ticks)


def with_semicolons(table):
    lines = in_nanoseconds(table).to_csv(index=False, header=False).splitlines()
    lines[500] += ","
    lines[700:702] = [";".join(lines[700:702])]
    return ";\n".join(lines) + ";\n"


def joined_files(table):
    return "".join(own.to_csv(index=False) for _, own in table.groupby("who"))


def swapped(table):
    order = np.arange(len(table))
    order[[79, 80, 300, 301]] = 80, 79, 301, 300
    return table.iloc[np.r_[order[:100], order[90:]]]


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda table: table, {}),
        (lambda table: table, {"csv": {"sep": ";", "decimal": ","}, "label": 2, "subject": "WHO"}),
        (lambda table: table.sort_values("time_s", kind="stable"), {}),
        (lambda table: table.sample(frac=1, random_state=0), {}),
        (lambda table: table[::-1], {}),
        (lambda table: table.drop(columns="time_s"), {"rate": RATE}),
        (lambda table: table.rename(columns={"who": "participant_id"}), {"subject": None}),
        (with_semicolons, {"label": 2, "subject": 1, "name": "raw.txt"}),
        (joined_files, {}),
        (swapped, {}),
    ],
)
def test_windows_hold_their_own_label_and_subject(change, options, tmp_path):
    data = imported(tmp_path, change(long_table()), **options)
    assert_right(data)
    assert {row.subject for row in data.rows} == set("12345")
    assert all(row.end - row.start == pytest.approx(2) for row in data.rows)


def test_labels_stay_as_typed_and_are_no_channel(tmp_path):
    labels = ("01", "1", "NA", "=1+1", "", "null", "0")
    table = long_table(labels=labels)
    assert_right(imported(tmp_path, table), 50, labels)
    assert_right(imported(tmp_path, table, unlabelled=0, window=0), 25, labels)
    assert ",'=1+1," in (tmp_path / "out/m.csv").read_text()


@pytest.mark.parametrize("column", ["trial", None])
def test_a_clock_may_start_again_with_each_take(column, tmp_path):
    table = long_table()
    table["time_s"] = (table.time_s % 4).round(2)
    table = table.assign(**{column: table.index // 80}) if column else table
    data = imported(tmp_path, table, window=3)
    assert_right(data, 15)
    assert len({row.recordings for row in data.rows}) == 15


def test_no_window_lies_across_a_gap_or_a_stray_time(tmp_path, caplog):
    table = long_table()
    table.loc[20:239, "time_s"] += 30
    table.loc[260, "time_s"] = 1e6
    table.loc[490:505, ["x", "y", "z"]] = np.nan
    assert_right(imported(tmp_path, table), 27)
    assert "Left out 1 lines that have a stray time" in caplog.text


def test_records_that_end_in_a_semicolon_may_begin_without_labels(tmp_path):
    labels = ("", "sit", "run")
    table = long_table(1, 60, labels)[["who", "time_s", "x", "y", "z", "doing"]]
    plain = {"header": False, "lineterminator": ";\n"}
    assert_right(imported(tmp_path, table, csv=plain, label=6, subject=1, window=20), 6, labels)


def test_a_file_a_subject_with_no_header_and_no_clock(tmp_path):
    table = long_table(labels=(1, 2, 0))
    for subject, own in table.groupby("who"):
        path = tmp_path / f"set_subject{subject}.log"
        own[["x", "y", "z", "doing"]].to_csv(path, sep="\t", header=False, index=False)
    with pytest.raises(fz.DataError, match="Give its samples a second as --rate"):
        fz.make_manifest("table", tmp_path, label=4)
    rows = fz.make_manifest("table", tmp_path, label=4, rate=RATE, unlabelled=0)
    assert sorted(set(rows.subject)) == [f"subject{number}" for number in range(1, 6)]
    assert rows[["label", "start", "end"]].values[:2].tolist() == [["1", 0, 4], ["2", 4, 8]]
    assert rows[rows.split == "test"].subject.nunique() == 1
    assert fz.check(rows).spec.streams["signal"].shape == (3,)


def test_a_spec_of_one_table_reads_another_with_other_columns(tmp_path):
    table, plain = long_table(2, labels=(1, 2, 3)), {"header": False}
    first = imported(tmp_path, table, csv=plain, label=2, subject=1)
    other = table[["x", "y", "z", "doing", "who"]]
    imported(tmp_path, other, "other.csv", plain, label=4, subject=5, rate=RATE)
    values = fz.prepare(first.spec, tmp_path / "out/m.csv")["signal"]
    assert np.allclose(values, first[0][0]["signal"], atol=1e-3)


def test_subjects_of_one_file_are_split_and_a_copy_is_a_leak(tmp_path):
    table = long_table()
    imported(tmp_path, table, test_subjects=[4, 5])
    data = fz.MultimodalSequence(tmp_path / "out/m.csv")
    held = [{row.subject for row in val.rows} for _, val in data.folds(3)]
    assert sorted(map(sorted, held)) == [["1"], ["2"], ["3"]]
    assert fz.check(tmp_path / "out/m.csv").warnings == []
    table.loc[table.who == 5, ["x", "y", "z"]] = table[table.who == 1][["x", "y", "z"]].values
    table.to_csv(tmp_path / "long.csv", index=False)
    assert "6 of 12 test rows repeat training" in fz.check(tmp_path / "out/m.csv").warnings[0]


def test_without_subjects_a_run_is_never_parted(tmp_path):
    table = long_table().drop(columns="who")
    data = imported(tmp_path, table.assign(time_s=table.index / RATE), subject=None)
    assert_right(data)
    assert {row.split for row in data.rows} == {"train"}
    train, val = data.split()
    runs = {tuple(each.round()) for each in np.median(val[0][0]["signal"], 1)[:, :2]}
    assert len(val.rows) == 2 * len(runs) == 30 - len(train.rows)


def test_a_table_is_parsed_once_for_all_of_its_subjects(tmp_path, monkeypatch):
    parsed, real = [], text._parsed
    monkeypatch.setattr(text, "_parsed", lambda *given: parsed.append(1) or real(*given))
    data = imported(tmp_path, long_table(subjects=12))
    assert len(fz.prepare(data.spec, tmp_path / "out/m.csv")["signal"]) == 72
    assert len(parsed) == 2  # by the importer, and by the loader


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "activity"}, "no column 'activity': its columns are who, doing"),
        ({"label": None}, "give the column of labels"),
        ({"subject": "doing"}, "the same column"),
        ({"window": 9}, "no run of one label lasts 9 s"),
        ({"window": -1}, "window must be"),
        ({"test_subjects": "7"}, "unknown subject '7'"),
        ({"pattern": "{label}"}, "no option 'pattern'"),
    ],
)
def test_bad_options_are_named(options, message, tmp_path):
    with pytest.raises(fz.FusionZooError, match=message):
        imported(tmp_path, long_table(2), **options)
    assert not (tmp_path / "out/m.csv").exists()


def test_tables_are_neither_replaced_nor_mixed(tmp_path):
    for name in ("acc.csv", "gyro.csv"):
        long_table(2).to_csv(tmp_path / name, index=False)
    with pytest.raises(fz.OutputError, match="would replace"):
        fz.make_manifest("table", *[tmp_path / "acc.csv"] * 2, label="doing", overwrite=True)
    with pytest.raises(fz.DataError, match="different sensors"):
        fz.make_manifest("table", tmp_path, label="doing")


def test_three_commands_score_held_out_subjects(tmp_path, monkeypatch):
    def run(line):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.chdir(tmp_path)
    table = long_table(subjects=3).drop(columns="time_s")
    table["y"] -= table.who
    table.to_csv("long.csv", index=False, header=False)
    run(f"manifest table long.csv --label 2 --subject 1 --rate {RATE} --out m.csv")
    run("train m.csv --window 1 --epochs 1 --out model")
    result = json.loads(run("evaluate model m.csv --window 1 --json"))
    assert (result["split"], result["samples"], result["leaks"]) == ("test", 12, [])
    assert (result["trained_on"], len(result["per_subject"])) == (0, 1)
    model, own = fz.load("model"), table[table.who == 1]
    own.to_csv("with.csv", index=False, header=False)
    own[["who", "x", "y", "z"]].to_csv("some.csv", index=False, header=False)
    own[["z", "y", "x"]].to_csv("plain.csv", index=False)
    found = fz.detect(model, ["with.csv", "some.csv", "plain.csv"], threshold=0)
    first, *others = (each.values[:, 1:].tolist() for _, each in found.groupby("id"))
    assert others == [first, first]
    assert first[-1][1] == pytest.approx(12, abs=0.5)
