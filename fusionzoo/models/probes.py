"""Fits a model's linear classifiers in closed form, validated on each subject in turn."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import linalg, optimize, special

from fusionzoo.layers import Probe
from fusionzoo.layers.base import to_arrays
from fusionzoo.layers.combination import COMBINATION
from fusionzoo.manifest.rows import Row
from fusionzoo.manifest.split import groups_of
from fusionzoo.models.familiarity.showing import Shown, one_hot, some_of_each
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.survey import Gather, alone

if TYPE_CHECKING:
    from fusionzoo.models.base import FusionModel

# The time of a fit grows with the cube of its rows.
MOST_ROWS = 5000
PENALTIES, USUAL_PENALTY = (0.02, 0.1, 0.5), 0.1
# Of a normal prior on the logarithm of the sharpness.
USUAL_SHARPNESS, PRIOR_SPREAD = 8.0, 0.5
# Before held-out rows say more, a classifier that never errs outweighs another component so often.
FAVOUR = 8.0
SHARED_VARIANCE = 0.3


class Examples(NamedTuple):
    """`is_new` says which of them the classifier's earlier weights have never seen."""

    features: np.ndarray
    truth: np.ndarray
    groups: np.ndarray
    is_new: np.ndarray


def usual_shares(model: FusionModel) -> np.ndarray:
    """Of the components, by what their validation alone has shown."""
    skills = {model.parts.find(name, "linear"): each.skill for name, each in model.probes.items()}
    own = np.array([float(to_arrays(skills.get(name, 0))) for name in model.blueprint.components])
    shares = 1 + (FAVOUR - 1) * own**2
    return np.asarray(shares / shares.sum(), np.float32)


class Probes:
    """Each fit corrects the weights that the classifiers had when this was made, so a model that
    is fine-tuned keeps what it knew. `seen` are the rows that may have shaped those weights.
    """

    def __init__(self, model: FusionModel, seen: Collection[Row] = ()) -> None:
        self.model, self.seen = model, seen
        self._before = {name: layer.get_weights() for name, layer in model.probes.items()}

    def fit(self, head: FusionModel, data: Batches, gather: Gather = alone) -> None:
        """`head` is the model behind its frozen backbones, and takes `data`."""
        if not self._before:
            return
        rows = some_of_each(data.rows, MOST_ROWS // len(gather(None)))
        plain = replace(data, rows=rows, shuffle=False, augment=False, class_weights=None)
        # By its first row, a group has one number on every worker.
        numbers = {row: own[0].number for own in groups_of(rows, "subject", None) for row in own}
        shown = (
            Shown(inputs, inputs, truth, [numbers[row] for row in plain.rows_in(index)])
            for index, (inputs, truth) in enumerate(plain)
        )
        is_new = np.array([row not in self.seen for row in rows])
        self.fit_on(head, shown, is_new, data.class_weights, gather)

    def fit_on(
        self,
        head: FusionModel,
        shown: Iterable[Shown],
        is_new: Any = False,
        class_weights: np.ndarray | None = None,
        gather: Gather = alone,
    ) -> None:
        """From batches of any origin. Unless `is_new` says so, the model may have seen them."""
        probed, marks = [], []
        for each in shown if self._before else ():
            found = head.looked_into(each.fed)
            probed.append(found["probed"])
            marks.append((one_hot(each.truth, found["probabilities"]), each.groups))
        if not probed:
            return
        truth, groups = map(np.concatenate, zip(*marks, strict=True))
        is_first = not any(layer.fits.numpy() for layer in self.model.probes.values())
        for name, layer in self.model.probes.items():
            pairs = (batch[name] for batch in probed)
            features, present = map(np.concatenate, zip(*pairs, strict=True))
            own = features, truth, groups, np.broadcast_to(is_new, len(truth))
            examples = Examples(*(np.concatenate(gather(each[present])) for each in own))
            layer.set_weights(self._before[name])
            if len(examples.truth):
                _fit(layer, examples)
                weights = np.ones(truth.shape[1]) if class_weights is None else class_weights
                layer.shift.assign(np.log(np.maximum(weights, 1e-6)))
        if is_first:
            self.model.get_layer(COMBINATION).shares.assign(usual_shares(self.model))


class _Trial(NamedTuple):
    """One way to fit, and what validation says of it."""

    cost: float
    sharpness: float
    skill: float
    emphasis: np.ndarray
    weights: np.ndarray


def _fit(layer: Probe, examples: Examples) -> None:
    features, truth, groups, counts = examples
    if is_first := not layer.fits.numpy():
        layer.mean.assign(features.mean(0, dtype=float))
        layer.factor.assign(_factors(features.var(0, dtype=float), layer.widths))
        layer.sharpness.assign(USUAL_SHARPNESS)
        # A row cannot be judged without its group if no other has its class.
        having = np.array([truth[groups == each].any(0) for each in np.unique(groups)]).sum(0)
        counts = ~(truth & (having < 2)).any(1)
    trials: list[_Trial] = []
    for shares in layer.emphases if is_first else [None]:
        if shares:
            layer.emphasise(shares)
        trials += _trials(layer, examples, counts)
    best = min(trials, key=lambda trial: trial.cost)
    layer.emphasis.assign(best.emphasis)
    layer.kernel.assign_add(to_arrays(layer.expanded(features)).T @ best.weights)
    layer.bias.assign_add(best.weights.sum(0))
    layer.fits.assign_add(1.0)
    if counts.any():
        layer.sharpness.assign(best.sharpness)
        layer.skill.assign(best.skill)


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


def _trials(layer: Probe, examples: Examples, counts: np.ndarray) -> Iterator[_Trial]:
    """With each penalty. Only the rows that `counts` marks are validated."""
    features, truth, groups, _ = examples
    values, before = to_arrays((layer.expanded(features), layer.margins(features)))
    gram = (values @ values.T).astype(float) + 1
    for penalty in PENALTIES if counts.any() else (USUAL_PENALTY,):
        weights, errors = _ridge(gram, truth - before, groups, penalty)
        judged = _calibrated((truth - errors)[counts], truth[counts], layer)
        yield _Trial(*judged, layer.emphasis.numpy(), weights.astype(np.float32))


def _ridge(
    gram: np.ndarray, targets: np.ndarray, groups: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """The dual weights, and each row's error in a fit without its group."""
    inverse = linalg.inv(gram + penalty * np.eye(len(gram)), assume_a="pos")
    weights, errors = inverse @ targets, np.zeros(targets.shape)
    for rows in (np.flatnonzero(groups == each) for each in np.unique(groups)):
        errors[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows])
    return weights, errors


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
    if not len(truth):
        return found.fun, math.exp(found.x), 0.0
    right, chance = truth[np.arange(len(truth)), margins.argmax(1)].mean(), truth.mean(0).max()
    return found.fun, math.exp(found.x), max(0.0, (right - chance) / max(1 - chance, 1e-6))
