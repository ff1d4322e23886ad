"""`fz.add_classes` from five examples: what the old classes lose, and what the new one scores.

    python benchmarks/added_classes.py DATA [SET ...]

A quarter of each set's classes is left out of training. Each of them is then added on its own, and
the test subjects are scored.
"""

import sys
import time

import keras
import numpy as np
from few_examples import SCORE_ONLY, drawn
from movements import table_of

import fusionzoo as fz


def accuracy(model, rows):
    return np.mean(fz.predict(model, rows, check_units=False).label.to_numpy() == rows.label)


def trained_without_some(train):
    keras.utils.set_random_seed(0)
    classes = np.random.default_rng(0).permutation(sorted(set(train.label)))
    rows = train[~train.label.isin(classes[: round(len(classes) / 4)])]
    model = fz.build_gethr(fz.MultimodalSequence(rows).spec)
    fz.fit(model, rows, verbose=False)
    return model


def outcomes(model, examples, test):
    old = test[test.label.isin(model.spec.classes)]
    before = accuracy(model, old)
    for name in sorted(set(examples.label) & set(test.label) - set(model.spec.classes)):
        began = time.perf_counter()
        grown = fz.add_classes(model, examples[examples.label == name])
        seconds = time.perf_counter() - began
        yield before - accuracy(grown, old), accuracy(grown, test[test.label == name]), seconds


if __name__ == "__main__":
    print("| Set | Points that old classes lose | The new class | Seconds |\n|---|---|---|---|")
    for name in sys.argv[2:] or SCORE_ONLY:
        table = table_of(name, sys.argv[1])
        model = trained_without_some(drawn(table, None, 0))
        found = outcomes(model, drawn(table, 5, 0), table[table.split == "test"])
        loss, new, seconds = np.mean(list(found), 0)
        print(f"| {name} | {100 * loss:.1f} | {new:.1%} | {seconds:.1f} |", flush=True)
