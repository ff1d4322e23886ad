"""What a model notes of its training data before it learns from it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from keras import ops

from fusionzoo.calibration import Range
from fusionzoo.diagnose.leaks import to_ignore
from fusionzoo.errors import DataError
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.survey import Gather, alone, survey

if TYPE_CHECKING:
    from fusionzoo.models.base import FusionModel


def ignore_telltales(
    model: FusionModel, data: Batches, gather: Gather = alone, allowed: bool = False
) -> list[str]:
    """Hide from the model each stream whose presence gives the label away. Returns what it said."""
    data.preload()
    names, said = to_ignore(data, gather, allowed)
    if names != list(model.calibration.ignored):
        model.blueprint.calibration = replace(model.calibration, ignored=names)
        model.trace_anew()
    return said


def take_note(
    model: FusionModel, data: Batches, gather: Gather = alone, rescale: bool = True
) -> None:
    """Add the data's ranges and lengths, and learn its files' layout.

    With `rescale`, a stream in other units than before has its scale learned again.
    """
    known, found, streams = model.calibration, survey(data, gather), {}
    ranges, given = dict(known.ranges), data.spec.streams
    for name, new in found.ranges.items():
        stream, scaler = model.spec.streams[name], model.part(name, "standardize")
        stream = stream.reading_like(given[name])
        if given[name].names:
            stream = stream.replace(columns=given[name].names)
        if not scaler or name in known.ignored:  # then the answer does not depend on the units
            new = replace(new, largest=())
        if name in ranges and ranges[name].agrees_with(new):
            new = replace(Range.covering([new, ranges[name]]), period=new.period)
        elif name in ranges and rescale:
            scaler.seen.assign(ops.zeros_like(scaler.seen))
            stream = stream.replace(units=None)
            if name in model.probes:
                model.probes[name].forget()
        elif name in ranges:
            raise DataError(f"{name} is in other units than the model's. Give its training data.")
        ranges[name], streams[name] = new, stream
    model.blueprint.spec = model.spec.with_streams(streams)
    lengths = found.lengths or known.lengths
    model.blueprint.calibration = replace(known, ranges=ranges, lengths=lengths, clips=found.clips)
