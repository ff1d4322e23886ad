"""`fz.predict`: files or arrays in, labels out. `fz.prepare` is its first half."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from fusionzoo.calibration import Calibration
from fusionzoo.errors import SpecError, log, some
from fusionzoo.files import PathLike
from fusionzoo.inference.answers import FOREIGN, Answers
from fusionzoo.inference.clips import clip_answers
from fusionzoo.inference.description import Description
from fusionzoo.inference.exported import Predictor, answers_of, open_model
from fusionzoo.inference.inputs import Inputs
from fusionzoo.metrics import labels_of
from fusionzoo.pipeline.ranges import UnitsCheck
from fusionzoo.pipeline.views import Batch, Prepared, marked, nothing, pad_and_join
from fusionzoo.spec import Spec


def predict(
    model: Predictor | PathLike,
    data: Any,
    *,
    probabilities: bool = False,
    notes: bool = False,
    clips: int = 1,
    check_units: bool = True,
) -> pd.DataFrame:
    """A table of `id`, `label` and `score`, with one row for each sample, in order.

        fz.predict(model, {"skeleton": "s.mat", "inertial": "i.mat"})
        fz.predict("my-preset", "mine.csv")
        fz.predict("gethr.exercises", "clip.mp4")

    `score` is the chance that the label is right, and so is low for input unlike the training
    data. A model of an ongoing activity slides over a long recording.

    Args:
        model: A model, or the name or path of a preset, a `.keras` file or an export.
        data: A manifest (a path, a DataFrame or a `MultimodalSequence`); a recording's file, or a
            list or folder of them; or a dict by stream name of one sample's files or arrays, or of
            lists or batches of them. Streams may be absent.
            Arrays from `fz.prepare` or from a sequence's batch are not cropped again.
        probabilities: Add a column `p_<class>` for each class.
        notes: Add a column `note`, which names a foreign stream or an odd length.
        clips: How many views of video and sound, shifted in time and space, to average.
        check_units: Refuse a stream whose values are of quite another size than in training.
    """
    model = open_model(model)
    spec = model.spec
    if spec.task == "continuous":
        raise SpecError("this model finds events in a recording. Use fz.detect (fusionzoo detect).")
    if batch := _prepared(data, spec):
        if clips != 1:
            raise SpecError("prepared arrays have one view. For clips=, give the recordings.")
        UnitsCheck(spec, model.calibration.ranges if check_units else {}).add(batch).judge()
        answers = answers_of(model, batch)
        ids = [str(number) for number in range(len(answers.score))]
        lengths = [""] * len(ids)
    else:
        inputs = Inputs.of(data, spec)
        answers, lengths = clip_answers(model, inputs, clips, check_units)
        ids = [row.id for row in inputs.rows]
    labels = labels_of(answers.trusted, spec.classes, spec.task)
    table = {"id": ids, "label": labels, "score": answers.score}
    remarks = warned(ids, answers, lengths, spec)
    if notes:
        table["note"] = remarks
    if probabilities:
        names = (f"p_{name}" for name in spec.classes)
        table.update(zip(names, answers.probabilities.T, strict=True))
    return pd.DataFrame(table)


def warned(ids: Sequence[str], answers: Answers, lengths: Sequence[str], spec: Spec) -> list[str]:
    """Warn once of each thing that is wrong with some rows, and return a note for each row."""
    notes, rows = [], defaultdict(list)
    for name, length, flags in zip(ids, lengths, answers.unfamiliar.tolist(), strict=True):
        own = [length] if length else [FOREIGN.format(s) for s in compress(spec.streams, flags)]
        notes.append("; ".join(own))
        for note in own:
            rows[note].append(name)
    for note, own in rows.items():
        log.warning("In %d of %d rows (id %s): %s.", len(own), len(ids), some(own), note)
    return notes


def prepare(spec: Spec | Predictor | PathLike, data: Any, *, check_units: bool = True) -> Batch:
    """The arrays that a model or its export takes, as one batch. It needs no TensorFlow.

        inputs = fz.prepare("serving/1", {"skeleton": "s.mat", "inertial": "i.mat"})

    `spec` is a `Spec`, a model or the path of an export. The rest is as for `fz.predict`.
    """
    owner = Description(spec) if isinstance(spec, str | os.PathLike) else spec
    spec, known = (
        (owner, Calibration()) if isinstance(owner, Spec) else (owner.spec, owner.calibration)
    )
    batches = Inputs.of(data, spec).batches(known, check_units)
    return marked(pad_and_join([read.views[0] for read in batches], spec), spec)


def _prepared(data: Any, spec: Spec) -> Batch | None:
    """`data` as a batch, if it is one or more samples that the loader made for this spec."""
    if not isinstance(data, Mapping) or not data.keys() <= spec.streams.keys():
        return None
    given = {name: each for name, each in data.items() if each is not None}
    firsts = (own[0] if isinstance(own, list | tuple) and own else own for own in given.values())
    if not any(isinstance(first, Prepared) for first in firsts):
        return None
    batch = {}
    for name, each in given.items():
        if isinstance(each, list | tuple) and len(set(map(np.shape, each))) > 1:
            return None
        stream, values = spec.streams[name], np.asarray(each)
        values = values[None] if values.ndim == len(stream.shape) + 1 else values
        is_other_length = spec.steps and values.shape[1:] != spec.input_shape(name)
        if is_other_length or values.shape[2:] != stream.shape:
            return None
        batch[name] = values.astype(stream.dtype, copy=False)
    return {**nothing(spec, len(values), spec.steps or values.shape[1] // stream.multiple), **batch}
