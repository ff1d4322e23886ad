"""Turns stored samples into batches of model inputs, plain or augmented."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from fusionzoo.kinds import Variation, View, kind_of, missing_value
from fusionzoo.spec import Spec

TARGETS = "Targets"
CENTRE = View()

type Sample = dict[str, np.ndarray]
type Batch = dict[str, np.ndarray]


class Prepared(np.ndarray):
    """Frames or windows of sound that are a model's input already. Nothing else tells them from
    raw ones of the same size, which are still to be cropped.
    """

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array


def marked(inputs: Batch, spec: Spec) -> Batch:
    return {
        name: values.view(Prepared) if kind_of(spec.streams[name]).has_half_steps else values
        for name, values in inputs.items()
    }


def plain(batch: Batch, spec: Spec, view: View = CENTRE) -> Batch:
    return {name: kind_of(stream).view(batch[name], view) for name, stream in spec.streams.items()}


def augmented(batch: Batch, spec: Spec, random: np.random.Generator, mirror: bool) -> Batch:
    """One time warp, one crop and one mirroring a sample, shared by all of its streams.

    Each step's targets, if the batch has them under `TARGETS`, follow the warp.
    """
    variation, inputs = Variation(len(next(iter(batch.values()))), random), {}
    flipped = random.random(variation.size) < (0.5 if mirror else 0)
    for name, stream in spec.streams.items():
        kind = kind_of(stream)
        values = inputs[name] = kind.varied(kind.warped(batch[name], variation), variation)
        if flipped.any():
            values[flipped] = kind.mirrored(values[flipped])
    if TARGETS in batch:
        places = np.rint(variation.places(batch[TARGETS].shape[1])).astype(int)
        inputs[TARGETS] = np.take_along_axis(batch[TARGETS], places, 1)
    return inputs


def stacked(samples: list[Sample]) -> Batch:
    return {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}


def to_batch(samples: list[Sample], spec: Spec, finish: Callable[..., Batch] = plain) -> Batch:
    """Stack samples and `finish` them. Under `rate`, shorter ones are padded as missing."""
    if spec.steps and not any(kind_of(stream).has_half_steps for stream in spec.streams.values()):
        return finish(stacked(samples), spec)
    # One at a time: lengths may differ, and stored frames are too large to copy for nothing.
    batches = ({name: array[None] for name, array in sample.items()} for sample in samples)
    return pad_and_join([finish(batch, spec) for batch in batches], spec)


def in_views(samples: list[Sample], spec: Spec, views: Iterable[View]) -> list[Batch]:
    return [to_batch(samples, spec, partial(plain, view=view)) for view in views]


def by_sample(streams: Mapping[str, Iterable[np.ndarray]]) -> list[Sample]:
    return [dict(zip(streams, each, strict=True)) for each in zip(*streams.values(), strict=True)]


def pad_and_join(parts: list[Batch], spec: Spec) -> Batch:
    joined = {}
    for name, stream in spec.streams.items():
        arrays = [sample for part in parts for sample in part[name]]
        joined[name] = np.empty((len(arrays), max(map(len, arrays)), *stream.shape), stream.dtype)
        for padded, array in zip(joined[name], arrays, strict=True):
            padded[: len(array)], padded[len(array) :] = array, missing_value(stream.dtype)
    return joined


def nothing(spec: Spec, size: int, steps: int) -> Batch:
    """Inputs in which every stream is missing."""
    batch = {}
    for name, each in spec.streams.items():
        shape = (size, each.length(steps), *each.shape)
        batch[name] = np.full(shape, missing_value(each.dtype), each.dtype)
    return batch


def lacking(inputs: Batch, stream: str | None) -> Batch:
    """A batch as it would be if one stream were missing."""
    return {
        name: np.full_like(values, missing_value(values.dtype)) if name == stream else values
        for name, values in inputs.items()
    }
