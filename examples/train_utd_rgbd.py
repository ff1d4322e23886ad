"""Train the two RGB and depth presets, with a depth network that is pretrained first.

    python examples/train_utd_rgbd.py UTD_MHAD_FOLDER OUT

Only the standard training subjects are read.
"""

import sys
from pathlib import Path

import keras

import fusionzoo as fz

ACTIONS = ["swipe_left", "swipe_right", "wave", "clap", "throw"]

keras.utils.set_random_seed(0)
table = fz.make_manifest("utd-mhad", sys.argv[1])
# Depth comes first, so that the mid-level trunk starts from the pretrained network.
streams = {"depth": fz.Depth((96, 96)), "rgb": fz.Video((96, 96))}

depth = fz.build_c3d(fz.Spec(streams, table.label.unique(), steps=16).select(["depth"]))
fz.fit(depth, table, epochs=25)

spec = fz.Spec(streams, ACTIONS, steps=16)
for build in (fz.build_c3d_stitch, fz.build_c3d_midfusion):
    model = build(spec, init=[depth], stream_dropout=0)
    fz.fit(model, table[table.label.isin(ACTIONS)], epochs=80)
    fz.save(model, Path(sys.argv[2], f"{model.name}.utd_rgbd"))
