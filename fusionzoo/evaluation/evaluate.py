"""`fz.evaluate`: a model's scores on labelled data."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from fusionzoo.errors import DataError, raise_problems
from fusionzoo.evaluation.events import event_scores
from fusionzoo.evaluation.scores import Result, clip_scores, share_right
from fusionzoo.files import PathLike
from fusionzoo.inference.exported import Predictor, open_model
from fusionzoo.inference.inputs import Inputs
from fusionzoo.inference.predict import class_scores
from fusionzoo.manifest.csv_file import files_of
from fusionzoo.manifest.labels import label_problems, targets
from fusionzoo.outputs import Output
from fusionzoo.pipeline.loader import Loader
from fusionzoo.pipeline.splicing import check_whole_recordings
from fusionzoo.streams import whole
from fusionzoo.zoo.catalog import released


def evaluate(
    model: Predictor | PathLike,
    data: Any,
    *,
    clips: int = 1,
    top_k: int = 5,
    events: bool = False,
    threshold: float | None = None,
    window: float | None = None,
    report: PathLike | None = None,
    overwrite: bool = False,
    check_units: bool = True,
) -> Result:
    """Score a model on a manifest's `test` rows, or on all of its rows if none is `test`.

        fz.evaluate(model, "mine.csv")["accuracy"]

    A sequence counts as its manifest, unless it came from `subset=`, `.split()` or `.folds()`.
    Returns a dict of `accuracy` (for several labels a sample, the share with all of them right),
    `top_k_accuracy`, `macro_f1`, `mean_average_precision`, their 95% `intervals`, `samples`,
    `split`, the recall `per_class`, the accuracy `per_subject`, and the `confusion`.

    Args:
        events: Search each whole recording, as `fz.detect` does with `threshold` and `window`,
            and score the events against its rows: `edit_distance` and `segment_f1`. A continuous
            model is always scored so.
        report: An HTML file to write. For clips, it adds the cost of losing each stream.
        overwrite: Let the report replace a file that is not an unedited report.

    The other arguments are as for `fz.predict`.
    """
    page = None if report is None else Output(report, "report", overwrite)
    if page and isinstance(model, str | os.PathLike):
        page.check([released().get(str(model)) or Path(model).expanduser()])
    model = open_model(model)
    inputs = Inputs.of(data, model.spec, to_score=True)
    spec, rows, manifest = inputs.spec, inputs.rows, inputs.split.manifest
    if page:
        page.check(files_of(manifest))
    if not any(row.label for row in rows):
        raise DataError(f"{manifest.name}: evaluation needs labels. Add a column named label.")
    if events or spec.task == "continuous":
        check_whole_recordings(manifest)
        options = {"threshold": threshold, "window": window, "check_units": check_units}
        result = event_scores(model, inputs, **options)
    else:
        if problems := label_problems(rows, spec):
            raise_problems(problems + Loader(spec, inputs.cache).scan(rows)[0])
        scores = partial(class_scores, model, inputs, clips, check_units)
        truth, subjects = targets(rows, spec), [row.subject for row in rows]
        result = clip_scores(scores(), truth, subjects, spec, whole("top_k", top_k))
        if report is not None and len(spec.streams) > 1:
            result["without"] = {key: share_right(scores(key), truth, spec) for key in spec.streams}
    result["split"] = inputs.scored_as
    if page:
        from fusionzoo.evaluation.report import write_evaluation

        write_evaluation(page, result, model)
    return result
