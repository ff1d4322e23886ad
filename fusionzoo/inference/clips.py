"""A clip model's answers for rows of any length."""

import math
from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np

from fusionzoo.calibration import Clips, Length
from fusionzoo.errors import whole
from fusionzoo.inference.answers import Answers
from fusionzoo.inference.exported import Predictor, answers_of
from fusionzoo.inference.inputs import Inputs
from fusionzoo.kinds import View, kind_of, spread_views
from fusionzoo.manifest.rows import Row
from fusionzoo.pipeline.ranges import is_active
from fusionzoo.pipeline.recording import Recording
from fusionzoo.pipeline.views import Batch, Sample, by_sample, in_views, lacking

# What is left of the score of a clip of the wrong length.
ODD_SHARE = 0.1
SURE = 0.6  # windows that score this count in full
TOO_LONG = "the clip is far longer than any in training. Find its gestures with detect"
TOO_SHORT = "the clip is far shorter than any in training. Give whole ones, or use detect or Live"


def clip_answers(
    model: Predictor, inputs: Inputs, clips: int, check_units: bool, without: str | None = None
) -> tuple[Answers, list[str]]:
    """And for each row, what is wrong with its length, or ""."""
    known, views = model.calibration, spread_views(whole("clips", clips, 100))
    parts, notes = [], []
    for read in inputs.batches(known, check_units, views, cut=True):
        answers = _in_views(model, read.views, without)
        for place, (row, length) in enumerate(zip(read.rows, read.lengths, strict=True)):
            notes.append(_note(known.clips, length))
            answers.score[place] *= ODD_SHARE if notes[-1] else 1
            if known.clips and (share := known.clips.window(length)) < 1 and known.clips.ongoing:
                slid = _slid(model, inputs, row, share, views, without)
                for values, own in zip(answers, slid, strict=True):
                    values[place] = own
        parts.append(answers)
    return Answers.joined(parts), notes


def _note(clips: Clips | None, length: Length) -> str:
    if not (clips and clips.is_odd(length)):
        return ""
    return TOO_LONG if clips.ratios(length)[1] > 1 else TOO_SHORT


def _in_views(model: Predictor, views: Sequence[Batch], without: str | None) -> Answers:
    each = [answers_of(model, lacking(view, without)).at(None) for view in views]
    return Answers.joined(each).pooled() if len(each) > 1 else each[0].at(0)


def _slid(
    model: Predictor,
    inputs: Inputs,
    row: Row,
    share: float,
    views: Sequence[View],
    without: str | None,
) -> Answers:
    """Over windows that overlap by half, each a `share` of the row. Sure ones count most."""
    starts = np.linspace(0, 1 - share, math.ceil(2 * (1 - share) / share - 1e-6) + 1).tolist()
    recording, parts, counts = Recording(row, inputs.spec), [], list[float]()
    for some in batched(starts, inputs.batch_size, strict=False):
        grids = [recording.grids(row, (start, start + share)) for start in some]
        seen = in_views(recording.samples(grids), inputs.spec, views)
        parts.append(_in_views(model, seen, without))
        counts += [_prominence(model, each, recording.extents) for each in by_sample(seen[0])]
    windows = Answers.joined(parts)
    weights = np.minimum(windows.score.astype(float), SURE) ** 2 + 1e-30
    weights *= counts if any(counts) else 1
    return windows.at(weights > 0).pooled(weights[weights > 0], inputs.spec.task == "multi")


def _prominence(model: Predictor, window: Sample, present: Iterable[str]) -> float:
    """Sound alone counts by its energy, so that a short one is not lost in the quiet around it."""
    found = [kind_of(model.spec.streams[name]).prominence(window[name]) for name in present]
    if None not in found:
        return sum(filter(None, found))
    return float(is_active(window, model.calibration.ranges))
