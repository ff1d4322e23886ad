"""A picture of a few samples, with their streams on one time axis, as the model gets them."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from matplotlib.figure import Figure

from fusionzoo.errors import DataError, OutputError
from fusionzoo.kinds import has_data, kind_of
from fusionzoo.manifest.rows import Row
from fusionzoo.outputs import Output
from fusionzoo.pipeline.loader import Loader
from fusionzoo.pipeline.views import Sample, to_batch

SAMPLES, TRIES = 3, 30


def draw_preview(rows: Sequence[Row], loader: Loader, output: Output) -> bool:
    """Returns whether any row could be drawn."""
    spec = loader.spec
    samples: list[tuple[Row, Sample]] = []
    counts = {row: len(row.cells.keys() & {*spec.streams, *spec.columns}) for row in rows}
    most = max(counts.values())
    complete = [row for row in rows if counts[row] == most]
    spread = [complete[at] for at in np.linspace(0, len(complete) - 1, SAMPLES).astype(int)]
    for row in dict.fromkeys([*spread, *[*complete, *rows][:TRIES]]):
        with suppress(DataError):  # reported as a problem of the row
            if len(samples) < SAMPLES:
                samples.append((row, loader.load([row])[0]))
    if not samples:
        return False
    height = len(samples) * (0.7 + 1.15 * len(spec.streams))
    figure = Figure(figsize=(13, height), layout="constrained")
    panels = figure.subfigures(len(samples), squeeze=False)[:, 0]
    for panel, (row, sample) in zip(panels, samples, strict=True):
        timeline = loader.recording(row).timeline(row.is_span)
        span = timeline.window(row.start, row.end)
        inputs = to_batch([sample], spec)
        title = f"row {row.number}" + (f", id {row.id}" if row.id != str(row.number) else "")
        panel.suptitle(f"{title}: {row.label}".rstrip(": "), x=0.01, ha="left", parse_math=False)
        axes = panel.subplots(len(spec.streams), sharex=True, squeeze=False)[:, 0]
        for axis, (name, stream) in zip(axes, spec.streams.items(), strict=True):
            if has_data(inputs[name][0]):
                kind_of(stream).draw(axis, inputs[name][0], span)
            else:
                axis.text(0.5, 0.5, "missing", ha="center", va="center", transform=axis.transAxes)
                axis.set_yticks([])
            axis.set(xlim=span, ylabel=name)
        axes[-1].set_xlabel("seconds" if timeline.timed else "share of the recording (no clock)")
    with output.writing() as draft:
        if draft.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
            raise OutputError(f"the preview cannot be written as {draft.name}. End it in .png.")
        figure.savefig(draft, dpi=90)
    return True
