import json
import re

import pandas as pd
import pytest
from click.testing import CliRunner

import fusionzoo as fz
from fusionzoo.cli.main import main
from tests.helpers import run_python

PRESET = "gethr.utd_skeleton_inertial"


def run(*words, code=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.mark.parametrize("command", ["--help", "list"])
def test_help_and_list_import_nothing_heavy(command):
    code = """
import sys
from fusionzoo.cli.main import main
main([sys.argv[1]], standalone_mode=False)
print({"tensorflow", "keras", "numpy", "pandas"} & set(sys.modules))
"""
    assert run_python(code, command).splitlines()[-1] == "set()"


def test_list_as_json():
    assert PRESET in [preset["name"] for preset in json.loads(run("list", "--json").stdout)]


def test_from_a_manifest_to_predictions_from_an_export(gestures, tmp_path):
    assert "4 classes: circle (10)" in run("check", gestures).stdout
    model, served = tmp_path / "model", tmp_path / "serving/1"
    trained = run("train", gestures, "--out", model, "--streams", "inertial", "--epochs", 25)
    assert trained.stdout == ""
    assert re.search("inertial: 50 Hz.*clock time in s.*channels ax, ay, az, gx", trained.stderr)
    result = json.loads(run("evaluate", model, gestures, "--json").stdout)
    assert result["samples"] == 16
    assert result["accuracy"] > 0.9
    assert "on 16 test rows" in run("evaluate", model, gestures).stdout
    run("export", model, served)
    run("predict", served, gestures, "--out", tmp_path / "p.csv")
    table = pd.read_csv(tmp_path / "p.csv")
    assert table.id.tolist() == pd.read_csv(gestures).id.tolist()
    assert table.label.tolist() == fz.predict(model, gestures).label.tolist()
    assert "earlier result" in run("train", gestures, "--out", model, code=1).stderr


@pytest.mark.slow
def test_fine_tuning_takes_the_manifests_classes_and_stream_names(gestures, tmp_path):
    renamed = gestures.with_name("renamed.csv")
    renamed.write_text(gestures.read_text().replace("inertial", "wrist"))
    options = ["--from", PRESET, "--epochs", 1, "--out", tmp_path / "model"]
    assert "'wrist' instead" in run("train", renamed, *options, code=1).stderr
    run("train", renamed, *options, "--rename", "inertial=wrist")
    spec = fz.load(tmp_path / "model").spec
    assert (list(spec.streams), len(spec.classes)) == (["skeleton", "wrist"], 4)
    assert spec.streams["wrist"].columns == ("ax", "ay", "az", "gx", "gy", "gz")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["check", "absent.csv"], "absent.csv: there is no such file"),
        (["check", "{}", "--kind", "inertial=sensor"], "unknown stream kind 'sensor'"),
        (["check", "{}", "--spec", "{{oops"], "the spec cannot be read"),
        (["train", "{}", "--out", "new", "--streams", "skelton"], "Did you mean 'skeleton'"),
        (["train", "{}", "--out", "new", "--model", "lstm"], "unknown model 'lstm'"),
        (["train", "{}", "--out", "new", "--model", "c3d_stitch"], "is a skeleton stream"),
        (["train", "{}", "--out", "new", "--backbone", "resnet"], "Did you mean 'resnet18'"),
        (["calibrate", PRESET, "{}", "--out", "new"], "row 0 (line 2): unknown label 'circle'"),
        (["predict", PRESET, "{}", "--out", "{}"], "would replace the manifest"),
        (["export", "absent", "new"], "no such file or folder"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(
    gestures, tmp_path, monkeypatch, words, message
):
    monkeypatch.chdir(tmp_path)
    assert message in run(*(word.format(gestures) for word in words), code=1).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_fine_tuning_moves_to_a_three_channel_sensor(gestures, tmp_path):
    table = pd.read_csv(gestures).drop(columns="skeleton").rename(columns={"inertial": "wrist"})
    for name in table.wrist:
        pd.read_csv(gestures.with_name(name)).iloc[:, :4].to_csv(tmp_path / name, index=False)
    table.to_csv(tmp_path / "wrist.csv", index=False)
    options = ["--from", PRESET, "--rename", "inertial=wrist", "--epochs", 20]
    run("train", tmp_path / "wrist.csv", "--out", tmp_path / "model", *options)
    result = run("evaluate", tmp_path / "model", tmp_path / "wrist.csv", "--json").stdout
    (tmp_path / "result.json").write_text(result)
    assert json.loads(run("mean", *[tmp_path / "result.json"] * 2).stdout)["accuracy"] > 0.9


@pytest.mark.slow
def test_from_spans_to_detected_events(spans, tmp_path):
    options = ["--task", "continuous", "--streams", "inertial", "--option", "method=nontemporal"]
    run("train", spans, "--out", tmp_path / "model", "--epochs", 60, *options)
    assert run("evaluate", tmp_path / "model", spans).stdout.startswith("edit distance  0.0")
    (tmp_path / "new.csv").write_text(f"id,inertial\n=x,{spans.with_name('long_s6.csv')}\n")
    lines = run("detect", tmp_path / "model", tmp_path / "new.csv").stdout.splitlines()
    assert lines[0] == "id,start,end,label,score"
    assert len(lines) > 10
    assert lines[1].startswith("'=x,")


def test_a_card_holds_no_full_path_and_no_secret(monkeypatch):
    from fusionzoo.cli.train import _command

    words = [
        "train",
        "/home/ann/a.csv",
        "--out=/home/ann/m",
        "--from",
        "https://a:b@host/p.zip?key=c",
    ]
    monkeypatch.setattr("sys.argv", ["fusionzoo", *words])
    assert _command() == "fusionzoo train a.csv --out=m --from https://host/p.zip"
