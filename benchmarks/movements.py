"""Worn sensors and skeletons as tables that `fz.fit` takes, each with its test subjects."""

from pathlib import Path

import numpy as np
import pandas as pd

import fusionzoo as fz

RATE, WINDOW, MOST_ROWS = 25, 100, 1500
UNITS = np.array([256] * 3 + [64] * 3, np.float32)
# The placement to use, and whether the segments are ongoing activities, to be cut into windows.
MOTION = {
    "air_letters": ("hand", False),
    "barbell": ("wrist", True),
    "dsads": ("right_arm", True),
    "hapt": ("waist", True),
    "motionsense": ("pocket", True),
    "spar": ("right_wrist", True),
    "tug": ("wrist", False),
    "usc_had": ("hip", True),
    "wisdm": ("wrist", True),
}


def table_of(name, data):
    """`name` is that of a file in `motion` or `skeletons`, or `utd:` and some streams."""
    if name.startswith("utd:"):
        table = fz.make_manifest("utd-mhad", Path(data, "utd-mhad"))
        return table[[*name[4:].split("+"), "label", "subject", "split"]]
    stored = dict(np.load(Path(data, "motion" if name in MOTION else "skeletons", f"{name}.npz")))
    spans = zip(stored["start"], stored["start"] + stored["length"], strict=True)
    table = pd.DataFrame({key: stored[key].astype(str) for key in ("label", "subject")})
    segments = [stored["values"][first:last].astype(np.float32) for first, last in spans]
    if name not in MOTION:
        return table.assign(skeleton=segments, split=stored["split"])
    placement, is_ongoing = MOTION[name]
    table["sensor"] = [_cut(each / UNITS) if is_ongoing else [each / UNITS] for each in segments]
    table = table[(stored["placement"] == placement) & stored["has_gyro"]].explode("sensor")
    table = table.dropna().sample(frac=1, random_state=0).head(MOST_ROWS)
    return with_test_subjects(table).assign(sensor_rate=RATE)


def _cut(segment):
    """A segment that is shorter than a window is one."""
    return [segment[at : at + WINDOW] for at in range(0, max(1, len(segment) - WINDOW + 1), WINDOW)]


def with_test_subjects(table, first=2):
    subjects = sorted(set(table.subject))
    return table.assign(split=np.where(table.subject.isin(subjects[first::3]), "test", "train"))


def left_out(table, draw):
    """A third of the classes."""
    classes = sorted(set(table.label))
    return np.random.default_rng(draw).permutation(classes)[: round(len(classes) / 3)].tolist()
