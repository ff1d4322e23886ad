"""`fz.search`: layer sizes and depths, chosen on validation data (the paper's section 4.4)."""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import pandas as pd

from fusionzoo.errors import SpecError, whole
from fusionzoo.evaluation.folds import Folds
from fusionzoo.evaluation.scores import clip_scores, ranked_by
from fusionzoo.models import build_gethr
from fusionzoo.models.gethr.methods import METHODS
from fusionzoo.models.gethr.options import method_named
from fusionzoo.models.gethr.recipes import search_space


def search(
    data: Any,
    space: Mapping[str, Sequence[Any]] | None = None,
    *,
    spec: Any = None,
    streams: str | Iterable[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    pretrained: bool = True,
    window: float | None = None,
    trials: int = 8,
    folds: int = 1,
    epochs: int | None = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    allow_leaks: bool = False,
    verbose: bool = True,
) -> pd.DataFrame:
    """Train GeThR-Nets of several sizes, and rank them on validation rows. Never on `test` rows.

        best = fz.search(data).options[0]
        model = fz.build_gethr(data.spec, **best)

    Args:
        space: The values to try for options of `build_gethr`. By default, depths of 1 to 3 and
            sizes in steps of 32, within the paper's range for its recipes.
        trials: How many combinations to draw, at most.
        folds: 1 uses the `val` rows, or holds out a quarter of the subjects.

    The other arguments are as for `fz.compare`. Equal scores are ranked by their loss.
    """
    reading = {"streams": streams, "kinds": kinds, "window": window}
    parts = Folds(data, spec, folds, seed, allow_leaks, pretrained, **reading)
    fixed, key, rows = dict(options or {}), ranked_by(parts.spec), []
    if space is None:
        names = METHODS[method_named(fixed.get("method", "gethr"), parts.spec)].sizes
        sizes = search_space(fixed.get("recipe", "default"), parts.spec)
        space = {key: (1, 2, 3) if key == "depth" else sizes for key in names if key not in fixed}
    if not space or not all(isinstance(v, list | tuple | range) and v for v in space.values()):
        raise SpecError(f"space must be like {{'units': [64, 128], 'depth': [2]}}, not {space!r}.")
    shape = [len(values) for values in space.values()]
    count = min(whole("trials", trials), math.prod(shape))
    for drawn in np.random.default_rng(seed).choice(math.prod(shape), count, replace=False):
        places = zip(space, np.unravel_index(drawn, shape), strict=True)
        chosen: dict[str, Any] = {name: space[name][at] for name, at in places}
        keras.utils.set_random_seed(seed)
        model = build_gethr(parts.spec, **fixed | chosen)
        trained = parts.train(model, epochs)
        scores = np.concatenate([head.scores(own[0]) for head, val, _ in trained for own in val])
        result = clip_scores(scores, parts.truth, [""] * len(scores), parts.spec)
        loss = -float(np.log(scores[parts.truth > 0] + 1e-7).mean())
        figures = {key: result[key], "loss": loss, "parameters": model.count_params()}
        rows.append({**chosen, **figures, "options": fixed | chosen})
        if verbose:
            print(f"Trial {len(rows)}/{count}: {chosen}: {result[key]:.1%}", file=sys.stderr)
    return pd.DataFrame(rows).sort_values([key, "loss"], ascending=[False, True], ignore_index=True)
