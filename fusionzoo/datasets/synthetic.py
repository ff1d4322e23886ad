"""Made-up arm gestures as a skeleton and a wrist sensor would record them, for the demo."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import savemat

from fusionzoo.files import PathLike
from fusionzoo.manifest.csv_file import write_csv
from fusionzoo.outputs import Output

GESTURES = ("circle", "lift", "punch", "wave")
SKELETON_RATE, SENSOR_RATE = 30, 50
# A person standing, in metres and in UTD-MHAD's joint order: trunk, arms, legs, left before right.
TRUNK = [(0, 0.65, 0), (0, 0.45, 0), (0, 0.05, 0), (0, 0, 0)]
ARM = [(0.18, 0.35, 0), (0.22, 0.1, 0), (0.23, -0.13, 0), (0.23, -0.2, 0)]
LEG = [(0.08, -0.08, 0), (0.1, -0.52, 0), (0.1, -0.9, 0), (0.1, -0.95, -0.06)]
STANDING = np.vstack([TRUNK, np.multiply(ARM, (-1, 1, 1)), ARM, np.multiply(LEG, (-1, 1, 1)), LEG])
RIGHT_ARM, FOLLOWS_HAND = slice(9, 12), np.array([0.45, 0.9, 1.0])[:, None]

type Moves = list[tuple[str, float, float]]  # each a gesture, its seconds and its size


def _hand_path(gesture: str, count: int, size: float) -> np.ndarray:
    """How far the right hand is from rest, (count, 3)."""
    phase = np.linspace(0, 1, count)
    raised, turn = np.sin(np.pi * phase) ** 2, 2 * np.pi * phase
    x, y, z = {
        "circle": (0.25 * np.sin(2 * turn), 0.5 + 0.25 * np.cos(2 * turn), -0.3),
        "lift": (0.3, 0.9, 0.0),
        "punch": (-0.1, 0.5, -0.35 - 0.25 * np.cos(3 * turn)),
        "wave": (0.2 * np.sin(4 * turn), 0.75, -0.15),
    }[gesture]
    return np.stack([size * raised * offset for offset in (x, y, z)], axis=1)


def _moves(moves: Moves, rate: int) -> np.ndarray:
    """The hand's path through each move in turn."""
    return np.vstack([_hand_path(name, round(time * rate), size) for name, time, size in moves])


def _write(
    folder: Path, name: str, moves: Moves, body: np.ndarray, random: np.random.Generator
) -> dict[str, str]:
    """A skeleton and a sensor's table."""
    path = _moves(moves, SKELETON_RATE)
    joints = np.add(body, (0, -0.2, 2.8)) + random.normal(0, 0.005, (len(path), *body.shape))
    joints[:, RIGHT_ARM] += path[:, None] * FOLLOWS_HAND

    path = _moves(moves, SENSOR_RATE)
    velocity = np.gradient(path, 1 / SENSOR_RATE, axis=0)
    force = np.gradient(velocity, 1 / SENSOR_RATE, axis=0) / 9.81 + (0, 1, 0)
    turning = np.degrees(np.cross(np.add(path, (0, -0.5, 0)), velocity) / 0.3)
    readings = np.hstack([force, turning]) + random.normal(0, [0.02] * 3 + [3] * 3, (len(path), 6))
    table = pd.DataFrame(readings.round(4), columns=["ax", "ay", "az", "gx", "gy", "gz"])
    table.insert(0, "time", np.arange(len(path)) / SENSOR_RATE)
    savemat(folder / f"{name}.mat", {"joints": joints.transpose(1, 2, 0)})
    table.to_csv(folder / f"{name}.csv", index=False)
    return {"skeleton": f"{name}.mat", "inertial": f"{name}.csv"}


def _people(
    subjects: int, random: np.random.Generator
) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    for subject in range(1, subjects + 1):
        body = STANDING * random.uniform(0.9, 1.1) + random.normal(0, 0.01, STANDING.shape)
        yield {"subject": subject, "split": "test" if subject > subjects - 2 else "train"}, body


def _manifest_in(folder: Path, name: str) -> Output:
    """Checked before any recording is written."""
    manifest = Output(folder / name, "synthetic manifest")
    manifest.check()
    folder.mkdir(parents=True, exist_ok=True)
    return manifest


def write_recordings(folder: PathLike, subjects: int = 6, takes: int = 3, seed: int = 0) -> Path:
    """Write `.mat` skeletons, CSV sensor tables and their manifest. The last two subjects test."""
    random, rows, folder = np.random.default_rng(seed), [], Path(folder)
    manifest = _manifest_in(folder, "manifest.csv")
    for who, body in _people(subjects, random):
        for gesture, take in itertools.product(GESTURES, range(1, takes + 1)):
            name = f"{gesture}_s{who['subject']}_t{take}"
            move = gesture, random.uniform(2, 3), random.uniform(0.8, 1.2)
            files = _write(folder, name, [move], body, random)
            rows.append({"id": name, **files, "label": gesture, **who})
    write_csv(pd.DataFrame(rows), manifest)
    return folder / "manifest.csv"


def write_long_recordings(
    folder: PathLike, subjects: int = 6, events: int = 12, seed: int = 0
) -> Path:
    """One recording a subject, of gestures with and without rests between, and a row for each."""
    random, rows, folder = np.random.default_rng(seed), [], Path(folder)
    manifest = _manifest_in(folder, "spans.csv")
    for who, body in _people(subjects, random):
        moves: Moves = []
        for gesture in random.permutation(np.resize(GESTURES, events)).tolist():
            moves.append(("lift", float(random.choice([0, 0, 1, 3])), 0.0))
            moves.append((gesture, round(random.uniform(2, 3), 1), random.uniform(0.8, 1.2)))
        files = _write(folder, f"long_s{who['subject']}", moves, body, random)
        ends = np.cumsum([seconds for _, seconds, _ in moves]).round(1)
        for (gesture, *_), start, end in zip(moves[1::2], ends[::2], ends[1::2], strict=True):
            event = {"label": gesture, "start": start, "end": end}
            rows.append({**files, "skeleton_rate": SKELETON_RATE, **event, **who})
    write_csv(pd.DataFrame(rows), manifest)
    return folder / "spans.csv"
