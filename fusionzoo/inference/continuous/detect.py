"""`fz.detect`: the events in recordings of any length."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fusionzoo.errors import DataError, log, raise_problems
from fusionzoo.files import PathLike
from fusionzoo.inference.continuous.events import Found
from fusionzoo.inference.continuous.tracking import Tracker, tracker_for
from fusionzoo.inference.exported import Predictor, open_model
from fusionzoo.inference.inputs import Inputs
from fusionzoo.manifest.rows import Row
from fusionzoo.parallel import progress
from fusionzoo.pipeline.loader import path_problems
from fusionzoo.pipeline.recording import Recording, RowError
from fusionzoo.pipeline.views import Sample
from fusionzoo.readers.formats import format_of
from fusionzoo.spec import Spec

COLUMNS = {"id": str, "start": float, "end": float, "label": str, "score": np.float32}


def detect(
    model: Predictor | PathLike,
    data: Any,
    *,
    threshold: float | None = None,
    window: float | None = None,
    probabilities: bool = False,
    check_units: bool = True,
) -> pd.DataFrame:
    """A table of `id`, `start`, `end`, `label` and `score`, with a row for each event, in order.

        fz.detect("gethr.grid_continuous", {"video": "s.mpg", "flow": "s.mpg", "audio": "s.mpg"})

    Each row of `data` is searched from its `start` to its `end`, or whole if it has neither. Times
    are seconds from the start of the recording.

    Args:
        threshold: The least score of an event.
        window: For a clip model, a clip's usual length in seconds. By default, as in training.

    The other arguments are as for `fz.predict`.
    """
    model = open_model(model)
    inputs = Inputs.of(data, model.spec)
    options = {"threshold": threshold, "window": window, "check_units": check_units}
    found = events_of(model, inputs.rows, inputs.spec, **options)
    events, classes = [(row, event) for row, _, own in found for event in own], model.spec.classes
    names = [f"p_{name}" for name in classes]
    table = pd.DataFrame(
        [(r.id, e.start, e.end, classes[e.label], e.score, *e.probabilities) for r, e in events],
        columns=[*COLUMNS, *names],
    )
    table = table.astype(COLUMNS).round({"start": 4, "end": 4})
    return table if probabilities else table.drop(columns=names)


def events_of(
    model: Predictor, rows: Sequence[Row], spec: Spec, **options: Any
) -> Iterator[tuple[Row, Recording, list[Found]]]:
    """Each row with its recording and its events. Bad rows are reported together, at the end."""
    raise_problems(path_problems(rows, spec.columns))
    problems, named, assumed = [], set[str](), dict[str, float]()
    for row in progress(rows, len(rows), "Detecting", " recordings"):
        tracker = tracker_for(model, live=False, **options)
        tracker.named = named
        try:
            # No cache: each part is read once, and an hour of it would push out everything else.
            recording = Recording(row, spec)
            if rates := _usual_rates(model, recording):
                assumed |= rates
                recording = Recording(replace(row, rates=rates), spec)
            yield row, recording, _search(recording, row, tracker)
        except DataError as error:
            problems.append(str(error) if isinstance(error, RowError) else row.problem(error))
    raise_problems(problems)
    for name, rate in assumed.items():
        told = f"{name} has no clock, and is taken to run at {rate:.4g} Hz as in training."
        log.warning("%s If it does not, give %s_rate.", told, name)


def _usual_rates(model: Predictor, recording: Recording) -> dict[str, float]:
    """Where no file has a clock: the rates that were given for tables like them in training."""
    spec, ranges = recording.spec, model.calibration.ranges
    if any(extent.clock for extent in recording.extents.values()):
        return {}
    cells = recording.row.cells
    tables = (name for name in recording.extents if format_of(cells.get(name)) == "table")
    layouts = {name: getattr(spec.streams[name], "found", None) for name in tables}
    unclocked = (name for name, own in layouts.items() if own and own.width and not own.clock)
    return {n: 1 / period for n in unclocked if n in ranges and (period := ranges[n].period)}


def _search(recording: Recording, row: Row, tracker: Tracker) -> list[Found]:
    spec, (first, last) = recording.spec, recording.span(row)
    timeline = recording.timeline(row.is_span)
    last = min(last, timeline.end)

    def read(spans: list[tuple[float, float]]) -> list[Sample]:
        return recording.samples([timeline.grids(spec, *span) for span in spans])

    tracker.start_at(first)
    found = (event for part in tracker.advance(read, last, final=True) for event in part.events)
    found = (replace(event, end=min(event.end, last)) for event in found)
    return sorted(found, key=lambda event: event.start)
