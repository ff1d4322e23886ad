"""Where each class's examples lie, and how far from there a new subject's would."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fusionzoo.layers.base import to_arrays
from fusionzoo.models.familiarity.examples import Examples
from fusionzoo.models.familiarity.reference import Centres, Profile
from fusionzoo.models.familiarity.traits import traits_of

FOLDS = 6
# A covariance gains this share of its mean variance in every direction.
SHRINKAGE_WITHIN, SHRINKAGE_OVERALL = 0.3, 0.02
# The least change that counts: of a level, in its channel's spreads, and of the other traits.
LEVEL_TOLERANCE, TOLERANCES = 0.02, (0.07, 0.07, 0.03)
# A stream is foreign this many times further out than usual, and than nearly any in training.
FOREIGN_TO_USUAL, FOREIGN_TO_FURTHEST, FURTHEST = 5.0, 1.5, 0.98
# Steps are judged many times a second, and one false alarm can part an event.
FOREIGN_STEPS = 2.0
# With one example a class, how a class varies is a guess: these shares of how all examples do.
GUESSED_EMBEDDING, GUESSED_TRAITS = 0.15, 0.5


class Classes:
    """Each method gives its fit, and the strangeness of each example."""

    def __init__(self, examples: Examples) -> None:
        self._examples, self._truth, self._chosen = examples, examples.truth, examples.chosen
        self._folds = np.unique(examples.groups, return_inverse=True)[1] % FOLDS
        spare = examples.is_plain.sum() - self._truth.any(0).sum()
        self._guess = float((1 + max(0, spare) / 2) ** -1.5)  # how much is left to it

    def of_head(self, name: str) -> tuple[Centres, np.ndarray]:
        values, has = self._examples.embeddings[name], self._examples.has_head(name)
        centres, found = self._validated(partial(self._centres, values), values, has)
        guessed = self._guess * GUESSED_EMBEDDING * values[has].var(0).sum()
        level = np.float32(np.log(np.exp(np.median(found[has, 0])) + guessed))
        return replace(centres, offsets=centres.offsets + level), found[:, 0] - level

    def of_stream(self, name: str, least: float) -> tuple[Profile, np.ndarray]:
        """`least` is the smallest change of a level that means anything."""
        measured, has = self._examples.moments[name], self._examples.has_stream(name)
        with warnings.catch_warnings(action="ignore"):  # a channel may be missing throughout
            levels, spreads, _ = np.split(measured[has, 0].astype(float), 3, 1)
            size = np.nan_to_num(np.sqrt(np.nanvar(levels, 0) + np.nanmean(spreads**2, 0)))
            size = np.maximum(size, 1e-3 * (np.median(size[size > 0]) if size.any() else 1e3))
            usual = np.nan_to_num(np.nanmedian(spreads, 0))
            floor = (0.02 * usual + 0.003 * size + 0.1 * least).astype(np.float32)
            traits = to_arrays(traits_of(measured, floor))
            middle = np.nan_to_num(np.nanmean(traits[has, 0], 0))
        traits = np.nan_to_num(traits - middle)
        tolerance = np.append(LEVEL_TOLERANCE * size + least, np.repeat(TOLERANCES, len(floor)))
        scale = np.hypot(traits[has, 0].std(0), tolerance)
        certain = (tolerance / scale) ** 2 + self._guess * GUESSED_TRAITS
        fixed = {"centre": self._examples.centres[name], "floor": floor, "middle": middle}

        def whitening(spread: np.ndarray, shrinkage: float) -> np.ndarray:
            covariance = (spread / scale).T @ (spread / scale) / len(spread)
            covariance += np.diag(certain + shrinkage * covariance.diagonal().mean())
            lower = np.linalg.cholesky(covariance)
            return np.asarray(np.linalg.inv(lower).T / scale[:, None], np.float32)

        def fit(rows: np.ndarray) -> Profile:
            own, truth = self._centres(traits, rows), self._truth[rows]
            expected = truth / np.maximum(truth.sum(1, keepdims=True), 1) @ own.means
            within = whitening(traits[rows, 0] - expected, SHRINKAGE_WITHIN)
            overall = whitening(traits[rows, 0], SHRINKAGE_OVERALL)
            return Profile(
                **vars(own), **fixed, within=within, overall=overall, foreign=np.ones(())
            )

        profile, found = self._validated(fit, traits, has)
        logs, (distance, remote) = found[:, 0], np.exp(found).T + self._guess
        furthest = np.quantile(remote[has], FURTHEST)
        foreign = max(FOREIGN_TO_USUAL * np.median(remote[has]), FOREIGN_TO_FURTHEST * furthest)
        foreign *= FOREIGN_STEPS if self._examples.window else 1
        # Some classes vary more than others. Allowing for half of that tells unknown ones best.
        level, members = np.median(distance[has]), (self._chosen[:, 0] > 0) & has[:, None]
        own = [np.median(distance[rows]) if rows.any() else level for rows in members.T]
        offsets = (np.log(level * np.array(own)) / 2).astype(np.float32)
        profile = replace(profile, offsets=offsets, foreign=np.array(foreign, np.float32))
        return profile, logs - self._chosen[:, 0] @ offsets

    def _centres(self, values: np.ndarray, rows: np.ndarray) -> Centres:
        """A class without examples gets the mean of all."""
        truth, values = self._truth[rows].astype(np.float32), values[rows, 0]
        counts = truth.sum(0)[:, None]
        means = np.where(counts > 0, truth.T @ values / np.maximum(counts, 1), values.mean(0))
        return Centres(means, np.zeros(len(means), np.float32))

    def _validated[T: Centres](
        self, fit: Callable[[np.ndarray], T], values: np.ndarray, has: np.ndarray
    ) -> tuple[T, np.ndarray]:
        """`fit` on all examples, and the logarithms of their distances, as if they were new."""

        def logs(own: Centres, rows: Any) -> np.ndarray:
            found = [own.distance(values[rows], self._chosen[rows])]
            found += [own.remoteness(values[rows])] if isinstance(own, Profile) else []
            return np.log(np.concatenate(to_arrays(found), 1))

        whole, folds = fit(has), np.unique(self._folds[has])
        found = logs(whole, slice(None))
        for fold in folds if len(folds) > 1 else ():
            others = has & (self._folds != fold)
            rows = has & ~others & (self._chosen[:, 0] @ self._truth[others].any(0) > 0)
            if rows.any():
                # Without one of few groups a fit is much poorer than it will be with all.
                found[rows] += (1 - 1 / len(folds)) * (logs(fit(others), rows) - found[rows])
        return whole, found
