"""No command replaces a file that it did not write, and none leaves or needs anything lasting."""

import errno
import json
import os
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
from click.testing import CliRunner

import fusionzoo as fz
from fusionzoo import files, outputs
from fusionzoo.cli.main import main
from fusionzoo.datasets.synthetic import write_recordings
from fusionzoo.manifest.csv_file import write_csv
from fusionzoo.outputs import Output
from tests.helpers import FIXTURES, SMALL


def run(*words, code=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def append(path, text="mine\n"):
    with path.open("a") as file:
        file.write(text)


def write(path, text, sort="report"):
    with Output(path, sort).writing() as draft:
        draft.write_text(text)


@pytest.fixture
def manifest(tmp_path):
    return write_recordings(tmp_path / "data", subjects=1, takes=1)


@pytest.fixture(scope="module")
def model(gestures):
    spec = fz.MultimodalSequence(gestures, streams="inertial").spec
    return fz.build_gethr(spec, method="nontemporal", **SMALL)


@pytest.fixture(scope="module")
def preset(model, tmp_path_factory):
    return fz.save(model, tmp_path_factory.mktemp("preset"))


def test_a_manifest_is_written_again_until_it_is_edited(manifest, tmp_path):
    root, out = tmp_path / "root", tmp_path / "m.csv"
    for label in ("wave", "lift", "punch"):
        (root / label).mkdir(parents=True)
        shutil.copy(manifest.with_name(f"{label}_s1_t1.csv"), root / label)
        if label != "wave":
            run("manifest", "folders", root, "--out", out)
    assert len(pd.read_csv(out)) == 3
    append(out)
    before = contents(tmp_path)
    assert "--overwrite" in run("manifest", "folders", root, "--out", out, code=1)
    with pytest.raises(fz.OutputError, match="a recording"):
        fz.make_manifest("folders", root, root / "wave/wave_s1_t1.csv", overwrite=True)
    assert contents(tmp_path) == before
    run("manifest", "folders", root, "--out", out, "--overwrite")
    assert "mine" not in out.read_text()


@pytest.mark.parametrize("command", ["predict", "detect", "evaluate", "check"])
def test_no_input_or_foreign_file_is_replaced(command, manifest, preset, tmp_path):
    option = {"evaluate": "--report", "check": "--preview"}.get(command, "--out")
    words = [command, *[preset] * (command != "check"), manifest, option]
    (tmp_path / "mine.png").write_text("mine")
    (tmp_path / "link.png").symlink_to(manifest.with_name("wave_s1_t1.csv"))
    inputs = [manifest, manifest.with_name("lift_s1_t1.mat"), tmp_path / "link.png"]
    before = contents(tmp_path) | contents(preset)
    for path in inputs + [preset / "preset.json"] * (command != "check"):
        assert "being read" in run(*words, path, "--overwrite", code=1)
    assert "--overwrite" in run(*words, tmp_path / "mine.png", code=1)
    assert contents(tmp_path) | contents(preset) == before


@pytest.mark.parametrize(
    "words",
    [
        "predict {preset} {csv} --out out.csv",
        "evaluate {preset} {csv} --report out.html",
        "check {csv} --streams inertial --preview out.png",
    ],
)
def test_a_result_is_replaced_until_it_is_edited(words, manifest, preset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = [word.format(preset=preset, csv=manifest) for word in words.split()]
    run(*words)
    first = (out := tmp_path / words[-1]).read_bytes()
    pd.read_csv(manifest)[1:].to_csv(manifest, index=False)
    monkeypatch.setenv("FUSIONZOO_CACHE", str(manifest / "cannot be made"))
    run(*words)
    assert out.read_bytes() != first
    append(out)
    assert "unedited" in run(*words, code=1)
    assert out.read_bytes().endswith(b"mine\n")


def test_the_record_follows_content_and_sort_and_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSIONZOO_STATE", str(tmp_path / "state"))
    monkeypatch.setattr(outputs, "MOST_RECORDS", 10)
    for number in range(25):
        write(tmp_path / "a", str(number))
    assert len(contents(tmp_path / "state")) <= 10
    write(shutil.copyfile(tmp_path / "a", tmp_path / "moved"), "new")
    with pytest.raises(fz.OutputError, match="unedited manifest"):
        write(tmp_path / "moved", "other", "manifest")
    with pytest.raises(fz.OutputError), Output(tmp_path / "a", "report").writing() as draft:
        draft.write_text("slow")
        append(tmp_path / "a")
    assert (tmp_path / "a").read_text() == "24mine\n"


def test_a_rerun_needs_no_state_folder(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    try:
        os.setxattr(tmp_path / "file", "user.test", b"")
    except AttributeError, OSError:
        pytest.skip("this file system has no extended attributes")
    monkeypatch.setenv("FUSIONZOO_STATE", str(tmp_path / "file/state"))
    write(tmp_path / "a", "first")
    write(tmp_path / "a", "second")
    assert (tmp_path / "a").read_text() == "second"


def test_pipes_and_redirected_output_are_written_through(tmp_path):
    reading, writing = os.pipe()
    write(f"/dev/fd/{writing}", "piped")
    assert os.read(reading, 10) == b"piped"
    os.close(reading), os.close(writing)
    append(tmp_path / "log")
    with (tmp_path / "log").open("a") as log:
        write(f"/dev/fd/{log.fileno()}", "added")
    assert (tmp_path / "log").read_text() == "mine\nadded"


@pytest.mark.parametrize("is_recorded", [True, False])
def test_an_edited_ranking_stops_compare_before_it_trains(is_recorded, tmp_path):
    from fusionzoo.evaluation.compare import FILES, _ranking

    scores = dict.fromkeys(("accuracy", "macro_f1", "parameters", "latency_ms"), 0.5 * is_recorded)
    results = {"a": {**scores, "streams": ["x"], "intervals": {"accuracy": [0.1, 0.9]}}}
    (tmp_path / "results.json").write_text(json.dumps(results))
    (tmp_path / "report.html").write_text(str(results))
    write_csv(_ranking(results, "accuracy"), tmp_path / "ranking.csv")
    for name in FILES * is_recorded:
        outputs.record(tmp_path / name, name)
    with pytest.raises(fz.DataError, match="no such file"):  # and so the folder passed
        fz.compare("absent.csv", tmp_path, overwrite=True)
    append(tmp_path / "ranking.csv")
    with pytest.raises(fz.OutputError, match=r"ranking\.csv"):
        fz.compare("absent.csv", tmp_path, overwrite=True)


def test_an_export_is_replaced_only_while_it_holds_nothing_of_the_users(model, tmp_path):
    path = fz.export(model, tmp_path / "serving/1")
    for name in ("assets/vocabulary.txt", "variables/old/variables.index", "assets/notes.json"):
        copy = shutil.copytree(path, tmp_path / name.replace("/", "-"))
        (copy / name).parent.mkdir(exist_ok=True)
        append(copy / name, "\n")
        with pytest.raises(fz.OutputError, match="/".join(name.split("/")[:2])):
            fz.export(model, copy, overwrite=True)
    fz.export(model, path, overwrite=True)
    assert list(path.parent.iterdir()) == [path]
    shutil.rmtree(path / "assets")  # as another program's SavedModel is
    with pytest.raises(fz.OutputError, match="other files"):
        fz.export(model, path, overwrite=True)


@pytest.mark.parametrize("name", ["a.zip", "a.keras", "a.onnx", "a.tflite"])
def test_only_a_model_of_ours_is_replaced_by_one(name, model, tmp_path):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("config.json", '{"config": {}}')
    with pytest.raises(fz.OutputError, match="not an earlier"):
        (fz.save if name in ("a.zip", "a.keras") else fz.export)(
            model, tmp_path / name, overwrite=True
        )


@pytest.mark.parametrize("name", ["a.zip", "a.keras"])
def test_an_archive_is_replaced_until_a_file_is_added(name, model, tmp_path):
    path = fz.save(model, fz.save(model, tmp_path / name), overwrite=True)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("notes.txt", "mine")
    with pytest.raises(fz.OutputError, match="not an earlier"):
        fz.save(model, path, overwrite=True)


@pytest.mark.parametrize("earlier", ["format1-preset", "format2-preset", "format3-preset", None])
def test_a_completed_card_is_kept_and_a_generated_one_is_not(
    earlier, model, preset, tmp_path, caplog
):
    source = FIXTURES / earlier if earlier else preset
    plain, completed = (shutil.copytree(source, tmp_path / name) for name in ("a", "b"))
    fz.save(model, plain, overwrite=True)
    assert "# `a`" in (plain / "README.md").read_text()
    assert not (plain / "README.new.md").exists()
    append(completed / "README.md")
    card = (completed / "README.md").read_bytes()
    for _ in range(2):
        fz.save(model, completed, overwrite=True)
    assert (completed / "README.md").read_bytes() == card
    assert "# `b`" in (completed / "README.new.md").read_text()
    assert "README.new.md" in caplog.text
    append(completed / "README.new.md")
    with pytest.raises(fz.OutputError, match=r"README\.new\.md"):
        fz.save(model, completed, overwrite=True)


STALLED_WRITE = """
import pathlib, sys
from fusionzoo.files import new_folder

def stall():
    print(flush=True)
    sys.stdin.read()

rename = pathlib.Path.rename
pathlib.Path.rename = lambda path, to: stall() if path.name == "new" else rename(path, to)
with new_folder(sys.argv[1], lambda _: ["result"], True) as draft:
    (draft / "result").write_text("half")
    if sys.argv[2] == "writing":
        stall()
"""


@pytest.mark.parametrize("moment", ["writing", "between the renames"])
def test_only_a_dead_writers_leftovers_are_cleared(moment, tmp_path):
    for path in (tmp_path / "1/result", tmp_path / ".partial-abcd1234/new/result"):
        path.parent.mkdir(parents=True)
        path.write_text("earlier")
    before = contents(tmp_path)
    words = [sys.executable, "-c", STALLED_WRITE, tmp_path / "1", moment]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        files.clear_leftovers(tmp_path)
        assert b"half" in contents(tmp_path).values()
        process.kill()
    with pytest.raises(fz.OutputError, match="earlier result"):
        files.check_destination(tmp_path / "1", lambda _: ["result"], False)
    assert contents(tmp_path) == before
    assert len(list(tmp_path.iterdir())) == 2


def test_with_no_room_anywhere_the_cache_is_named():
    def full(folder):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(fz.PresetError, match=r"No space.*Set FUSIONZOO_CACHE"):
        files.cached(full)
