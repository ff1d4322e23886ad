"""How well `score` tells known movements from a third of the classes that training never saw.

    python benchmarks/unknown.py DATA [--draw N] [--develop] [--shots N] [SET ...]

With --develop, a third of the training subjects stand in for the test subjects, which are not read.
"""

import argparse
import logging

import keras
import numpy as np
from movements import left_out, table_of, with_test_subjects
from sklearn.metrics import roc_auc_score

import fusionzoo as fz

SETS = ["air_letters", "barbell", "hapt", "usc_had", "hdm05", "nucla", "utkinect"]
SETS += ["utd:skeleton+inertial"]
TITLES = ["AUROC", "known pass", "unknown pass", "accuracy", "mean score"]


def measure(table, draw, shots):
    unknown = left_out(table, draw)
    train, test = (table[table.split == side] for side in ("train", "test"))
    train = train[~train.label.isin(unknown)]
    if shots:
        train = train.sample(frac=1, random_state=draw).groupby("label").head(shots)
    keras.utils.set_random_seed(draw)
    data = fz.MultimodalSequence(train)
    model = fz.build_gethr(data.spec)
    fz.fit(model, data, verbose=False)
    found = fz.predict(model, test.drop(columns=["label", "split"]), check_units=False)
    known, score = ~test.label.isin(unknown).to_numpy(), found.score.to_numpy()
    right = found.label.to_numpy() == test.label.to_numpy()
    passes = [np.mean(score[rows] >= 0.5) for rows in (known, ~known)]
    return [roc_auc_score(known, score), *passes, right[known].mean(), score[known].mean()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--draw", type=int, default=0)
    parser.add_argument("--shots", type=int, help="Examples a class. By default, all.")
    parser.add_argument("--develop", action="store_true")
    given, rows = parser.parse_intermixed_args(), []
    logging.disable(logging.WARNING)
    print("| Set |", " | ".join(TITLES), "|")
    for name in given.sets:
        table = table_of(name, given.data)
        if given.develop:
            table = with_test_subjects(table[table.split == "train"], 1 + given.draw % 2)
        rows.append(measure(table, given.draw, given.shots))
        print(f"| {name} |", " | ".join(f"{each:.3f}" for each in rows[-1]), "|", flush=True)
    print("| Mean |", " | ".join(f"{each:.3f}" for each in np.mean(rows, 0)), "|")
