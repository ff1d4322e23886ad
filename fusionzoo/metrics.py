"""Decisions from class scores, and how good they are."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fusionzoo.errors import DataError

RESAMPLES, RESAMPLED_VALUES = 1000, 10**7
LEAST_OVERLAP = 0.5
THRESHOLD = 0.5
Z_95 = 1.959964


def decisions(scores: np.ndarray, task: str) -> np.ndarray:
    """Which classes each sample is given: its best one, or for `multi` all above the threshold."""
    if task == "multi":
        return np.asarray(scores >= THRESHOLD)
    return np.asarray(np.arange(scores.shape[-1]) == scores.argmax(axis=-1)[..., None])


def labels_of(scores: np.ndarray, classes: Sequence[str], task: str) -> list[str]:
    names = np.array(classes, object)
    return ["|".join(names[chosen]) for chosen in decisions(scores, task)]


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """The 95% interval of a proportion."""
    middle = (right + Z_95**2 / 2) / (total + Z_95**2)
    half = Z_95 * math.sqrt(right * (total - right) / total + Z_95**2 / 4) / (total + Z_95**2)
    return max(0.0, middle - half), min(1.0, middle + half)


def resamples(count: int) -> np.ndarray:
    """How often each of `count` items is drawn: once each in row 0, and then at random."""
    size = int(np.clip(RESAMPLED_VALUES // count, 100, RESAMPLES))
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), size)
    return np.vstack([np.ones(count), drawn])


def with_interval(values: np.ndarray) -> tuple[float, list[float]]:
    """A score and its 95% bootstrap interval, from its value on each row of `resamples`."""
    return float(values[0]), np.quantile(values[1:], (0.025, 0.975)).tolist()


def in_top_k(scores: np.ndarray, truth: np.ndarray, k: int) -> np.ndarray:
    """Whether a true class is among each sample's `k` best."""
    best = np.argsort(-scores, 1, kind="stable")[:, :k]
    return np.asarray(np.take_along_axis(truth, best, 1).any(1))


def macro_f1(chosen: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over the classes that are true or chosen anywhere, for each row of `weights`."""
    involved = weights @ chosen + weights @ truth
    each = 2 * (weights @ (chosen & truth)) / np.maximum(involved, 1)
    return np.asarray(each.sum(1) / np.maximum((involved > 0).sum(1), 1))


def mean_average_precision(
    scores: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Over the classes that are true anywhere, for each row of `weights`."""
    total = np.zeros(len(weights))
    for own, true in zip(scores.T, truth.T, strict=True):
        order = np.argsort(-own, kind="stable")
        # Samples with one score are taken together.
        ends = np.flatnonzero(np.diff(own[order], append=-np.inf))
        taken, hits = (np.cumsum(weights[:, order] * part, 1)[:, ends] for part in (1, true[order]))
        gained = np.diff(hits, axis=1, prepend=0) / np.maximum(hits[:, -1:], 1)
        total += (gained * hits / np.maximum(taken, 1)).sum(1)
    return np.asarray(total / np.maximum((weights @ truth > 0).sum(1), 1))


def area_under_roc(positive: np.ndarray, negative: np.ndarray) -> float:
    """The chance that a positive outscores a negative. A tie counts half."""
    below = [np.searchsorted(np.sort(negative), positive, side) for side in ("left", "right")]
    return float(np.mean(below) / len(negative))


def edit_distance(truth: Sequence[str], found: Sequence[str]) -> int:
    """The fewest insertions, deletions and substitutions that turn one into the other."""
    places = np.arange(len(found) + 1)
    costs, labels = places, np.array(found, str)
    for row, label in enumerate(truth, 1):
        costs = np.concatenate([[row], np.minimum(costs[1:] + 1, costs[:-1] + (labels != label))])
        costs = np.minimum.accumulate(costs - places) + places
    return int(costs[-1])


def matched_segments(truth: Sequence[Sequence[Any]], found: Sequence[Sequence[Any]]) -> int:
    """How many true `(start, end, label)` have a found one of their own, with the same label and
    an intersection over union of at least a half.
    """
    if not found:
        return 0
    starts, ends, labels = (np.array(column) for column in list(zip(*found, strict=True))[:3])
    free = np.ones(len(found), bool)
    for start, end, label, *_ in truth:
        shared = np.minimum(ends, end) - np.maximum(starts, start)
        union = np.maximum(ends, end) - np.minimum(starts, start)
        overlap = shared / union * (free & (labels == label))
        if overlap.max() >= LEAST_OVERLAP - 1e-9:
            free[overlap.argmax()] = False
    return int((~free).sum())


def mean_over_splits(results: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The mean of each score of `fz.evaluate` over several splits, with its `deviations`.

    fz.mean_over_splits([fz.evaluate(model, split) for model, split in trained])
    """
    if not results or not all(isinstance(r, Mapping) and "intervals" in r for r in results):
        raise DataError("give a list of results of fz.evaluate, one for each split.")
    shared = [name for name in results[0]["intervals"] if all(name in result for result in results)]
    values = {name: [result[name] for result in results] for name in shared}
    means = {name: float(np.mean(each)) for name, each in values.items()}
    deviations = {name: float(np.std(each, ddof=len(each) > 1)) for name, each in values.items()}
    return {**means, "splits": len(results), "deviations": deviations}
