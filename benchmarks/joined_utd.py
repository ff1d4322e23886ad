"""Continuous recognition on long recordings that are joined from UTD-MHAD's clips.

    python benchmarks/joined_utd.py UTD_MHAD_FOLDER OUT [SUBJECT]

Every fifth action is a distractor: it is in no training recording, and has no row in a test
recording. With SUBJECT, that training subject stands in for the test subjects, which are not read.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

import fusionzoo as fz
from fusionzoo.datasets.utd_mhad import ACTIONS

DISTRACTORS = ACTIONS[4::5]
CLIPS_A_RECORDING, SKELETON_RATE, SENSOR_RATE = 18, 30, 50


def join(root, out, validation_subject=None):
    table, random, rows = fz.make_manifest("utd-mhad", root), np.random.default_rng(0), []
    if validation_subject:
        table = table[table.split == "train"].copy()
        table.loc[table.subject.astype(str) == validation_subject, "split"] = "test"
    table = table[(table.split == "test") | ~table.label.isin(DISTRACTORS)]
    out.mkdir(parents=True, exist_ok=True)
    for subject, own in table.groupby("subject"):
        order = random.permutation(len(own))
        for number, part in enumerate(np.array_split(order, round(len(own) / CLIPS_A_RECORDING))):
            rows += _recording(own.iloc[part], out, f"s{subject}_{number}")
    pd.DataFrame(rows).to_csv(out / "spans.csv", index=False)
    return out / "spans.csv"


def _recording(clips, out, name):
    """The two streams share no clock, so each clip's sensor is stretched over its skeleton."""
    skeletons, readings, times, rows, start = [], [], [], [], 0.0
    files = {"skeleton": f"{name}_skeleton.npy", "inertial": f"{name}_inertial.npy"}
    for clip in clips.itertuples():
        skeletons.append(loadmat(clip.skeleton)["d_skel"].transpose(2, 0, 1))
        readings.append(loadmat(clip.inertial)["d_iner"])
        end = start + len(skeletons[-1]) / SKELETON_RATE
        times.append(np.linspace(start, end, len(readings[-1]), endpoint=False))
        if clip.label not in DISTRACTORS:
            span = {"label": clip.label, "start": round(start, 3), "end": round(end, 3)}
            rates = {"skeleton_rate": SKELETON_RATE, "inertial_rate": SENSOR_RATE}
            rows.append({**files, **span, **rates, "subject": clip.subject, "split": clip.split})
        start = end
    even, times = np.arange(0, start, 1 / SENSOR_RATE), np.concatenate(times)
    channels = [np.interp(even, times, channel) for channel in np.concatenate(readings).T]
    np.save(out / files["skeleton"], np.concatenate(skeletons))
    np.save(out / files["inertial"], np.transpose(channels))
    return rows


if __name__ == "__main__":
    import keras

    keras.utils.set_random_seed(0)
    manifest = join(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
    data = fz.MultimodalSequence(manifest, {"task": "continuous"})
    model = fz.build_gethr(data.spec)
    fz.fit(model, data)
    fz.save(model, manifest.with_name("model"), overwrite=True)
    print(json.dumps(fz.evaluate(model, manifest, report=manifest.with_name("report.html"))))
