"""Does pretraining pay? Pretrain on 20 UTD-MHAD actions, and learn the other 7 from two examples.

    python benchmarks/pretraining.py UTD_MHAD_FOLDER

Pretraining uses the standard training subjects. The examples are the first takes of subjects 1 and
3. The test subjects, whom no stage has seen, are scored.
"""

import sys
import tempfile

import keras

import fusionzoo as fz

table = fz.make_manifest("utd-mhad", sys.argv[1]).drop(columns=["rgb", "depth"], errors="ignore")
actions, examples = table.label.unique(), table.id.str.contains("_s[13]_t1")


def accuracy(model, few, new, plain):
    if plain:
        model.fit(few, epochs=20, verbose=0)
    else:
        fz.fit(model, few, verbose=False)
    return fz.evaluate(model, table[new])["accuracy"]


print("| New actions | Training | From scratch | Pretrained |\n|---|---|---|---|")
for first in (0, 7, 14, 20):
    keras.utils.set_random_seed(0)
    new = table.label.isin(actions[first : first + 7])
    old = fz.MultimodalSequence(table[~new])
    pretrained = fz.build_gethr(old.spec)
    fz.fit(pretrained, old, verbose=False)
    few = fz.MultimodalSequence(table[new & examples], shuffle=True, augment=True)
    with tempfile.TemporaryDirectory() as folder:
        fz.save(pretrained, folder)
        for plain, training in ((False, "`fz.fit`"), (True, "`model.fit`, 20 epochs")):
            scratch = accuracy(fz.build_gethr(few.spec), few, new, plain)
            tuned = accuracy(fz.load(folder, classes=few.spec.classes), few, new, plain)
            span = f"{first + 1} to {first + 7}"
            print(f"| {span} | {training} | {scratch:.1%} | {tuned:.1%} |", flush=True)
