"""Decisions from class scores, and how good they are."""

import math
from collections.abc import Sequence

import numpy as np

THRESHOLD = 0.5
Z_95 = 1.959964


def decisions(scores: np.ndarray, task: str) -> np.ndarray:
    """Which classes each sample is given: its best one, or for `multi` all above the threshold."""
    if task == "multi":
        return np.asarray(scores >= THRESHOLD)
    return np.asarray(np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None])


def labels_of(scores: np.ndarray, classes: Sequence[str], task: str) -> list[str]:
    names = np.array(classes, object)
    return ["|".join(names[chosen]) for chosen in decisions(scores, task)]


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """The 95% interval of a proportion."""
    middle = (right + Z_95**2 / 2) / (total + Z_95**2)
    half = Z_95 * math.sqrt(right * (total - right) / total + Z_95**2 / 4) / (total + Z_95**2)
    return max(0.0, middle - half), min(1.0, middle + half)
