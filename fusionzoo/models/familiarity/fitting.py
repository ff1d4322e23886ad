"""Makes a `Reference` from training examples, and calibrates it on held-out ones."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from fusionzoo.layers.base import to_arrays
from fusionzoo.models.familiarity import reference
from fusionzoo.models.familiarity.classes import Classes
from fusionzoo.models.familiarity.examples import Examples
from fusionzoo.models.familiarity.reference import Reference, strangeness
from fusionzoo.models.stems import stem_of
from fusionzoo.spec import Spec

# The limit lies beyond the strangeness that most right answers stay below, by a margin and another
# that the subjects share. The fewer they are, the further the next one lies from them.
MOST, TRAINING_MARGINS, HELD_OUT_MARGINS = 0.9, (0.1, 3.0), (0.15, 0.5)
FEWEST_SUBJECTS, ASSUMED_SUBJECTS = 3, 4
# How far held-out rows may move it. A first stage that has learned little draws everything in.
SHIFTS = -0.3, 1.5
# Of a normal prior on the slope's logarithm and on the bias.
PRIOR_SPREAD = 0.7
MOST_EVIDENCE = 500


@dataclass(frozen=True)
class Evidence:
    """What held-out rows showed: a limit before centring, how far to go by it, and Platt's fit."""

    limit: float
    weight: float
    slope: float
    bias: float


class Study:
    """Of one state of a model's weights."""

    def __init__(self, spec: Spec, examples: Examples) -> None:
        self.examples, classes = examples, Classes(examples)
        self._per_step = spec.task == "continuous"
        heads = {n: classes.of_head(n) for n in examples.embeddings if examples.has_head(n).any()}
        streams = {
            name: classes.of_stream(name, stem_of(stream).least_change)
            for name, stream in spec.streams.items()
            if examples.has_stream(name).any()
        }
        strange = strangeness(
            [(own, examples.has_head(name)) for name, (_, own) in heads.items()],
            [(own, examples.has_stream(name)) for name, (_, own) in streams.items()],
            examples.best,
            self._per_step,
        )
        a_class = examples.is_plain.sum() / max(1, examples.truth.any(0).sum())
        subjects = max(FEWEST_SUBJECTS, min(examples.subjects or ASSUMED_SUBJECTS, float(a_class)))
        limit = max(0.0, self._most(examples, to_arrays(strange)) or 0.0)
        limit += TRAINING_MARGINS[0] + TRAINING_MARGINS[1] / subjects
        centres = {name: own for name, (own, _) in heads.items()}
        profiles = {name: own for name, (own, _) in streams.items()}
        self._known = Reference(centres, profiles, examples.window, limit)
        # What centring took from the strangeness. It changes as training goes on.
        self._level = float(np.mean([each.offsets[0] for each in centres.values()] or 0))

    def settled(self, evidence: Evidence | None) -> Reference:
        if evidence is None:
            return self._known
        shift = evidence.weight * (evidence.limit - self._level - self._known.limit)
        limit = self._known.limit + float(np.clip(shift, *SHIFTS))
        return replace(self._known, limit=limit, slope=evidence.slope, bias=evidence.bias)

    def evidence(self, held: Examples, is_final: bool) -> Evidence:
        """`is_final` says that these weights are those that the model keeps."""

        def witness(own: reference.Centres, values: np.ndarray) -> np.ndarray:
            return np.asarray(to_arrays(own.strangeness(values, held.chosen))[:, 0])

        heads = [
            (witness(own, held.embeddings[name]), held.has_head(name))
            for name, own in self._known.heads.items()
        ]
        streams = [
            (witness(own, own.traits(held.moments[name])), held.has_stream(name))
            for name, own in self._known.streams.items()
        ]
        strange = to_arrays(strangeness(heads, streams, held.best, self._per_step))
        most, subjects = self._most(held, strange), max(1, held.subjects)
        # One or two people say little of the next, and a first stage only so much of the last.
        weight = 0.0 if most is None else subjects / (subjects + 1) * (0.9 if is_final else 0.7)
        limit = (most or 0.0) + self._level + HELD_OUT_MARGINS[0] + HELD_OUT_MARGINS[1] / subjects
        if self._per_step:  # surer steps would make a distractor look as sure as a true event
            return Evidence(limit, weight, reference.SLOPE, reference.BIAS)
        return Evidence(limit, weight, *_platt(held, strange))

    def _most(self, examples: Examples, strange: np.ndarray) -> float | None:
        """The strangeness below which most right answers to plain examples lie."""
        right = examples.is_right & examples.is_plain
        if self._per_step:
            right &= ~examples.truth[:, -1]
        return float(np.quantile(strange[right], MOST)) if right.any() else None


def _platt(held: Examples, strange: np.ndarray) -> tuple[float, float]:
    best, signs = held.best, np.where(held.is_right, 1.0, -1.0)
    share = min(1, MOST_EVIDENCE / len(best))

    def settings(changes: np.ndarray) -> tuple[float, float]:
        return float(reference.SLOPE * np.exp(changes[0])), float(reference.BIAS + changes[1])

    def cost(changes: np.ndarray) -> float:
        odds = to_arrays(reference.odds_of_right(best, strange, *settings(changes)))
        likelihood = special.log_expit(signs * odds).sum()
        return float(((changes / PRIOR_SPREAD) ** 2).sum() / 2 - share * likelihood)

    options = {"eps": 1e-3}  # the wide difference steps over float32 noise
    return settings(optimize.minimize(cost, np.zeros(2), method="L-BFGS-B", options=options).x)
