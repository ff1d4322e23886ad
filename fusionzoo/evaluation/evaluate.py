"""`fz.evaluate`: a model's scores on labelled data."""

import os
from functools import partial
from itertools import compress
from typing import Any

from fusionzoo.diagnose.leaks import Leak, between, judged, presences, telltales, trained_on
from fusionzoo.errors import DataError, log, raise_problems, some, whole
from fusionzoo.evaluation.events import event_scores
from fusionzoo.evaluation.scores import Result, clip_scores, share_right, unknown_scores
from fusionzoo.files import PathLike
from fusionzoo.inference.clips import clip_answers
from fusionzoo.inference.exported import Predictor, open_model
from fusionzoo.inference.inputs import Inputs
from fusionzoo.inference.predict import warned
from fusionzoo.manifest.csv_file import files_of
from fusionzoo.manifest.labels import label_problems, targets, unknown_names
from fusionzoo.outputs import Output
from fusionzoo.pipeline.contents import Contents
from fusionzoo.pipeline.loader import Loader
from fusionzoo.pipeline.splicing import check_whole_recordings
from fusionzoo.provenance import Provenance
from fusionzoo.zoo.catalog import path_of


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
    allow_leaks: bool = False,
    overwrite: bool = False,
    check_units: bool = True,
) -> Result:
    """Score a model on a manifest's `test` rows, or on all of its rows if none is `test`.

        fz.evaluate(model, "mine.csv")["accuracy"]

    A sequence counts as its manifest, unless it came from `subset=`, `.split()` or `.folds()`.
    Returns a dict of `accuracy` (for several labels a sample, the share with all of them right),
    `top_k_accuracy`, `macro_f1`, `mean_average_precision`, their 95% `intervals`, `samples`,
    `split`, the recall `per_class`, the accuracy `per_subject`, and the `confusion`.
    Those are of the model's classes. Rows with `unknown_labels` should score low, and
    `unknown_passed` of them do not. `leaks` says what makes the scores look too good.

    Args:
        events: Search each whole recording, as `fz.detect` does with `threshold` and `window`,
            and score the events against its rows: `edit_distance` and `segment_f1`. A continuous
            model is always scored so.
        window: Without `events`, score windows of so many seconds in place of whole rows.
        report: An HTML file to write. For clips, it adds the cost of losing each stream.
        allow_leaks: Only warn of test rows that repeat the manifest's training data.
        overwrite: Let the report replace a file that is not an unedited report.

    The other arguments are as for `fz.predict`.
    """
    page = None if report is None else Output(report, "report", overwrite)
    if page and isinstance(model, str | os.PathLike):
        page.check([path_of(model)])
    model = open_model(model)
    inputs = Inputs.of(data, model.spec, to_score=True)
    finds_events = events or model.spec.task == "continuous"
    if window is not None and not finds_events:
        inputs = inputs.in_windows(window)
    spec, rows, manifest = inputs.spec, inputs.rows, inputs.split.manifest
    if page:
        page.check(files_of(manifest))
    if not any(row.label for row in rows):
        raise DataError(f"{manifest.name}: evaluation needs labels. Add a column named label.")
    leaks, trained = _leaks(model, inputs, allow_leaks)
    if finds_events:
        check_whole_recordings(manifest)
        options = {"threshold": threshold, "window": window, "check_units": check_units}
        result = event_scores(model, inputs, **options)
    else:
        with_losses = bool(page) and len(spec.streams) > 1
        result = _of_clips(model, inputs, clips, whole("top_k", top_k), check_units, with_losses)
        found = telltales(presences(rows, inputs.lacking.__getitem__))
        heeded = [leak for name, leak in found.items() if name not in model.calibration.ignored]
        leaks += judged(heeded, allow_leaks)
    result.update(leaks=leaks, trained_on=trained, unknown_labels=unknown_names(rows, spec))
    if told := result.unknowns():
        log.warning("%s", told)
    result["split"] = inputs.scored_as
    if page:
        from fusionzoo.evaluation.report import write_evaluation

        write_evaluation(page, result, model)
    return result


def _leaks(model: Predictor, inputs: Inputs, allowed: bool) -> tuple[list[str], int]:
    """And how many of the rows the model has trained on. An export does not know."""
    rows, scored = inputs.rows, {*inputs.rows, *(row.cut_from for row in inputs.rows)}
    marks = {"test": ("train", "val"), "val": ("train",)}.get(str(inputs.scored_as), ())
    others = [row for row in inputs.split.manifest.rows if row.split in marks and row not in scored]
    past = model.blueprint.provenance if hasattr(model, "blueprint") else Provenance()
    if not others and not past.recordings:
        return [], 0
    contents = Contents([*others, *rows], Loader(inputs.spec, inputs.cache))
    found = between({"train": others, str(inputs.scored_as): rows}, contents) if others else []
    if trained := trained_on(past, rows, contents):
        summary = f"the model has trained on {len(trained)} of the {len(rows)} rows that are scored"
        found.append(Leak(summary, some([f"row {row.number}" for row in trained])))
    return judged(found, allowed), len(trained)


def _of_clips(
    model: Predictor, inputs: Inputs, clips: int, top_k: int, check_units: bool, with_losses: bool
) -> Result:
    spec, rows = inputs.spec, inputs.rows
    if problems := label_problems(rows, spec, may_be_unknown=lambda row: True):
        raise_problems(problems + Loader(spec, inputs.cache).scan(rows)[0])
    answered, truth = partial(clip_answers, model, inputs, clips, check_units), targets(rows, spec)
    answers, lengths = answered()
    warned([row.id for row in rows], answers, lengths, spec)
    known = truth.any(1) | [not row.label for row in rows]
    subjects = [row.subject for row in compress(rows, known)]
    result = clip_scores(answers.trusted[known], truth[known], subjects, spec, top_k)
    result.update(unknown_scores(answers.score, known, truth.any(1)))
    if with_losses and known.any():
        lost = {name: answered(name)[0].trusted[known] for name in spec.streams}
        result["without"] = {key: share_right(own, truth[known], spec) for key, own in lost.items()}
    return result
