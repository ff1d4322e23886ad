"""A model's whole answer, in operations that every export format has."""

import functools
from typing import TYPE_CHECKING, Any

from keras import ops

from fusionzoo.layers.base import Tensor
from fusionzoo.layers.combination import COMBINATION
from fusionzoo.models.familiarity.inside import has_values
from fusionzoo.models.familiarity.reference import Reference, strangeness
from fusionzoo.models.familiarity.traits import moments, steps_of

if TYPE_CHECKING:
    from fusionzoo.models.base import FusionModel


def judged(
    model: FusionModel, known: Reference | None, inputs: dict[str, Tensor]
) -> dict[str, Tensor]:
    """See `inference.answers.Answers` for what it holds."""
    if known is None:
        plain = model(inputs, training=False)
        nowhere = ops.stack([ops.max(plain, -1) < 0] * len(model.spec.streams), -1)
        return _named(plain, ops.max(plain, -1), plain, nowhere)
    inputs, per_step = model.heeded(inputs), model.spec.task == "continuous"
    inside = model.inside()(inputs)
    # From here on a clip is one step.
    plain, scores, present = (
        inside[key] if per_step else ops.expand_dims(inside[key], 1)
        for key in ("probabilities", "scores", "present")
    )
    traits, measured, remote = _streams(model, known, inputs)
    never = ops.max(plain, -1) < 0
    foreign = dict.fromkeys(model.spec.streams, never) | {n: own > 1 for n, own in remote.items()}
    any_foreign = functools.reduce(ops.logical_or, foreign.values())
    # A shared component has seen every stream.
    owners = (model.parts.named[name].owner for name in model.blueprint.components)
    sound = present & ~ops.stack([foreign.get(owner, any_foreign) for owner in owners], -1)
    drops = any_foreign & ops.any(sound, -1)
    layer = model.get_layer(COMBINATION)
    rest = layer.mix(scores, sound, layer.shares, layer.sharpness)
    trusted = ops.where(ops.expand_dims(drops, -1), rest, plain)

    best = ops.max(trusted, -1)
    chosen = ops.cast(trusted >= ops.expand_dims(best, -1), "float32")
    chosen = chosen / ops.sum(chosen, -1, keepdims=True)
    counts = {name: each & ~(drops & foreign[name]) for name, each in measured.items()}
    embeddings = inside["embeddings"]
    heads = [
        (each.strangeness(embeddings[n], chosen), has_values(embeddings[n]) & counts.get(n, ~never))
        for n, each in known.heads.items()
    ]
    streams = [(known.streams[n].strangeness(traits[n], chosen), counts[n]) for n in traits]
    score = known.score(best, strangeness(heads, streams, best, per_step))
    for name, own in remote.items():  # half is left where a stream that counts turns foreign
        excess = ops.square(ops.square(ops.minimum(own, 30.0)))
        score = score / ops.where(counts[name], 1 + excess, 1.0)
    score = ops.where(ops.any(present, -1), score, 0.0)
    answer = _named(plain, score, trusted, ops.stack(list(foreign.values()), -1))
    return answer if per_step else {key: ops.squeeze(each, 1) for key, each in answer.items()}


def _streams(model: FusionModel, known: Reference, inputs: dict[str, Tensor]) -> list[Any]:
    """By stream: its traits about their middle, whether it has any, and how remote it is.

    Past 1, it is foreign.
    """
    traits, measured, remote = {}, {}, {}
    for name, own in known.streams.items():
        steps = steps_of(model.spec, name, inputs[name]) - own.centre
        multiple = model.spec.streams[name].multiple
        found, measured[name] = moments(steps, multiple, known.window, model.look_ahead)
        traits[name] = own.traits(found)
        remote[name] = ops.where(measured[name], own.remoteness(traits[name]) / own.foreign, 0.0)
    return [traits, measured, remote]


def _named(plain: Tensor, score: Tensor, trusted: Tensor, foreign: Tensor) -> dict[str, Tensor]:
    # The converters order outputs by name, and programs take the first for the probabilities.
    return {"probabilities": plain, "score": score, "trusted": trusted, "unfamiliar": foreign}
