"""Adds classes to a `Reference`, without the data that it was made from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusionzoo.layers.base import to_arrays
from fusionzoo.models.familiarity.classes import FOREIGN_TO_FURTHEST
from fusionzoo.models.familiarity.examples import Examples
from fusionzoo.models.familiarity.reference import Centres, Reference

# A few examples lie this much nearer to their own mean than others will.
NEARER = 1.5


def with_classes(known: Reference, examples: Examples, added: Sequence[int]) -> Reference:
    """`known` has a place for each of the `added` classes already."""
    heads = {
        name: _moved(own, examples.embeddings[name], examples, examples.has_head(name), added)
        for name, own in known.heads.items()
    }
    streams = {}
    for name, own in known.streams.items():
        traits, has = to_arrays(own.traits(examples.moments[name])), examples.has_stream(name)
        furthest = FOREIGN_TO_FURTHEST * to_arrays(own.remoteness(traits))[has].max(initial=0)
        wider = replace(own, foreign=np.array(max(own.foreign, furthest), np.float32))
        streams[name] = _moved(wider, traits, examples, has, added)
    return replace(known, heads=heads, streams=streams)


def _moved[T: Centres](
    own: T, values: np.ndarray, examples: Examples, has: np.ndarray, added: Sequence[int]
) -> T:
    own = replace(own, means=own.means.copy(), offsets=own.offsets.copy())
    for place in added:
        if (rows := has & examples.truth[:, place]).any():
            own.means[place] = values[rows, 0].mean(0)
            chosen = np.zeros((rows.sum(), 1, len(own.means)), np.float32)
            chosen[..., place] = 1
            usual = NEARER * np.median(to_arrays(own.distance(values[rows], chosen)))
            own.offsets[place] = max(own.offsets[place], np.log(usual))
    return own
