"""Fits a model's combination weights on validation data, and its threshold for events."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from keras import ops
from scipy import optimize, special

from fusionzoo.layers import Combination
from fusionzoo.metrics import decisions
from fusionzoo.models import COMBINATION, FusionModel
from fusionzoo.models.probes import usual_shares
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.views import Batch
from fusionzoo.training.workers import Workers

# The spread of a normal prior on the logarithms of the weights and of the sharpness. It pulls
# them towards the usual ones, the more so the fewer validation samples there are. Components on
# pretrained features may be far better or worse than the others.
PRIOR_SPREAD, SPREAD_WITH_PROBES = 0.35, 0.5
MOST_STEPS = 500
THRESHOLD_SHARE, THRESHOLD_BATCHES = 0.6, 16


def component_table(model: FusionModel, batches: Iterable[Batch]) -> np.ndarray:
    """Scores (samples, components, classes), with NaN where a component has no data."""
    scores = [np.stack(list(model.component_scores(inputs).values()), -2) for inputs in batches]
    return np.concatenate([part.reshape(-1, *part.shape[-2:]) for part in scores])


def mixed(layer: Combination, scores: np.ndarray, shares: np.ndarray, sharpness: Any) -> np.ndarray:
    answer = layer.mix(np.nan_to_num(scores), ~np.isnan(scores[..., 0]), shares, sharpness)
    return np.asarray(ops.convert_to_numpy(answer))


def _settings(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return special.softmax(logs[1:]).astype(np.float32), np.exp(logs[0]).astype(np.float32)


def best_mix(
    layer: Combination, scores: np.ndarray, truth: np.ndarray, usual: np.ndarray | None = None
) -> tuple[Any, Any]:
    """The shares and the sharpness that best explain `truth`. Equal shares are the default."""
    spread, centre = PRIOR_SPREAD, np.zeros(scores.shape[1] + 1)
    if usual is not None and np.ptp(usual):
        spread, centre[1:] = SPREAD_WITH_PROBES, np.log(usual)

    def cost(logs: np.ndarray) -> float:
        answer = mixed(layer, scores, *_settings(logs)).astype(np.float64)
        likelihood = np.where(truth > 0, answer, 1 - answer if layer.multi_label else 1)
        return float(-np.log(likelihood + 1e-7).sum() + (((logs - centre) / spread) ** 2).sum() / 2)

    logs, options = centre, {"eps": 1e-3, "maxiter": 40}
    if len(scores):  # the wide difference steps over float32 noise
        logs = optimize.minimize(cost, logs, method="L-BFGS-B", options=options).x
    return _settings(logs)


def fit_combination(
    model: FusionModel, head: FusionModel, val: Batches, workers: Workers
) -> dict[str, float]:
    """Set the weights that best explain `val`, which `head` takes. Returns each component's
    accuracy on it.
    """
    truths = []

    def inputs() -> Iterator[Batch]:
        for batch in val:
            truths.append(batch[1].reshape(-1, batch[1].shape[-1]))
            yield batch[0]

    own = component_table(head, inputs()), np.concatenate(truths)
    scores, truth = (np.concatenate(workers.gather(part)) for part in own)
    known = ~np.isnan(scores[..., 0]).all(1)
    scores, truth = scores[known], truth[known]
    layer = model.get_layer(COMBINATION)
    # Neighbouring steps say much the same, so only some count as evidence.
    every = max(1, len(scores) // MOST_STEPS) if layer.per_step else 1
    shares, sharpness = best_mix(layer, scores[::every], truth[::every], usual_shares(model))
    layer.shares.assign(shares)
    # Sharper steps would make a distractor look as sure as a true event.
    layer.sharpness.assign(1.0 if layer.per_step else sharpness)

    present = ~np.isnan(scores[..., 0])
    right = (decisions(np.nan_to_num(scores), model.spec.task) == (truth[:, None] > 0)).all(-1)
    accuracies = (right & present).sum(0) / np.maximum(present.sum(0), 1)
    return dict(zip(model.blueprint.components, accuracies.tolist(), strict=True))


def fit_threshold(model: FusionModel, data: Batches, workers: Workers) -> float:
    """The least score of an event: a share of what the training events score at their core."""
    own = []
    for index in np.random.default_rng(0).permutation(len(data))[:THRESHOLD_BATCHES]:
        inputs, truth, *_ = data.batch(index, 0)
        answer = model.answer(inputs)
        is_right = answer["trusted"].argmax(-1) == truth.argmax(-1)
        own.append((answer["score"] * is_right)[truth[..., -1] == 0])
    scores = np.concatenate(workers.gather(np.concatenate(own)))
    return round(THRESHOLD_SHARE * float(np.quantile(scores, 0.75)), 3) if len(scores) else 0.0
