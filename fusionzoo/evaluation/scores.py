"""The result of an evaluation, and the scores of clips."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fusionzoo import markup, metrics
from fusionzoo.errors import some
from fusionzoo.readers.source import natural_order
from fusionzoo.spec import Spec

SCORE_COLUMNS = ["Score", "Value", "95% interval"]
TITLES = {
    "edit_distance": "edit distance",
    "segment_f1": "segment F1",
    "accuracy": "accuracy",
    "top_k_accuracy": "top-{top_k} accuracy",
    "macro_f1": "macro F1",
    "mean_average_precision": "mAP",
}


class Result(dict[str, Any]):
    """A dict of scores, which a notebook shows as a table."""

    # For each recording: its name, and its true and found events as (start, end, label).
    timelines: Sequence[tuple[str, list[Any], list[Any]]] = ()

    @classmethod
    def of(cls, scores: dict[str, tuple[float, Any]], **details: Any) -> Result:
        """From each score's value and interval."""
        intervals = {name: interval for name, (_, interval) in scores.items()}
        values = {name: value for name, (value, _) in scores.items()}
        return cls(values, interval=intervals["accuracy"], intervals=intervals, **details)

    def lines(self) -> list[tuple[str, str, str]]:
        """Each score's title, value and interval, as text."""
        lines = []
        for name, ends in self["intervals"].items():
            form = ".3f" if name == "edit_distance" else ".1%"
            interval = " to ".join(f"{end:{form}}" for end in ends or ()) or "needs more recordings"
            lines.append((TITLES[name].format(**self), f"{self[name]:{form}}", interval))
        return lines

    def scope(self) -> str:
        split = self.get("split", "test")
        rows = {"all": "rows (none is marked test)", "given": "rows"}.get(split, f"{split} rows")
        count = self.get("recordings")
        among = f" of {count} recording{'s' * (count > 1)}" if count else ""
        return f"{self['samples']} {rows}{among}"

    def unknowns(self) -> str:
        """What became of the rows whose class the model lacks."""
        if not self.get("unknown_labels"):
            return ""
        told = f"The model has no class {some(self['unknown_labels'], 20)}."
        if count := self["unknown_samples"]:
            passed = f"{self['unknown_passed']:.0%} of them"
            passed += " are taken for an event" if "recordings" in self else " score 0.5 or more"
            return f"{told} Those {count} rows count as unknowns, and {passed}."
        return told

    def _repr_html_(self) -> str:
        remarks = [
            f"On {self.scope()}.",
            self.unknowns(),
            *(f"Leakage: {leak}." for leak in self.get("leaks", ())),
        ]
        return markup.table(SCORE_COLUMNS, self.lines()) + markup.paragraph(
            " ".join(filter(None, remarks))
        )


def _right(scores: np.ndarray, truth: np.ndarray, spec: Spec) -> np.ndarray:
    return np.asarray((metrics.decisions(scores, spec.task) == (truth > 0)).all(axis=1))


def _share(flags: np.ndarray) -> tuple[float, list[float]]:
    return float(flags.mean()), list(metrics.wilson_interval(int(flags.sum()), len(flags)))


def ranked_by(spec: Spec) -> str:
    return "mean_average_precision" if spec.task == "multi" else "accuracy"


def share_right(scores: np.ndarray, truth: np.ndarray, spec: Spec) -> float:
    return float(_right(scores, truth, spec).mean())


def unknown_scores(score: np.ndarray, known: np.ndarray, labelled: np.ndarray) -> dict[str, Any]:
    """How well `score` tells `labelled` rows of the model's classes from those not `known`."""
    inside, outside = score[labelled], score[~known]
    found: dict[str, Any] = {"unknown_samples": len(outside)}
    for name, own in (("known_passed", inside), ("unknown_passed", outside)):
        found[name] = float((own >= metrics.THRESHOLD).mean()) if len(own) else None
    is_mixed = len(inside) and len(outside)
    return found | {"unknown_auroc": metrics.area_under_roc(inside, outside) if is_mixed else None}


def clip_scores(
    scores: np.ndarray, truth: np.ndarray, subjects: Sequence[str], spec: Spec, top_k: int = 5
) -> Result:
    if not len(truth):  # every row was unknown
        empty: dict[str, Any] = {
            key: {} for key in ("intervals", "per_class", "per_subject", "confusion")
        }
        return Result(empty, accuracy=None, interval=None, samples=0, top_k=top_k)
    truth, chosen = truth > 0, metrics.decisions(scores, spec.task)
    right = _right(scores, truth, spec)
    weights = metrics.resamples(len(truth))
    among = metrics.in_top_k(scores, truth, top_k)[truth.any(axis=1)]
    precision = metrics.mean_average_precision(scores, truth, weights)
    found = {
        "accuracy": _share(right),
        "top_k_accuracy": _share(among),
        "macro_f1": metrics.with_interval(metrics.macro_f1(chosen, truth, weights)),
        "mean_average_precision": metrics.with_interval(precision),
    }
    hits, counts = (chosen & truth).sum(axis=0), truth.sum(axis=0)
    by_subject = pd.Series(right).groupby(np.array(subjects)).mean()
    names, known = np.array(spec.classes, object), sorted(set(subjects) - {""}, key=natural_order)
    return Result.of(
        found,
        top_k=top_k,
        samples=len(truth),
        per_class={spec.classes[at]: float(hits[at] / counts[at]) for at in np.flatnonzero(counts)},
        per_subject={name: float(by_subject[name]) for name in known},
        confusion={
            spec.classes[at]: dict(Counter(names[np.nonzero(chosen[truth[:, at]])[1]].tolist()))
            for at in np.flatnonzero(counts)
        },
    )
