"""The package as users get it: built, installed, and run away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_demo_runs_from_an_installed_wheel(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("fusionzoo", "weights"):
        shutil.copytree(
            CHECKOUT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / file, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True
    )
    shutil.unpack_archive(next((source / "dist").glob("*.whl")), site, "zip")
    modules = {path.relative_to(source) for path in (source / "fusionzoo").rglob("*.py")}
    assert {path.relative_to(site) for path in site.rglob("*.py")} == modules

    environment = {**os.environ, "PYTHONPATH": str(site)}
    environment.pop("TF_CPP_MIN_LOG_LEVEL", None)

    def run(*words):
        command = [sys.executable, "-m", "fusionzoo", *words]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )

    cards = {Path(preset["card"]) for preset in json.loads(run("list", "--json").stdout)}
    presets = [folder.name for folder in (CHECKOUT / "weights").glob("*.*")]
    assert cards == {site.resolve() / "fusionzoo/weights" / name / "README.md" for name in presets}
    done = run("demo", "--out", "demo")
    assert "synthetic" in done.stdout
    assert float(re.search(r"held-out subjects: ([\d.]+)%", done.stdout)[1]) > 90
    assert all("epoch" in line for line in done.stderr.splitlines())
    assert (tmp_path / "demo/serving/1/saved_model.pb").exists()
