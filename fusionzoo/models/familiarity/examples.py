"""Training data, reduced to what a `Reference` is made from."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fusionzoo.layers.base import to_arrays
from fusionzoo.metrics import decisions
from fusionzoo.models.familiarity.showing import Shown, one_hot
from fusionzoo.models.familiarity.traits import moments, steps_of
from fusionzoo.pipeline.survey import Gather, alone
from fusionzoo.pipeline.views import Batch
from fusionzoo.spec import Spec

if TYPE_CHECKING:
    from fusionzoo.models.base import FusionModel

MOST_EXAMPLES = 6000
WINDOW_STEPS = 4, 32


@dataclass(frozen=True)
class Examples:
    """In the continuous task, an example is a step. `embeddings`, by head, and `moments`, by
    stream, are (examples, 1, width). The moments were taken about `centres`, over `window` steps.
    """

    probabilities: np.ndarray
    truth: np.ndarray
    groups: np.ndarray
    is_plain: np.ndarray
    embeddings: dict[str, np.ndarray]
    moments: dict[str, np.ndarray]
    centres: dict[str, np.ndarray]
    window: int

    @property
    def subjects(self) -> int:
        """How many there are, or 0 if they do not make the groups."""
        return len(np.unique(self.groups[self.groups < 0]))

    @property
    def best(self) -> np.ndarray:
        return np.asarray(self.probabilities.max(1))

    @property
    def chosen(self) -> np.ndarray:
        """(examples, 1, classes), one-hot."""
        return decisions(self.probabilities, "single")[:, None].astype(np.float32)

    @property
    def is_right(self) -> np.ndarray:
        return np.asarray((self.chosen[:, 0] * self.truth).any(1))

    def has_stream(self, name: str) -> np.ndarray:
        return np.asarray(np.isfinite(self.moments[name]).any((1, 2)))

    def has_head(self, name: str) -> np.ndarray:
        has = np.asarray(self.embeddings[name].any((1, 2)))
        return has & self.has_stream(name) if name in self.moments else has


def observed(
    model: FusionModel,
    head: FusionModel,
    shown: Iterable[Shown],
    gather: Gather = alone,
    centres: Batch | None = None,
) -> Examples | None:
    """`head` takes what is fed. Moments are taken about the `centres`, if they are given."""
    spec, lengths, shown = model.spec, model.calibration.lengths, iter(shown)
    if (first := next(shown, None)) is None:
        return None
    centres = _centres(spec, first.recorded, gather) | (centres or {})
    usual = round((lengths.usual if lengths else 1) * (spec.rate or 0))
    window = int(np.clip(usual, *WINDOW_STEPS)) if spec.task == "continuous" else 0
    parts = defaultdict(list)
    for each in itertools.chain([first], shown):
        for key, values in _reduced(model, head, each, centres, window).items():
            parts[key].append(values)
    count = sum(map(len, parts["truth", ""]))
    kept = np.sort(np.random.default_rng(0).permutation(count)[:MOST_EXAMPLES])
    found = defaultdict[str, dict[str, np.ndarray]](dict)
    for (sort, name), own in parts.items():
        found[sort][name] = np.concatenate(gather(np.concatenate(own)[kept]))[:, None]
    answers, truth, marks = (found[sort][""][:, 0] for sort in ("answers", "truth", "marks"))
    if not len(truth):
        return None
    groups, is_plain = marks[:, 0], marks[:, 1] > 0
    return Examples(
        answers, truth, groups, is_plain, found["head"], found["stream"], centres, window
    )


def _reduced(
    model: FusionModel, head: FusionModel, shown: Shown, centres: Batch, window: int
) -> dict[tuple[str, str], np.ndarray]:
    """Arrays (examples, width), by their sort and name."""
    inside, recorded = head.looked_into(shown.fed), model.heeded(shown.recorded)
    answers, present = inside["probabilities"], inside["present"].any(-1)
    marks = np.array([(group, not shown.is_augmented) for group in shown.groups])
    found = {
        ("answers", ""): answers,
        ("truth", ""): one_hot(shown.truth, answers),
        ("marks", ""): np.repeat(marks, present[0].size, 0),
        **{("head", name): values for name, values in inside["embeddings"].items()},
    }
    for name, stream in model.spec.streams.items():
        steps = steps_of(model.spec, name, recorded[name]) - centres[name]
        own = moments(steps, stream.multiple, window, model.look_ahead)[0]
        found["stream", name] = to_arrays(own)
    kept = np.flatnonzero(present)[:: max(1, window // 4)]  # neighbouring steps say much the same
    return {key: values.reshape(-1, values.shape[-1])[kept] for key, values in found.items()}


def _centres(spec: Spec, batch: Batch, gather: Gather) -> dict[str, np.ndarray]:
    """Rough means, without which float32 would lose a small variation about a large level."""
    found = {}
    for name in spec.streams:
        steps = np.ma.masked_invalid(to_arrays(steps_of(spec, name, batch[name])))
        found[name] = gather(steps.mean((0, 1), dtype=float).filled(0).astype(np.float32))[0]
    return found
