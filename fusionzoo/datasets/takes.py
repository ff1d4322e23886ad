"""Parts the lines of one subject in a long table into recordings, each on one sound clock."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fusionzoo.readers.formats import at_rate
from fusionzoo.readers.source import Samples
from fusionzoo.readers.tables.cells import Table
from fusionzoo.readers.tables.columns import Wanted, clock_of, samples_of
from fusionzoo.readers.times.repair import NEAR_PERIODS, SHUFFLED
from fusionzoo.readers.times.timing import MOST_STRAYS, BrokenClock

# Where a clock starts again, a pause of so many samples ends a recording too.
LONG_PAUSE = 1000


class Take(NamedTuple):
    """`rows` are its places in the table. Its `samples` are as the loader will read them."""

    rows: np.ndarray
    samples: Samples


def takes_in(table: Table, rows: np.ndarray, wanted: Wanted, rate: float | None) -> Iterator[Take]:
    """`rate` is for a table with no clock. Lines that no clock places are in no take."""
    if rate is None:
        yield from _on_clock(table, rows, wanted, 0)
        return
    # Other people's lines in between mean a pause, unless all were recorded at once.
    blocks = parted(table, rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    for own in blocks if len(rows) > rate * len(blocks) else [rows]:
        if len(own) > 1:
            yield Take(own, at_rate(samples_of(table.of_rows(own), wanted), rate))


def parted(table: Table, rows: np.ndarray, cuts: np.ndarray) -> list[np.ndarray]:
    """A line with records on both sides of a cut goes to neither."""
    lines = table.frame.index.to_numpy()
    shared = lines[rows[cuts]][lines[rows[cuts]] == lines[rows[cuts - 1]]]
    pieces = np.split(rows, cuts)
    return [own[~np.isin(lines[own], shared)] for own in pieces] if len(shared) else pieces


def _on_clock(table: Table, rows: np.ndarray, wanted: Wanted, tries: int) -> Iterator[Take]:
    """What the reader can repair stays whole. The rest is cut at plain faults, and then at all."""
    if len(rows) <= (MOST_STRAYS if tries else 1):
        return
    own = table.of_rows(rows)
    try:
        if (samples := samples_of(own, wanted)).clock:
            yield Take(rows, samples)
    except BrokenClock:
        if tries == 2:
            raise
        clock = clock_of(own, wanted.layout)
        if clock and np.isfinite(clock.stamps.counts).any():
            if (cuts := _faults(clock.stamps.counts, is_strict=tries > 0)) is None:
                raise
            for piece in parted(table, rows, cuts):
                yield from _on_clock(table, piece, wanted, tries + 1)


def _faults(counts: np.ndarray, is_strict: bool) -> np.ndarray | None:
    """The rows at which the clock starts again or leaps. None if they are in no order at all."""
    known = np.flatnonzero(np.isfinite(counts))
    steps = np.diff(counts[known])
    steps *= 1 if np.sum(steps > 0) >= np.sum(steps < 0) else -1  # newest first
    if np.mean(steps < 0) >= SHUFFLED and len(steps) > 2 * NEAR_PERIODS:
        return None
    period = np.median(steps[steps > 0])
    back, forth = (0, NEAR_PERIODS) if is_strict else (NEAR_PERIODS, LONG_PAUSE)
    return known[1:][(steps < -back * period) | (steps > forth * period)]
