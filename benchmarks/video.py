"""The defaults on ten exercise classes of UCF-101, beside a plain ridge on pose and DINOv2.

    pip install aeon
    python benchmarks/video.py DATA/ucf101/manifest.csv

It cross-validates over the source videos of the rows that are not `test`, in four folds.
"""

import sys
from collections import defaultdict
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from aeon.transformations.collection.convolution_based import MiniRocket
from sklearn.linear_model import RidgeClassifierCV
from sklearn.preprocessing import StandardScaler

import fusionzoo as fz

JOINTS = [0, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
VARIANTS = {"defaults": None, "video alone": ["video"], "pose alone": ["pose"]}


def exercises(manifest):
    table = pd.read_csv(manifest).query("label not in ['BabyCrawling', 'Punch']")
    return table.assign(video=[str(Path(manifest).parent / name) for name in table.video])


def plain_inputs(data):
    """DINOv2's class token and mean patch over four frames, and 13 joints as channels."""
    spec = data.spec.with_streams({"video": data.spec.streams["video"].replace(steps=4)})
    encoder = fz.build_backbone("dinov2_small", spec.streams["video"].shape)
    looks, poses = [], []
    for inputs, _ in fz.MultimodalSequence(data.roles.manifest, spec, batch_size=1):
        tokens = encoder.predict_on_batch(np.asarray(inputs["video"][0], np.float32))
        looks.append(np.append(tokens[:, 0].mean(0), tokens[:, 1:].mean((0, 1))))
        joints = pd.DataFrame(inputs["pose"][0][:, JOINTS].reshape(-1, 3 * len(JOINTS)))
        poses.append(joints.interpolate(limit_direction="both").fillna(0).to_numpy().T)
    return np.array(looks), np.array(poses, float)


def ridge(blocks, labels, train, val):
    """Each block is standardised, and scaled to the same norm."""
    scaled = [StandardScaler().fit(b[train]).transform(b) / b.shape[1] ** 0.5 for b in blocks]
    values = np.hstack(scaled)
    classifier = RidgeClassifierCV(np.logspace(-3, 3, 13)).fit(values[train], labels[train])
    return classifier.predict(values[val]) == labels[val]


def main(manifest):
    data, right = fz.MultimodalSequence(exercises(manifest)), defaultdict(list)
    labels, (looks, poses) = np.array([row.label for row in data.rows]), plain_inputs(data)
    for train, val in data.folds(4):
        sides = [[data.rows.index(row) for row in side.rows] for side in (train, val)]
        rocket = MiniRocket(random_state=0).fit(poses[sides[0]]).transform(poses)
        blocks = {"pose and DINOv2": [rocket, looks], "pose": [rocket], "DINOv2": [looks]}
        for name, own in blocks.items():
            right[f"ridge on {name}"] += list(ridge(own, labels, *sides))
        for name, streams in VARIANTS.items():
            keras.utils.set_random_seed(0)
            model = fz.build_gethr(data.spec.select(streams or data.spec.streams))
            fz.fit(model, train, verbose=False)
            right[name] += list(fz.predict(model, val).label == labels[sides[1]])
    for name, own in right.items():
        print(f"{name}: {np.mean(own):.1%} of {len(own)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
