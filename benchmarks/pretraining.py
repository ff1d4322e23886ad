"""Does pretraining pay? Pretrain on 20 UTD-MHAD actions, and learn the other 7 from two examples.

    python benchmarks/pretraining.py UTD_MHAD_FOLDER

Only the standard training subjects are read. Subjects 1 and 3 give the pretraining data and one
example each of every new action. Subjects 5 and 7, whom no stage has seen, are scored.
"""

import sys
import tempfile

import keras
import numpy as np

import fusionzoo as fz

table = fz.make_manifest("utd-mhad", sys.argv[1])
table = table[table.split == "train"][["id", "skeleton", "inertial", "label", "subject"]]
seen, actions = table.subject.isin([1, 3]), table.label.unique()
results = []
for draw in range(3):
    new = table.label.isin(np.random.default_rng(draw).choice(actions, 7, replace=False))
    keras.utils.set_random_seed(draw)
    old = fz.MultimodalSequence(table[seen & ~new])
    pretrained = fz.build_gethr(old.spec)
    fz.fit(pretrained, old, verbose=False)
    with tempfile.TemporaryDirectory() as folder:
        fz.save(pretrained, folder)
        for trial in ("t1", "t2"):
            few = fz.MultimodalSequence(table[seen & new & table.id.str.endswith(trial)])
            scores = []
            for model in (fz.build_gethr(few.spec), fz.load(folder, classes=few.spec.classes)):
                fz.fit(model, few, verbose=False)
                scores.append(fz.evaluate(model, table[~seen & new])["accuracy"])
            results.append(scores)
            print(
                f"{draw} {trial}: scratch {scores[0]:.1%}, pretrained {scores[1]:.1%}",
                flush=True,
            )
scratch, tuned = np.mean(results, axis=0)
print(
    f"mean: scratch {scratch:.1%}, pretrained {tuned:.1%}, gain {100 * (tuned - scratch):+.1f} points"
)
