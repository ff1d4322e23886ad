"""`Answers`: all that a model says of some samples or steps."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

FOREIGN = "{} is unlike the training data. Check its units, axes and set-up, or fine-tune on it"


class Answers(NamedTuple):
    """`unfamiliar` says for each stream whether it looks foreign. `trusted` are the probabilities
    without such streams, where others are left, and give the label. `score` is the chance that it
    is right.
    """

    probabilities: np.ndarray
    score: np.ndarray
    trusted: np.ndarray
    unfamiliar: np.ndarray

    @classmethod
    def of(cls, outputs: Mapping[str, Any], streams: int) -> Answers:
        """From a model's or an export's outputs. An early export has only the first."""
        plain = np.array(outputs["probabilities"])
        if "score" not in outputs:
            return cls(plain, plain.max(-1), plain, np.zeros((*plain.shape[:-1], streams), bool))
        return cls(*(np.array(outputs[name]) for name in cls._fields))

    @classmethod
    def joined(cls, parts: Sequence[Answers]) -> Answers:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def at(self, index: Any) -> Answers:
        return Answers(*(values[index] for values in self))

    @property
    def chances(self) -> np.ndarray:
        """For each class, as `score` is for the best."""
        share = self.score / np.maximum(self.trusted.max(-1), np.float32(1e-30))
        return np.asarray(self.trusted * share[..., None])

    def pooled(self, weights: np.ndarray | None = None, by_most: bool = False) -> Answers:
        """Over the first axis: the mean, or each class's largest."""

        def over(values: np.ndarray) -> np.ndarray:
            found = values.max(0) if by_most else np.average(values, 0, weights)
            return np.asarray(found, np.float32)

        trusted = over(self.trusted)
        score = np.take_along_axis(over(self.chances), trusted.argmax(-1)[..., None], -1)[..., 0]
        unfamiliar = np.average(self.unfamiliar, 0, weights) > 0.5
        return Answers(over(self.probabilities), score, trusted, unfamiliar)
