"""Worn sensors and skeletons from 1, 5 and all examples a class, scored on other subjects.

    python benchmarks/few_examples.py DATA CONTENDER [SET ...]

A contender is `defaults`, `no-encoder`, `minirocket` (which needs aeon), or the name of a preset to
fine-tune. To measure another release, put its checkout on PYTHONPATH.
"""

import sys
import time

import keras
import numpy as np
from movements import table_of

import fusionzoo as fz

SCORE_ONLY = ("air_letters", "barbell", "hapt", "usc_had", "hdm05", "nucla", "utkinect")
# By the examples a class, of which None is all.
DRAWS = {1: 2, 5: 2, None: 1}


def drawn(table, examples, draw):
    rows = table[table.split == "train"].drop(columns="split")
    if not examples:
        return rows
    return rows.sample(frac=1, random_state=draw).groupby("label").head(examples)


def minirocket(train, test):
    """Stretched to one length. A skeleton is centred on its first joint and scaled to its size."""
    from aeon.classification.convolution_based import MiniRocketClassifier
    from scipy.interpolate import make_interp_spline

    column = "sensor" if "sensor" in train else "skeleton"
    steps = max(32, int(np.median([len(each) for each in train[column]])))

    def prepared(values):
        if column == "skeleton":
            values = values - values[:1, :1]
            values = values / (np.linalg.norm(values - values[:, :1], axis=2).mean() + 1e-6)
        values = np.repeat(values.reshape(len(values), -1), 1 + (len(values) == 1), 0)
        line = make_interp_spline(np.linspace(0, 1, len(values)), values, k=1)
        return line(np.linspace(0, 1, steps)).T

    known, unknown = (np.stack([*map(prepared, each[column])]) for each in (train, test))
    scale = known.std((0, 2), keepdims=True) + 1e-6 if column == "sensor" else 1
    model = MiniRocketClassifier(random_state=0).fit(known / scale, train.label.to_numpy(str))
    return model.score(unknown / scale, test.label.to_numpy(str))


def accuracy(contender, train, test):
    if contender == "minirocket":
        return minirocket(train, test)
    options = {"pretrained": False} if contender == "no-encoder" else {}
    spec = fz.MultimodalSequence(train, **options).spec
    if contender in ("defaults", "no-encoder"):
        model = fz.build_gethr(spec)
    else:
        model = fz.load(
            contender, spec=spec, rename={"inertial": "sensor"} if "sensor" in train else {}
        )
    fz.fit(model, train, verbose=False)
    return fz.evaluate(model, test, check_units=False)["accuracy"]


if __name__ == "__main__":
    data, contender, *names = sys.argv[1:]
    print("| Set | 1 | 5 | All | Seconds for all |\n|---|---|---|---|---|")
    for name in names or SCORE_ONLY:
        table, cells = table_of(name, data), []
        for examples, draws in DRAWS.items():
            scores, began = [], time.perf_counter()
            for draw in range(draws):
                keras.backend.clear_session()
                keras.utils.set_random_seed(draw)
                train = drawn(table, examples, draw)
                scores.append(accuracy(contender, train, table[table.split == "test"]))
            cells.append(f"{np.mean(scores):.1%}")
        print(f"| {name} | {' | '.join(cells)} | {time.perf_counter() - began:.0f} |", flush=True)
