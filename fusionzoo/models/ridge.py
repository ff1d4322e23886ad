"""The arithmetic of one linear classifier: a ridge regression, validated on each group in turn."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

from fusionzoo.layers import Probe
from fusionzoo.layers.base import to_arrays

# The time of a fit grows with the cube of its examples, so its settings are chosen on these few.
MOST_TRIED = 1500
PENALTIES, USUAL_PENALTY = (0.02, 0.1, 0.5), 0.1
# Of a normal prior on the logarithm of the sharpness.
USUAL_SHARPNESS, PRIOR_SPREAD = 8.0, 0.5
SHARED_VARIANCE = 0.3
# How freely a correction may move the answers at a class's mean, and along the usual variation.
MEAN_PENALTY, VARIATION_PENALTY = 0.005, 0.03
# Other examples of an added class lie further from its few than they do from each other.
ADDED_MARGIN = 1.25


class Examples(NamedTuple):
    """`counts` says which of them may be validated: plain ones that no earlier fit has seen."""

    features: np.ndarray
    truth: np.ndarray
    groups: np.ndarray
    counts: np.ndarray

    def some(self, most: int) -> Examples:
        kept = np.sort(np.random.default_rng(0).permutation(len(self.truth))[:most])
        return Examples(*(each[kept] for each in self))


class _Trial(NamedTuple):
    """One way to fit, and what validation says of it."""

    cost: float
    sharpness: float
    skill: float
    shares: Sequence[float] | None
    penalty: float


def fit(layer: Probe, examples: Examples) -> None:
    """Corrects the layer's weights, if it has any. Classes that the examples lack stay known."""
    features, truth, groups, counts = tried = examples.some(MOST_TRIED)
    if is_first := not layer.fits.numpy():
        layer.mean.assign(features.mean(0, dtype=float))
        layer.factor.assign(_factors(features.var(0, dtype=float), layer.widths))
        layer.sharpness.assign(USUAL_SHARPNESS)
        layer.skill.assign(1.0)  # with too few examples to validate, a network learns far less
        # A row cannot be judged without its group if no other has its class.
        having = np.array([truth[groups == each].any(0) for each in np.unique(groups)]).sum(0)
        tried = tried._replace(counts=counts & ~(truth & (having < 2)).any(1))
    emphases = layer.emphases if is_first else [None]
    best = _Trial(0.0, layer.sharpness.numpy(), layer.skill.numpy(), emphases[0], USUAL_PENALTY)
    if tried.counts.any():
        trials = (trial for shares in emphases for trial in _trials(layer, tried, shares))
        best = min(trials, key=lambda trial: trial.cost)
    if best.shares:
        layer.emphasise(best.shares)
    _correct(layer, examples.features, examples.truth, best.penalty)
    layer.sharpness.assign(best.sharpness)
    layer.skill.assign(best.skill)


def add_classes(layer: Probe, examples: Examples) -> None:
    """From so few examples that the settings of the earlier fit are better than any of theirs."""
    if not layer.fits.numpy():  # it would know the added classes alone
        return
    is_added = ~layer.means.numpy().any(1)
    targets = examples.truth * np.where(is_added, ADDED_MARGIN, 1)
    _correct(layer, examples.features, targets, PENALTIES[0])


def _factors(variances: np.ndarray, widths: Sequence[int]) -> np.ndarray:
    """They give features a variance of 1. In parts, they do on average, and less to those that
    hardly vary: the jitter of a joint that stays still must not count as much as one that moves.
    """
    if not widths:
        return np.asarray(np.maximum(variances, 1e-4 * np.median(variances) + 1e-12) ** -0.5)
    factors = []
    for own in np.split(variances + 1e-12, np.cumsum(widths)[:-1]):
        raised = own + SHARED_VARIANCE * own.mean()
        factors.append((raised * np.mean(own / raised)) ** -0.5)
    return np.concatenate(factors)


class _System(NamedTuple):
    """The examples with a constant for the bias, and below them what stands in for earlier ones."""

    rows: np.ndarray
    targets: np.ndarray
    earlier_penalties: np.ndarray

    @classmethod
    def of(cls, layer: Probe, features: np.ndarray, targets: np.ndarray) -> _System:
        values, before = to_arrays((layer.expanded(features), layer.margins(features)))
        means, variation = to_arrays((layer.means, layer.variation))
        means = means[means.any(1) & ~targets.any(0)]
        variation = variation[: len(variation) * bool(len(means))]
        rows = np.concatenate([values, means, variation])
        constant = np.arange(len(rows)) < len(values) + len(means)
        changes = np.pad(targets - before, [(0, len(rows) - len(values)), (0, 0)])
        penalties = np.repeat([MEAN_PENALTY, VARIATION_PENALTY], [len(means), len(variation)])
        return cls(np.column_stack([rows, constant]), changes, penalties)

    def penalties(self, penalty: float) -> np.ndarray:
        own = np.full(len(self.rows) - len(self.earlier_penalties), penalty)
        return np.append(own, self.earlier_penalties)


def solved(rows: np.ndarray, targets: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The weights of a ridge regression, in which a row with a lower penalty counts more."""
    gram = (rows @ rows.T).astype(float) + np.diag(penalties)
    return np.asarray(rows.T @ linalg.solve(gram, targets, assume_a="pos").astype(np.float32))


def _correct(layer: Probe, features: np.ndarray, targets: np.ndarray, penalty: float) -> None:
    system = _System.of(layer, features, targets)
    weights = solved(system.rows, system.targets, system.penalties(penalty))
    layer.kernel.assign_add(weights[:-1])
    layer.bias.assign_add(weights[-1])
    _remember(layer, system.rows[: len(features), :-1], targets > 0)
    layer.fits.assign_add(1.0)


def _remember(layer: Probe, values: np.ndarray, truth: np.ndarray) -> None:
    """Each class's mean and, the first time, the directions in which examples vary the most."""
    members, earlier = truth.astype(np.float32), layer.means.numpy()
    means = members.T @ values / np.maximum(members.sum(0), 1)[:, None]
    sources = truth.any(0).astype(int) + earlier.any(1)
    layer.means.assign((means + earlier) / np.maximum(sources, 1)[:, None])
    if not layer.fits.numpy():
        some, most = slice(None, None, len(values) // 500 | 1), layer.variation.shape[0]
        rest = values[some] - members[some] @ means
        sizes, mixes = (each[..., ::-1][..., :most] for each in linalg.eigh(rest @ rest.T))
        directions = (mixes * (sizes > 1e-3) / np.sqrt(np.maximum(sizes, 1e-3))).T @ rest
        layer.variation.assign(np.pad(directions, [(0, most - len(directions)), (0, 0)]))


def _trials(layer: Probe, examples: Examples, shares: Sequence[float] | None) -> Iterator[_Trial]:
    features, truth, groups, counts = examples
    if shares:
        layer.emphasise(shares)
    system = _System.of(layer, features, truth)
    gram = (system.rows @ system.rows.T).astype(float)
    for penalty in PENALTIES:
        errors = held_out_errors(gram + np.diag(system.penalties(penalty)), system.targets, groups)
        yield _Trial(*_calibrated((truth - errors)[counts], truth[counts], layer), shares, penalty)


def held_out_errors(penalised: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's error in a fit without its group. Rows past the `groups` are in every fit."""
    inverse = linalg.inv(penalised, assume_a="pos")
    weights, errors = inverse @ targets, np.zeros((len(groups), targets.shape[1]))
    for rows in (np.flatnonzero(groups == each) for each in np.unique(groups)):
        errors[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows])
    return errors


def _calibrated(margins: np.ndarray, truth: np.ndarray, layer: Probe) -> tuple[float, float, float]:
    """The cost of the best sharpness, that sharpness, and the skill."""
    usual = math.log(float(layer.sharpness.numpy()))

    def cost(sharpness: float) -> float:
        odds = math.exp(sharpness) * (margins - 0.5)
        if layer.multi_label:
            likelihood = special.log_expit(np.where(truth, odds, -odds)).sum()
        else:
            likelihood = special.log_softmax(odds, axis=1)[truth].sum()
        return float(((sharpness - usual) / PRIOR_SPREAD) ** 2 / 2 - likelihood)

    found = optimize.minimize_scalar(cost, bounds=(-2, 4))
    right, chance = truth[np.arange(len(truth)), margins.argmax(1)].mean(), truth.mean(0).max()
    return found.fun, math.exp(found.x), max(0.0, (right - chance) / max(1 - chance, 1e-6))
