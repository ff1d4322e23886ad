"""Scores of the events that a model finds in whole recordings."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fusionzoo import metrics
from fusionzoo.errors import DataError, SpecError
from fusionzoo.evaluation.scores import Result
from fusionzoo.inference.continuous.detect import events_of
from fusionzoo.inference.exported import Predictor
from fusionzoo.inference.inputs import Inputs
from fusionzoo.manifest.rows import by_recording
from fusionzoo.pipeline.splicing import true_events
from fusionzoo.readers.tables.excerpts import Excerpt
from fusionzoo.spec import BACKGROUND

# Resampling fewer would give an interval that is far too narrow.
FEWEST_RECORDINGS = 5


def event_scores(model: Predictor, inputs: Inputs, **options: Any) -> Result:
    spec = inputs.spec
    if spec.task == "multi":
        raise SpecError("events with several labels at once have no order, so cannot be scored.")
    labelled = [row for row in inputs.rows if row.label not in ("", BACKGROUND)]
    if not labelled:
        raise DataError(
            f"{inputs.split.manifest.name}: no row is an event. Give each a label, start and end."
        )
    groups = {
        replace(rows[0], start=0.0 if rows[0].is_span else None, end=None): rows
        for rows in by_recording(inputs.rows)
    }
    timelines, tallies, subjects, passed = [], [], [], list[bool]()
    for row, recording, events in events_of(model, list(groups), spec, **options):
        truth = [(start, end, own.label) for start, end, own in true_events(groups[row], recording)]
        found = [(event.start, event.end, spec.classes[event.label]) for event in events]
        # An event of a class that the model lacks is a distractor.
        passed += [_is_taken(each, found) for each in truth if each[2] not in spec.classes]
        truth = [each for each in truth if each[2] in spec.classes]
        first, last = recording.span(row)
        edits = metrics.edit_distance(*([label for *_, label in side] for side in (truth, found)))
        agreed = _seconds_agreed(truth, found, first, last)
        matched = metrics.matched_segments(truth, found)
        tallies.append((edits, len(truth), len(found), matched, agreed, last - first))
        is_excerpt = any(isinstance(cell, Excerpt) for cell in row.cells.values())
        name = row.files[0].name if row.files and not is_excerpt else row.id
        timelines.append((name, truth, found))
        subjects.append(row.subject)

    draws = metrics.resamples(len(tallies))
    edits, true, found_count, matched, agreed, seconds = (draws @ np.array(tallies)).T
    scores: dict[str, tuple[float, Any]] = {
        "edit_distance": metrics.with_interval(edits / np.maximum(true, 1)),
        "segment_f1": metrics.with_interval(2 * matched / np.maximum(true + found_count, 1)),
        "accuracy": metrics.with_interval(agreed / seconds),
    }
    if len(tallies) < FEWEST_RECORDINGS:
        scores = {name: (value, None) for name, (value, _) in scores.items()}
    own = pd.DataFrame(tallies).groupby(np.array(subjects), sort=False).sum()
    result = Result.of(
        scores,
        samples=len(labelled) - len(passed),
        unknown_samples=len(passed),
        unknown_passed=float(np.mean(passed)) if passed else None,
        recordings=len(tallies),
        found=int(found_count[0]),
        edits=int(edits[0]),
        edit_distance_per_subject={
            name: wrong / count for name, wrong, count, *_ in own.itertuples() if name and count
        },
    )
    result.timelines = timelines
    return result


def _is_taken(event: tuple[float, float, str], found: list[Any]) -> bool:
    return any(event[0] <= (start + end) / 2 < event[1] for start, end, _ in found)


def _seconds_agreed(truth: list[Any], found: list[Any], first: float, last: float) -> float:
    """For how long both give the same label, or both none."""
    times = [first, last, *(time for event in (*truth, *found) for time in event[:2])]
    edges = np.unique(np.clip(times, first, last))
    sides = np.full((2, len(edges) - 1), "", object)
    for side, events in zip(sides, (truth, found), strict=True):
        for start, end, label in events:
            side[slice(*np.searchsorted(edges, (start, end)))] = label
    return float(np.diff(edges) @ (sides[0] == sides[1]))
