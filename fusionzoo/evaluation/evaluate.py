"""`fz.evaluate`: a model's scores on labelled data."""

from typing import Any

import numpy as np
import pandas as pd

from fusionzoo.data.labels import label_problems, targets
from fusionzoo.data.loader import Loader
from fusionzoo.errors import DataError, raise_problems
from fusionzoo.inference.exported import open_model
from fusionzoo.inference.inputs import manifest_of
from fusionzoo.inference.predict import class_scores
from fusionzoo.metrics import decisions, wilson_interval


def evaluate(model: Any, data: Any, *, clips: int = 1) -> dict[str, Any]:
    """Score a model on a manifest's `test` rows, or on all of its rows if none is `test`.

        fz.evaluate(model, "mine.csv")["accuracy"]

    The arguments are as for `fz.predict`. Returns `accuracy` (for several labels a sample, the
    share with all of them right), its 95% `interval`, `samples`, `split`, `macro_f1`, the recall
    `per_class`, the accuracy `per_subject`, and for several labels `mean_average_precision`.
    """
    model = open_model(model)
    spec, manifest = model.spec, manifest_of(data, model.spec)
    split = "test" if manifest.has("test") else "all"
    manifest = manifest.subset(split)
    rows = manifest.rows
    if not any(row.label for row in rows):
        raise DataError(f"{manifest.name}: evaluation needs labels. Add a column named label.")
    if problems := label_problems(rows, spec):
        raise_problems(problems + Loader(spec).scan(rows)[0])

    scores, truth = class_scores(model, manifest, clips), targets(rows, spec) > 0
    chosen = decisions(scores, spec.task)
    right = (chosen == truth).all(axis=1)
    occurring = np.flatnonzero(truth.any(axis=0))
    hits, counts = (chosen & truth).sum(axis=0), truth.sum(axis=0)
    involved = counts + chosen.sum(axis=0)
    by_subject = (
        pd.Series(right).groupby(np.array([row.subject for row in rows]), sort=False).mean()
    )
    result = {
        "accuracy": float(right.mean()),
        "interval": list(wilson_interval(int(right.sum()), len(rows))),
        "samples": len(rows),
        "split": split,
        "macro_f1": float(np.mean(2 * hits[involved > 0] / involved[involved > 0])),
        "per_class": {spec.classes[at]: float(hits[at] / counts[at]) for at in occurring},
        "per_subject": {name: float(share) for name, share in by_subject.items() if name},
    }
    if spec.task == "multi":
        from sklearn.metrics import average_precision_score

        precisions = [average_precision_score(truth[:, at], scores[:, at]) for at in occurring]
        result["mean_average_precision"] = float(np.mean(precisions))
    return result
