"""Makes a `Reference` from training examples, and calibrates it on held-out ones."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from keras import ops
from scipy import optimize, special

from fusionzoo.models.familiarity import reference
from fusionzoo.models.familiarity.examples import Examples
from fusionzoo.models.familiarity.reference import Centres, Profile, Reference
from fusionzoo.models.familiarity.traits import traits_of
from fusionzoo.models.stems import stem_of
from fusionzoo.spec import Spec

FOLDS = 6
# A covariance gains this share of its mean variance in every direction.
SHRINKAGE_WITHIN, SHRINKAGE_OVERALL = 0.3, 0.02
# The least change that counts: of a level, in its channel's spreads, and of the other traits.
LEVEL_TOLERANCE, TOLERANCES = 0.02, (0.07, 0.07, 0.03)
# A stream is foreign this many times further out than usual, and than nearly any in training.
FOREIGN_TO_USUAL, FOREIGN_TO_FURTHEST = 5.0, 1.5
# The limit lies this far beyond the strangeness that most right answers stay below. A network
# draws its own training rows in, so theirs needs the wider margin.
MOST, TRAINING_MARGIN, HELD_OUT_MARGIN = 0.9, 1.3, 0.85
# Of a normal prior on the slope's logarithm and on the bias.
PRIOR_SPREAD = 0.7
MOST_EVIDENCE = 500


@dataclass(frozen=True)
class Evidence:
    """What held-out rows showed: a limit before centring, how far to go by it, and Platt's fit."""

    limit: float
    weight: float
    slope: float
    bias: float


class Study:
    """Of one state of a model's weights. `level` is what centring took from its strangeness."""

    def __init__(self, spec: Spec, examples: Examples) -> None:
        self.spec, self.examples = spec, examples
        self._truth, self._chosen = examples.arrays["truth"][:, 0], _chosen(examples)
        groups = np.unique(examples.arrays["group"], return_inverse=True)[1].ravel()
        self._folds = groups % FOLDS
        heads, streams, own, traits, levels = {}, {}, [], [], []
        for name, measured in examples.of("stream").items():
            if (has := np.isfinite(measured[:, 0]).any(1)).any():
                streams[name], strange = self._profile(name, measured, has)
                traits.append((strange, has))
        for name, values in examples.of("head").items():
            if (has := _has_head(examples, name)).any():
                centres, logs = self._validated(partial(self._centres, values), values, has)
                levels.append(np.median(logs[has, 0]))
                heads[name] = replace(centres, offsets=centres.offsets + levels[-1])
                own.append((logs[:, 0] - levels[-1], has))
        self.level, self._known = (
            float(np.mean(levels or 0)),
            Reference(heads, streams, examples.window),
        )
        self._limit = (
            max(0.0, self._most(examples, _strangeness(examples, own, traits)) or 0.0)
            + TRAINING_MARGIN
        )

    def settled(self, evidence: Evidence | None) -> Reference:
        if evidence is None:
            return replace(self._known, limit=self._limit)
        limit = self._limit + evidence.weight * (evidence.limit - self.level - self._limit)
        return replace(self._known, limit=limit, slope=evidence.slope, bias=evidence.bias)

    def evidence(self, held: Examples, is_final: bool) -> Evidence:
        """`is_final` says that these weights are those that the model keeps."""
        chosen, embeddings, measured = _chosen(held), held.of("head"), held.of("stream")
        heads = [
            (_array(each.strangeness(embeddings[name], chosen))[:, 0], _has_head(held, name))
            for name, each in self._known.heads.items()
        ]
        traits = []
        for name, each in self._known.streams.items():
            values = np.nan_to_num(_array(traits_of(measured[name], each.floor)) - each.middle)
            has = np.isfinite(measured[name][:, 0]).any(1)
            traits.append((_array(each.strangeness(values, chosen))[:, 0], has))
        strange = _strangeness(held, heads, traits)
        most, groups = self._most(held, strange), len(np.unique(held.arrays["group"]))
        # One or two people say little of the next, and a first stage only so much of the last.
        weight = 0.0 if most is None else groups / (groups + 1) * (0.9 if is_final else 0.7)
        limit = (most or 0.0) + HELD_OUT_MARGIN + self.level
        return Evidence(limit, weight, *_platt(held, strange))

    def _most(self, examples: Examples, strange: np.ndarray) -> float | None:
        """The strangeness below which most right answers to plain examples lie."""
        right = _answers(examples)[1] & ~examples.arrays["augmented"][:, 0, 0]
        if self.spec.task == "continuous":
            right &= ~examples.arrays["truth"][:, 0, -1]
        return float(np.quantile(strange[right], MOST)) if right.any() else None

    def _means(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A class without examples gets the mean of all."""
        truth, values = self._truth[rows].astype(np.float32), values[rows, 0]
        counts = truth.sum(0)[:, None]
        return np.where(counts > 0, truth.T @ values / np.maximum(counts, 1), values.mean(0))

    def _centres(self, values: np.ndarray, rows: np.ndarray) -> Centres:
        return Centres(self._means(values, rows), np.zeros(self._truth.shape[1], np.float32))

    def _validated[T: Centres](
        self, fit: Callable[[np.ndarray], T], values: np.ndarray, has: np.ndarray
    ) -> tuple[T, np.ndarray]:
        """`fit` on all examples, and the logarithms of their distances, as if they were new."""

        def logs(own: Any, rows: Any) -> np.ndarray:
            found = [own.distance(values[rows], self._chosen[rows])]
            found += [own.remoteness(values[rows])] if isinstance(own, Profile) else []
            return np.log(np.concatenate(list(map(_array, found)), 1))

        whole, folds = fit(has), np.unique(self._folds[has])
        found = logs(whole, slice(None))
        for fold in folds if len(folds) > 1 else ():
            others = has & (self._folds != fold)
            rows = has & ~others & (self._chosen[:, 0] @ self._truth[others].any(0) > 0)
            if rows.any():
                # Without one of few groups a fit is much poorer than it will be with all.
                found[rows] += (1 - 1 / len(folds)) * (logs(fit(others), rows) - found[rows])
        return whole, found

    def _profile(self, name: str, measured: np.ndarray, has: np.ndarray) -> tuple[Profile, Any]:
        """And each example's strangeness."""
        least = stem_of(self.spec.streams[name]).least_change
        with warnings.catch_warnings(action="ignore"):  # a channel may be missing throughout
            levels, spreads, _ = np.split(measured[has, 0].astype(float), 3, 1)
            size = np.nan_to_num(np.sqrt(np.nanvar(levels, 0) + np.nanmean(spreads**2, 0)))
            size = np.maximum(size, 1e-3 * (np.median(size[size > 0]) if size.any() else 1e3))
            usual = np.nan_to_num(np.nanmedian(spreads, 0))
            floor = (0.02 * usual + 0.003 * size + 0.1 * least).astype(np.float32)
            traits = _array(traits_of(measured, floor))
            middle = np.nan_to_num(np.nanmean(traits[has, 0], 0))
        traits = np.nan_to_num(traits - middle)
        tolerance = np.append(LEVEL_TOLERANCE * size + least, np.repeat(TOLERANCES, len(floor)))
        scale = np.hypot(traits[has, 0].std(0), tolerance)

        def whitening(spread: np.ndarray, shrinkage: float) -> np.ndarray:
            covariance = (spread / scale).T @ (spread / scale) / len(spread)
            covariance += np.diag(
                (tolerance / scale) ** 2 + shrinkage * covariance.diagonal().mean()
            )
            lower = np.linalg.cholesky(covariance)
            return np.asarray(np.linalg.inv(lower).T / scale[:, None], np.float32)

        def fit(rows: np.ndarray) -> Profile:
            own, truth = self._centres(traits, rows), self._truth[rows]
            expected = truth / np.maximum(truth.sum(1, keepdims=True), 1) @ own.means
            within = whitening(traits[rows, 0] - expected, SHRINKAGE_WITHIN)
            overall = whitening(traits[rows, 0], SHRINKAGE_OVERALL)
            centre = self.examples.centres[name]
            return Profile(
                own.means, own.offsets, centre, floor, middle, within, overall, np.zeros(())
            )

        profile, found = self._validated(fit, traits, has)
        logs, remote = found[:, 0], np.exp(found[has, 1])
        foreign = max(
            FOREIGN_TO_USUAL * np.median(remote), FOREIGN_TO_FURTHEST * np.quantile(remote, 0.98)
        )
        # Some classes vary more than others. Allowing for half of that tells unknown ones best.
        level, members = np.median(logs[has]), (self._chosen[:, 0] > 0) & has[:, None]
        own = [np.median(logs[rows]) if rows.any() else level for rows in members.T]
        offsets = ((level + np.array(own)) / 2).astype(np.float32)
        strange = logs - self._chosen[:, 0] @ offsets
        return replace(profile, offsets=offsets, foreign=np.array(foreign, np.float32)), strange


def _array(tensor: Any) -> np.ndarray:
    return np.asarray(ops.convert_to_numpy(tensor))


def _chosen(examples: Examples) -> np.ndarray:
    answers = examples.arrays["probabilities"]
    return np.asarray(answers.argmax(-1)[..., None] == np.arange(answers.shape[-1]), np.float32)


def _has_head(examples: Examples, name: str) -> np.ndarray:
    measured = examples.of("stream").get(name)
    has = examples.of("head")[name][:, 0].any(1)
    return np.asarray(has if measured is None else has & np.isfinite(measured[:, 0]).any(1))


def _answers(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Each one's best probability, and whether that class is a true one."""
    right = (_chosen(examples) * examples.arrays["truth"]).any((1, 2))
    return examples.arrays["probabilities"].max((1, 2)), right


def _strangeness(examples: Examples, heads: list[Any], traits: list[Any]) -> np.ndarray:
    return _array(reference.strangeness(heads, traits, _answers(examples)[0]))


def _platt(held: Examples, strange: np.ndarray) -> tuple[float, float]:
    best, right = _answers(held)
    share = min(1, MOST_EVIDENCE / len(best))

    def settings(changes: np.ndarray) -> tuple[float, float]:
        return float(reference.SLOPE * np.exp(changes[0])), float(reference.BIAS + changes[1])

    def cost(changes: np.ndarray) -> float:
        odds = _array(reference.odds_of_right(best, strange, *settings(changes))).astype(float)
        likelihood = special.log_expit(np.where(right, odds, -odds)).sum()
        return float(((changes / PRIOR_SPREAD) ** 2).sum() / 2 - share * likelihood)

    # The wide difference steps over float32 noise.
    return settings(
        optimize.minimize(cost, np.zeros(2), method="L-BFGS-B", options={"eps": 1e-3}).x
    )
