"""Suggests offsets between streams, by lining up the times at which they show motion."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage, signal

from fusionzoo.errors import DataError
from fusionzoo.kinds import from_scratch, kind_of
from fusionzoo.manifest.rows import Row
from fusionzoo.pipeline.recording import Recording
from fusionzoo.spec import Spec

RATE = 25
SMOOTHING_STEPS = 1.5
LONGEST_SECONDS = 120.0
LARGEST_SHIFT_SECONDS = 15.0
RECORDINGS = 20
WEAKEST_MATCH = 0.4


def suggest_offsets(rows: Sequence[Row], spec: Spec) -> list[str]:
    """Lines for the report. Each stream is compared with the spec's first."""
    spec = from_scratch(spec)
    if len(spec.streams) < 2:
        return ["sync: there is only one stream."]
    streams = {name: kind_of(stream).coarse(RATE) for name, stream in spec.streams.items()}
    coarse = Spec(streams, [], rate=RATE)
    reference, *others = spec.streams
    firsts = list({row.recordings: row for row in reversed(rows)}.values())[::-1]
    found: dict[str, list[tuple[Row, float, float]]] = {name: [] for name in others}
    for row in firsts[:: -(-len(firsts) // RECORDINGS)]:
        motion = _motions(row, coarse)
        for name in others:
            if {reference, name} <= motion.keys():
                shift, match = best_shift(motion[reference], motion[name])
                if match >= WEAKEST_MATCH:
                    found[name].append((row, row.offsets.get(name, 0.0) + shift, match))
    lines = []
    for name, results in found.items():
        if not results:
            lines.append(
                f"sync: no offset found for {name}. It and {reference} each need a clock (or a "
                "<stream>_rate column), and motion that both of them see."
            )
            continue
        median = statistics.median(offset for _, offset, _ in results)
        lines.append(
            f"sync: suggested {name}_offset {median:+.2f} s against {reference} "
            f"(the median of {len(results)} recordings)"
        )
        for row, offset, match in results:
            lines.append(f"  row {row.number}: {offset:+.2f} s, correlation {match:.2f}")
    return lines


def _motions(row: Row, spec: Spec) -> dict[str, np.ndarray]:
    """How much each stream with a clock changes at each step of the whole recording."""
    # An offset of 0 lets clocks that cannot be aligned yet start together, as a first guess.
    offsets = dict.fromkeys(row.cells, 0.0) | row.offsets
    try:
        recording = Recording(replace(row, offsets=offsets), spec)
        timeline = recording.timeline(windowed=False)
        end = min(timeline.end, timeline.start + LONGEST_SECONDS)
        [sample] = recording.samples([timeline.grids(spec, timeline.start, end)])
        timed = (name for name, extent in recording.extents.items() if extent.clock)
        return {name: kind_of(spec.streams[name]).motion(sample[name]) for name in timed}
    except DataError:  # reported as a problem of the row
        return {}


def best_shift(reference: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """The seconds to add to `other`'s clock, and the correlation that this gives."""
    curves = []
    for motion in (reference, other):
        known = np.isfinite(motion)
        if known.sum() < 5:
            return 0.0, 0.0
        centred = np.where(known, motion - motion[known].mean(), 0)
        curve = ndimage.gaussian_filter1d(centred, SMOOTHING_STEPS)
        curves.append(curve / (np.linalg.norm(curve) + 1e-12))
    matches = signal.correlate(*curves)
    lags = signal.correlation_lags(len(reference), len(other))
    near = np.abs(lags) <= min(LARGEST_SHIFT_SECONDS * RATE, 0.6 * len(reference))
    peak = int(np.argmax(np.where(near, matches, -1)))
    before, top, after = matches[peak - 1 : peak + 2]
    # The top of a parabola through the peak lies between steps.
    between = np.clip((before - after) / min(2 * (before - 2 * top + after), -1e-12), -0.5, 0.5)
    return float((lags[peak] + between) / RATE), float(top)
