"""What a model notes of its training data: the streams' ranges, and how long events last."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fusionzoo.data import ranges
from fusionzoo.data.augment import View, plain
from fusionzoo.data.loader import Loader, has_data
from fusionzoo.data.manifest import Row
from fusionzoo.data.recording import Recording
from fusionzoo.errors import DataError
from fusionzoo.spec import BACKGROUND

SURVEYED_ROWS = 256


def observe(rows: Sequence[Row], loaded: Sequence[Row], loader: Loader) -> list[dict[str, Any]]:
    """Facts of some of the labelled `rows`, and of those that are `loaded` for them."""
    spec, facts = loader.spec, list[dict[str, Any]]()
    for row in _some(loaded):
        [sample] = loader.load([row])
        inputs = plain({name: values[None] for name, values in sample.items()}, spec, View())
        facts += [
            {"stream": name, **ranges.describe_sample(values[0], spec.streams[name])}
            for name, values in inputs.items()
            if has_data(values[0])
        ]
    starts = {(row.recordings, row.label, round(row.start or 0, 3)) for row in rows}
    for row in _some([row for row in rows if row.label not in ("", BACKGROUND)]):
        try:
            first, last = (
                (row.start or 0, row.end)
                if row.end
                else Recording(row, spec, loader.cache).span(row)
            )
        except DataError:  # it has no clock
            continue
        facts.append(
            {
                "seconds": last - first,
                "goes_on": (row.recordings, row.label, round(last, 3)) in starts,
            }
        )
    return facts


def _some(rows: Sequence[Row]) -> list[Row]:
    return [rows[at] for at in np.random.default_rng(0).permutation(len(rows))[:SURVEYED_ROWS]]


def summarise(facts: list[dict[str, Any]]) -> dict[str, Any]:
    by_stream: dict[str, list[ranges.Range]] = {}
    for fact in facts:
        if "stream" in fact:
            by_stream.setdefault(fact["stream"], []).append(
                {k: v for k, v in fact.items() if k != "stream"}
            )
    survey: dict[str, Any] = {
        "ranges": {name: ranges.summarise(seen) for name, seen in by_stream.items()}
    }
    if timed := [fact for fact in facts if "seconds" in fact]:
        seconds = np.array([fact["seconds"] for fact in timed])
        short, usual, long = np.round(np.quantile(seconds, (0.05, 0.5, 0.95)), 3).tolist()
        # Rows that tile an activity are windows of it, and not events of their own.
        tiled = long - short < 0.02 * usual and np.mean([fact["goes_on"] for fact in timed]) > 0.5
        survey["events"] = {"short": short, "usual": usual, "long": long, "tiled": bool(tiled)}
    return survey
