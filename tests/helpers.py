"""Small data sets and shortcuts that several test modules use."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo.backbones.registry import BACKBONES

FIXTURES = Path(__file__).parent / "fixtures"
PROBED = {"units": 8, "fusion_units": 12, "joint_units": 8, "stem_filters": 12}
# Without the linear classifiers, which would answer for networks that fail to learn.
SMALL = {**PROBED, "probes": False}


def prepared(stream, cell, steps=8, **row):
    """One stream of one sample, as a model would get it."""
    spec = fz.Spec({"x": stream}, 2, steps)
    return fz.prepare(spec, {"x": [cell], **{key: [value] for key, value in row.items()}})["x"][0]


def separable(spec, count=48, seed=0):
    """Columns of arrays in which every stream, on its own, tells the classes apart."""
    random, columns = np.random.default_rng(seed), {}
    labels = np.arange(count) % len(spec.classes)
    for name, stream in spec.streams.items():
        length = (spec.steps or 12) * stream.multiple
        if isinstance(stream, fz.Audio):
            tones = np.sin(np.arange(8000) * 0.3 * (1 + labels[:, None]))
            columns[name] = (tones + random.normal(0, 0.1, tones.shape)).astype(np.float32)
            columns[f"{name}_rate"] = [16000] * count
        elif hasattr(stream, "resized"):
            # Stripes of a width for each class, which drift at a speed for each class.
            time, x = np.arange(length)[:, None, None], np.arange(32)
            clips = [np.sin((x - time * (label - 1)) * (0.3 + 0.4 * label)) for label in labels]
            pixels = 128 + 90 * np.array(clips) + random.normal(0, 5, (count, length, 32, 32))
            columns[name] = list(pixels.astype(np.uint16 if stream.kind == "depth" else np.uint8))
        else:
            patterns = np.random.default_rng(7).normal(size=(len(spec.classes), 1, *stream.shape))
            noise = random.normal(0, 0.3, (count, length, *stream.shape))
            columns[name] = (2 * patterns[labels] + noise).astype(np.float32)
    names = [spec.classes[label] for label in labels]
    return {**columns, "label": names, "subject": np.arange(count) // len(spec.classes) % 4}


def downloaded(name):
    try:
        return BACKBONES[name].checkpoint.fetch()
    except fz.PresetError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip("Hugging Face cannot be reached")


def watch_rows(monkeypatch):
    """The subjects that each stage trains on."""
    from fusionzoo.training.workers import Workers

    stages, dataset = [], Workers.dataset

    def watched(workers, data, *rest):
        if data.shuffle:  # and so is not validation data
            stages.append({row.subject for row in data.rows})
        return dataset(workers, data, *rest)

    monkeypatch.setattr(Workers, "dataset", watched)
    return stages


def run_python(code, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout
