"""The C3D fusion paper's comparison, on UTD-MHAD's colour and depth clips.

    python benchmarks/c3d_fusion.py UTD_MHAD_FOLDER SEED [SEED ...]

Every method trains on the standard training subjects, with the default recipe and a short
schedule, and is scored on the test subjects. Intervals resample the test clips.
"""

import sys

import keras
import numpy as np

import fusionzoo as fz

EPOCHS, FINE_TUNING_EPOCHS = 24, 8

table = fz.make_manifest("utd-mhad", sys.argv[1]).dropna(subset="rgb")
data = fz.MultimodalSequence(table, streams="rgb,depth", pretrained=False)
test = table[table.split == "test"]
spec, right = data.spec, {}


def run(method, model, epochs, seed):
    if epochs:
        fz.fit(model, data, epochs=epochs, seed=seed, verbose=False)
    hits = fz.predict(model, test).label.to_numpy() == test.label.to_numpy()
    right.setdefault(method, []).append(hits)
    print(f"seed {seed}, {method}: {hits.mean():.1%}", file=sys.stderr, flush=True)
    return model


for seed in map(int, sys.argv[2:]):
    keras.utils.set_random_seed(seed)
    singles = [
        run(f"{name} alone", fz.build_c3d(spec.select([name])), EPOCHS, seed)
        for name in spec.streams
    ]
    run("late, separate", fz.build_c3d_latefusion(spec, init=singles), 0, seed)
    run("late, joint", fz.build_c3d_latefusion(spec, policy="joint"), EPOCHS, seed)
    model = fz.build_c3d_latefusion(spec, policy="joint", init=singles)
    run("late, separate then joint", model, FINE_TUNING_EPOCHS, seed)
    for stage in ("pool2", "pool3", "pool4"):
        run(
            f"mid, after {stage}",
            fz.build_c3d_midfusion(spec, fuse_after=stage, stream_dropout=0),
            EPOCHS,
            seed,
        )
        model = fz.build_c3d_midfusion(spec, fuse_after=stage, init=singles, stream_dropout=0)
        run(f"mid, after {stage}, from single streams", model, FINE_TUNING_EPOCHS, seed)
    run("stitch", fz.build_c3d_stitch(spec, stream_dropout=0), EPOCHS, seed)

draws = np.random.default_rng(0).integers(len(test), size=(2000, len(test)))
print("| Method | Mean | 95% interval | Each seed |\n|---|---|---|---|")
for method, hits in right.items():
    low, high = np.percentile(np.mean(hits, axis=0)[draws].mean(axis=1), (2.5, 97.5))
    each = ", ".join(f"{100 * share:.1f}" for share in np.mean(hits, axis=1))
    print(f"| {method} | {np.mean(hits):.1%} | {low:.0%} to {high:.0%} | {each} |")
