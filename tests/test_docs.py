"""The manual's samples run, page by page, on generated recordings.

A sample after a comment `<!-- needs ... -->` needs what no test has. Its Python is only parsed, and
its commands' options are checked.
"""

import ast
import configparser
import itertools
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import click
import keras
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.io import savemat

import fusionzoo as fz
from docs.preset_table import README, with_table
from fusionzoo.cli.main import main
from fusionzoo.models.gethr.methods import METHODS
from fusionzoo.models.gethr.recipes import FIXED
from fusionzoo.models.recipe import Recipe
from tests.helpers import separable

ROOT = README.parent
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
# Each trains or exports several models.
SLOW = ("accuracy.md", "continuous.md", "evaluating.md", "serving.md", "training.md")
# The others train without the linear classifiers, which take long to trace.
WITH_PROBES = ("README.md", "models.md", "wearables.md")
SAMPLE = re.compile(r"(<!-- needs [^\n]*-->\n)?```(python|sh)\n(.*?)```", re.DOTALL)


@pytest.fixture
def folder(gestures, spans, tmp_path, monkeypatch):
    for manifest in (gestures, spans):
        shutil.copytree(manifest.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for source, copy in [
        ("manifest.csv", "mine.csv"),
        ("wave_s1_t1.mat", "s.mat"),
        ("wave_s1_t1.csv", "i.csv"),
        ("long_s6.csv", "long.csv"),
    ]:
        shutil.copy(source, copy)
    pd.read_csv("mine.csv")[["skeleton", "inertial"]].to_csv("new.csv", index=False)
    pd.read_csv("mine.csv").rename(columns={"inertial": "wrist"}).to_csv("wrist.csv", index=False)
    Path("long-ones.csv").write_text("inertial\nlong.csv\n")
    clips = separable(fz.Spec({"rgb": fz.Video(), "depth": fz.Depth()}, 2, 8), 4)
    for name in ("rgb", "depth"):
        for index, values in enumerate(clips[name]):
            np.save(f"{name}{index}.npy", values)
        clips[name] = [f"{name}{index}.npy" for index in range(4)]
    pd.DataFrame(clips).to_csv("rgbd.csv", index=False)
    Path("UTD-MHAD").mkdir()
    for action, subject in itertools.product((1, 2), (1, 2, 3)):
        name, random = f"UTD-MHAD/a{action}_s{subject}_t1", np.random.default_rng(subject)
        savemat(f"{name}_skeleton.mat", {"d_skel": random.normal(size=(20, 3, 45 + subject))})
        savemat(f"{name}_inertial.mat", {"d_iner": random.normal(size=(150 + subject, 6))})
    # The samples' calls are under test, and not what they learn.
    monkeypatch.setattr(Recipe, "epochs_for", lambda *_: 1)
    keras.utils.set_random_seed(0)
    with mock.patch.dict(METHODS):
        yield


def run_command(program, *words, only_check):
    if program == "fusionzoo" and only_check:
        command = main.commands[words[0]]
        command.make_parser(click.Context(command)).parse_args(list(words[1:]))
    elif program == "fusionzoo":
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    elif program == "python" and only_check:
        assert (ROOT / words[0]).is_file()
    elif program == "python":
        subprocess.run([sys.executable, *words], cwd=ROOT, check=True, capture_output=True)
    elif program == "make":
        subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)
    elif program == "pip":
        (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg")
        assert set(re.findall(r"\w+", words[1])) <= set(setup["options.extras_require"])
    else:
        assert only_check, f"{program} is not run, so say what its sample needs"


def with_samples(pages):
    for page in pages:
        if SAMPLE.search(page.read_text(encoding="utf-8")):
            yield pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in SLOW))


@pytest.mark.parametrize("page", list(with_samples(PAGES)))
def test_samples_run(page, folder, monkeypatch):
    if page.name not in WITH_PROBES:
        monkeypatch.setitem(FIXED, "probes", (False, False))
    names, samples = {"fz": fz}, SAMPLE.findall(page.read_text(encoding="utf-8"))
    assert not all(needs for needs, *_ in samples)
    for needs, language, code in samples:
        if language == "python" and needs:
            ast.parse(code)
        elif language == "python":
            exec(code, names)
        else:
            for line in code.replace("\\\n", "").splitlines():
                run_command(*shlex.split(line, comments=True), only_check=bool(needs))


def test_links_lead_to_files():
    for page in PAGES:
        for target in re.findall(
            r"\]\((?!https?:|#)([^)#]+)", SAMPLE.sub("", page.read_text(encoding="utf-8"))
        ):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_preset_table_and_the_api_page_are_current():
    text = README.read_text(encoding="utf-8")
    assert with_table(text) == text
    listed = set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text(encoding="utf-8")))
    assert {*fz.__all__, *main.commands} <= listed
