"""`fz.compare`: does fusion help on this data, and which kind?"""

import json
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

from fusionzoo.evaluation.cost import measure
from fusionzoo.evaluation.folds import Folds
from fusionzoo.evaluation.methods import Method, methods_for
from fusionzoo.evaluation.report import comparison_page
from fusionzoo.evaluation.scores import Result, clip_scores, ranked_by, share_right
from fusionzoo.files import PathLike, check_destination, new_folder
from fusionzoo.manifest.csv_file import to_csv, write_csv
from fusionzoo.models import COMBINATION
from fusionzoo.models.probes import usual_shares
from fusionzoo.outputs import is_recorded, record
from fusionzoo.pipeline.views import lacking
from fusionzoo.training.combination import best_mix, component_table, mixed

FILES = REPORT, RANKING, RESULTS = "report.html", "ranking.csv", "results.json"
# Every method trains for this share of its recipe's length, since there are many to train.
SCHEDULE_SHARE = 0.5


class _Trained:
    """Out-of-fold scores (rows, components, classes), with all streams (None) and without each."""

    def __init__(self, method: Method, folds: Folds, epochs: int | None) -> None:
        model = method.build()
        self.components, self.layer = model.blueprint.components, model.get_layer(COMBINATION)
        self.weighs, self.histories = model.recipe.weighs_components, []
        self.usual: list[np.ndarray] = []
        self.scores = {lost: list[np.ndarray]() for lost in (None, *method.spec.streams)}
        for head, val, history in folds.train(model, epochs, SCHEDULE_SHARE):
            self.histories.append(history)
            self.usual.append(usual_shares(model))
            for lost, scores in self.scores.items():
                scores.append(component_table(head, (lacking(batch[0], lost) for batch in val)))


def compare(
    data: Any,
    out: PathLike | None = None,
    *,
    spec: Any = None,
    streams: str | Iterable[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    pretrained: bool = True,
    window: float | None = None,
    folds: int = 4,
    epochs: int | None = None,
    options: Mapping[str, Any] | None = None,
    c3d: bool = True,
    seed: int = 0,
    allow_leaks: bool = False,
    overwrite: bool = False,
    verbose: bool = True,
) -> pd.DataFrame:
    """Cross-validate each stream alone and each fusion method. Returns their ranking.

        fz.compare("mine.csv", "comparison")  # writes comparison/report.html

    Folds keep subjects apart, and `test` rows are only searched for leaks.

    Args:
        out: A folder for `report.html`, `ranking.csv` and `results.json`.
        spec, streams, kinds, pretrained, window: As for `MultimodalSequence`.
        folds: How many. 1 is a single hold-out.
        epochs: For every method. By default, half of what its recipe would take.
        options: Options of `build_gethr`, such as `recipe`, for all of its methods.
        c3d: Whether to train the C3D models too, where there are pictures.
        allow_leaks: As for `fz.fit`.
    """
    if out is not None:
        check_destination(out, _unedited, overwrite)
    reading = {"streams": streams, "kinds": kinds, "window": window}
    parts = Folds(data, spec, folds, seed, allow_leaks, pretrained, **reading)
    trained = {}
    methods, key = methods_for(parts.data, dict(options or {}), c3d), ranked_by(parts.spec)
    for method in (method for method in methods if method.source is None):
        began = time.monotonic()
        if verbose:
            opening = f"Training {method.name}, in {len(parts.splits)} folds"
            print(opening, end="", file=sys.stderr, flush=True)
        keras.utils.set_random_seed(seed)
        trained[method.name] = _Trained(method, parts, epochs)
        if verbose:
            print(f": {time.monotonic() - began:.0f} s", file=sys.stderr)
    results = {m.name: _assess(m, trained[m.source or m.name], parts) for m in methods}
    results = dict(sorted(results.items(), key=lambda pair: (-pair[1][key], pair[1]["parameters"])))
    ranking = _ranking(results, key)
    if out is not None:
        curves = {name: found.histories for name, found in trained.items()}
        with new_folder(out, _unedited, overwrite) as folder:
            page = comparison_page(results, key, curves, len(parts.splits))
            (folder / REPORT).write_text(page, encoding="utf-8")
            (folder / RESULTS).write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
            write_csv(ranking, folder / RANKING)
            for name in FILES:
                record(folder / name, name)
    return ranking


def _ranking(results: Mapping[str, Result], key: str) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "method": name,
            "streams": "+".join(result["streams"]),
            key: result[key],
            **dict(zip(("low", "high"), result["intervals"][key], strict=True)),
            **{column: result[column] for column in ("macro_f1", "parameters", "latency_ms")},
        }
        for name, result in results.items()
    )


def _unedited(folder: Path) -> list[str]:
    own = [name for name in FILES if is_recorded(folder / name, name)]
    if not own:
        # From an earlier release or another machine: two of the files vouch for each other.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            text = (folder / RANKING).read_text(encoding="utf-8")
            results = json.loads((folder / RESULTS).read_bytes())
            is_same = text == to_csv(_ranking(results, text.split(",")[2]))
            return list(FILES) if is_same else [REPORT, RESULTS]
    return own


def _assess(method: Method, found: _Trained, folds: Folds) -> Result:
    spec, rows, truth, model = folds.spec, folds.rows, folds.truth, method.build(weights=None)
    names = model.blueprint.components
    places = [found.components.index(name) for name in names]
    scores = {lost: np.concatenate(parts)[:, places] for lost, parts in found.scores.items()}
    answers = {lost: np.empty(truth.shape, np.float32) for lost in scores}
    shares = []
    for own, usual in zip(_sides([len(s.val) for s in folds.splits]), cycle(found.usual)):
        # Weights from the other rows alone, so that no row's label shapes its own score.
        others = ~own & (found.weighs and len(names) > 1)
        mix = best_mix(found.layer, scores[None][others], truth[others], usual[places])
        shares.append(mix[0])
        for lost, answer in answers.items():
            answer[own] = mixed(found.layer, scores[lost][own], *mix)
    result = clip_scores(answers[None], truth, [row.subject for row in rows], spec)
    streams = list(method.spec.streams)
    weights = dict(zip(names, np.mean(shares, 0).tolist(), strict=True))
    without = {key: share_right(answers[key], truth, spec) for key in streams if len(streams) > 1}
    result.update(streams=streams, weights=weights, without=without, command=method.command)
    return Result(result, leaks=folds.leaks, **measure(model))


def _sides(sizes: list[int]) -> list[np.ndarray]:
    """Which of the validated rows are in each fold. A single fold is cut in two."""
    sizes = sizes if len(sizes) > 1 else [sizes[0] // 2, (sizes[0] + 1) // 2]
    return [np.repeat(np.arange(len(sizes)), sizes) == fold for fold in range(len(sizes))]
