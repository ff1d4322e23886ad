"""Fine-tuning presets onto sensors that they were not trained on.

python benchmarks/other_sensors.py UTD_MHAD_FOLDER MEX_FOLDER
"""

import sys

import keras
import numpy as np
from scipy.io import loadmat

import fusionzoo as fz

EPOCHS = 20


def report(title, model, data, train=True):
    if train:
        fz.fit(model, data, epochs=EPOCHS, weigh=False, verbose=False)
    result = fz.evaluate(model, data)
    print(f"| {title} | {result['accuracy']:.1%} of {result['samples']} |", flush=True)


def in_a_room(path, random):
    """Every third frame, with a slanted wall, a floor and sensor noise where the files have 0."""
    frames = loadmat(path)["d_depth"].transpose(2, 0, 1)[::3]
    down, across = np.meshgrid(
        *(np.linspace(0, 1, side) for side in frames.shape[1:]), indexing="ij"
    )
    room = np.minimum(random.uniform(3900, 4300) + 300 * across, 9000 - 6500 * down)
    return np.where(frames > 0, frames, room + random.normal(0, 10, frames.shape)).astype(np.uint16)


keras.utils.set_random_seed(0)
mex = fz.make_manifest("mex", sys.argv[2])[["wrist", "label", "subject", "start", "end"]]
mex = mex[mex.subject.astype(int) <= 12]
mex = mex.assign(split=np.where(mex.subject.astype(int) <= 6, "train", "test"))
spec = fz.MultimodalSequence(mex).spec
moved = fz.load("gethr.utd_skeleton_inertial", spec=spec, rename={"inertial": "wrist"})
report("MEx's three-channel wrist sensor, fine-tuned", moved, mex)
report("The same from scratch", fz.build_gethr(spec), mex)

utd, random = fz.make_manifest("utd-mhad", sys.argv[1]), np.random.default_rng(0)
rooms = {"depth": [in_a_room(path, random) for path in utd.depth], **utd[["label", "split"]]}
depth = fz.load("gethr.utd_depth_skeleton_inertial", streams=["depth"])
report("Depth alone, as published", depth, utd[["depth", "label", "split"]], train=False)
report("Depth with a generated background", depth, rooms, train=False)
report("The same, fine-tuned", depth, rooms)
