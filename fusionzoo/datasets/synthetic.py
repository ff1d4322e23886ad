"""Made-up arm gestures as a skeleton and a wrist sensor would record them, for the demo."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import savemat

from fusionzoo.data.manifest_file import write_csv

GESTURES = ("circle", "lift", "punch", "wave")
SKELETON_RATE, SENSOR_RATE = 30, 50
# A person standing, in metres and in UTD-MHAD's joint order: trunk, arms, legs, left before right.
TRUNK = [(0, 0.65, 0), (0, 0.45, 0), (0, 0.05, 0), (0, 0, 0)]
ARM = [(0.18, 0.35, 0), (0.22, 0.1, 0), (0.23, -0.13, 0), (0.23, -0.2, 0)]
LEG = [(0.08, -0.08, 0), (0.1, -0.52, 0), (0.1, -0.9, 0), (0.1, -0.95, -0.06)]
STANDING = np.vstack([TRUNK, np.multiply(ARM, (-1, 1, 1)), ARM, np.multiply(LEG, (-1, 1, 1)), LEG])
RIGHT_ARM, FOLLOWS_HAND = slice(9, 12), np.array([0.45, 0.9, 1.0])[:, None]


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


def write_recordings(folder: Path, subjects: int = 6, takes: int = 3, seed: int = 0) -> Path:
    """Write `.mat` skeletons, CSV sensor tables and their manifest. The last two subjects test."""
    random, rows = np.random.default_rng(seed), []
    folder.mkdir(parents=True, exist_ok=True)
    for subject in range(1, subjects + 1):
        body = STANDING * random.uniform(0.9, 1.1) + random.normal(0, 0.01, STANDING.shape)
        for gesture in GESTURES:
            for take in range(1, takes + 1):
                name = f"{gesture}_s{subject}_t{take}"
                seconds, size = random.uniform(2, 3), random.uniform(0.8, 1.2)
                hand = _hand_path(gesture, round(seconds * SKELETON_RATE), size)
                joints = np.add(body, (0, -0.2, 2.8)) + random.normal(
                    0, 0.005, (len(hand), *body.shape)
                )
                joints[:, RIGHT_ARM] += hand[:, None] * FOLLOWS_HAND
                savemat(folder / f"{name}.mat", {"joints": joints.transpose(1, 2, 0)})

                hand = _hand_path(gesture, round(seconds * SENSOR_RATE), size)
                velocity = np.gradient(hand, 1 / SENSOR_RATE, axis=0)
                force = np.gradient(velocity, 1 / SENSOR_RATE, axis=0) / 9.81 + (0, 1, 0)
                turning = np.degrees(np.cross(np.add(hand, (0, -0.5, 0)), velocity) / 0.3)
                readings = np.hstack([force, turning]) + random.normal(
                    0, [0.02] * 3 + [3] * 3, (len(hand), 6)
                )
                table = pd.DataFrame(
                    readings.round(4), columns=["ax", "ay", "az", "gx", "gy", "gz"]
                )
                table.insert(0, "time", np.arange(len(hand)) / SENSOR_RATE)
                table.to_csv(folder / f"{name}.csv", index=False)

                split = "test" if subject > subjects - 2 else "train"
                rows.append((name, f"{name}.mat", f"{name}.csv", gesture, subject, split))
    columns = ["id", "skeleton", "inertial", "label", "subject", "split"]
    write_csv(pd.DataFrame(rows, columns=columns), folder / "manifest.csv")
    return folder / "manifest.csv"
