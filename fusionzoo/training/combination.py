"""Fits a model's combination weights on validation data."""

import numpy as np
from keras import ops
from scipy import optimize, special

from fusionzoo.data.sequence import MultimodalSequence
from fusionzoo.models.base import COMBINATION, FusionModel

# The spread of a normal prior on the logarithms of the weights and of the sharpness. It pulls
# them towards uniform, the more so the fewer validation samples there are.
PRIOR_SPREAD = 0.35


def fit_combination(model: FusionModel, val: MultimodalSequence) -> dict[str, float]:
    """Set the weights that best explain `val`. Returns each component's accuracy on it."""
    batches, truths = [], []
    for inputs, *targets in val:
        batches.append(np.stack(list(model.component_scores(inputs).values()), 1))
        truths += targets
    scores, truth = np.concatenate(batches), np.concatenate(truths)
    present = ~np.isnan(scores[..., 0])
    scores = np.nan_to_num(scores)
    layer = model.get_layer(COMBINATION)

    def settings(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return special.softmax(logs[1:]).astype(np.float32), np.exp(logs[0]).astype(np.float32)

    def cost(logs: np.ndarray) -> float:
        mixed = ops.convert_to_numpy(layer.mix(scores, present, *settings(logs))).astype(np.float64)
        likelihood = np.where(truth > 0, mixed, 1 - mixed if layer.multi_label else 1)
        return float(-np.log(likelihood + 1e-7).sum() + (logs**2).sum() / (2 * PRIOR_SPREAD**2))

    # The wide difference steps over float32 noise.
    start = np.zeros(scores.shape[1] + 1)
    best = optimize.minimize(cost, start, method="L-BFGS-B", options={"eps": 1e-3, "maxiter": 40})
    shares, sharpness = settings(best.x)
    layer.shares.assign(shares)
    layer.sharpness.assign(sharpness)

    if layer.multi_label:
        right = ((scores >= 0.5) == (truth[:, None] > 0)).all(-1)
    else:
        right = scores.argmax(-1) == truth.argmax(-1)[:, None]
    accuracies = (right & present).sum(0) / np.maximum(present.sum(0), 1)
    return dict(zip(model.blueprint.components, accuracies.tolist(), strict=True))
