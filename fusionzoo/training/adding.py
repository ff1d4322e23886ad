"""`fz.add_classes`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import keras
import numpy as np

from fusionzoo.calibration import Calibration, Range
from fusionzoo.diagnose.leaks import audit, judged
from fusionzoo.errors import DataError
from fusionzoo.manifest.labels import infer_classes
from fusionzoo.manifest.reading import read_manifest
from fusionzoo.manifest.split import shaping
from fusionzoo.models import FusionModel, ridge
from fusionzoo.models.familiarity.examples import observed
from fusionzoo.models.familiarity.growing import with_classes
from fusionzoo.models.familiarity.showing import Shown, shown_from
from fusionzoo.models.frozen import Frozen
from fusionzoo.models.probes import Probes
from fusionzoo.pipeline.sequence import MultimodalSequence
from fusionzoo.pipeline.survey import survey
from fusionzoo.provenance import Training
from fusionzoo.training import inputs
from fusionzoo.zoo.transfer import adapt

# By how much an added class's logit leads on its examples, with the old classes' means and without.
LEAD, BLIND_LEAD = 2.5, 1.5
PENALTY, OLD_PENALTY = 0.002, 0.001


def add_classes(model: FusionModel, data: inputs.Data) -> FusionModel:
    """A new model that also knows the classes of `data`, from a few examples of each.

        model = fz.add_classes(model, "five-salutes.csv")

    It takes seconds, and needs none of the old data: only the classifiers change, in closed form,
    and as little as may be for the old classes. Rows of old classes may come along, and then help
    to tell the two apart. The given model stays as it is.
    """
    inputs.check_model(model, "fz.add_classes")
    old = model.spec
    if isinstance(data, MultimodalSequence):
        manifest = data.roles.manifest.only(data.rows)
    else:
        data = manifest = read_manifest(data, old)
    names = [n for n in infer_classes(shaping(manifest).rows, old.task) if n not in old.classes]
    if not names:
        raise DataError(
            f"{manifest.name}: its labels name no new class. Give examples of one in a column "
            "named label, or train further on the old classes with fz.fit."
        )
    grown = adapt(model, classes=[*old.classes, *names], precision=model.precision, is_whole=True)
    split, batches = inputs.read_for(grown.spec, data)
    split, contents, leaks = audit(split, None, batches.loader)
    said = judged(leaks, allowed=False)
    batches = replace(batches, rows=split.train, shuffle=False)
    own = grown.blueprint
    own.calibration = _widened(own.calibration, survey(batches))

    frozen = Frozen(grown, batches.loader, batches.mirror)
    weights = next((np.exp(each.shift.numpy()) for each in grown.probes.values()), None)
    Probes(grown, solver=ridge.add_classes).fit(frozen, replace(batches, class_weights=weights))

    def shown() -> Iterable[Shown]:
        return shown_from(batches, frozen.reading(replace(batches, augment=True)), augment=True)

    added = [grown.spec.classes.index(name) for name in names]
    _teach_heads(grown, frozen.head, shown(), added)
    if known := grown.reference:
        centres = {name: each.centre for name, each in known.streams.items()}
        examples = observed(grown, frozen.head, shown(), centres=centres)
        grown.keep(with_classes(known, examples, added) if examples else known)
    own.provenance = own.provenance.having_seen(contents.pieces(split.train))
    own.record(Training.on(split.train, batches.seed, said))
    return grown


def _widened(known: Calibration, found: Calibration) -> Calibration:
    """A new class may be far quieter or longer than any other, so only gravity shows its units."""
    ranges = dict(known.ranges)
    for name in ranges.keys() & found.ranges.keys():
        old, new = ranges[name], found.ranges[name]
        if not old.agrees_with(new, steady_alone=True):
            raise DataError(f"{name} is in other units than the model's. Convert its values.")
        ranges[name] = replace(Range.covering([old, new]), period=old.period, steady=old.steady)
    clips = known.clips
    if clips and found.clips:
        spans = {**clips.spans, **found.clips.spans}
        wider = {
            name: [min(low, spans[name][0]), usual, max(high, spans[name][2])]
            for name, (low, usual, high) in clips.spans.items()
        }
        clips = replace(clips, spans=wider)
    return replace(known, ranges=ranges, clips=clips)


def _teach_heads(
    model: FusionModel, head: FusionModel, shown: Iterable[Shown], added: Sequence[int]
) -> None:
    """The least change that lets each added class lead on its examples, and moves nothing at the
    old classes' means. Where a head has no means, its own weights point roughly to them.
    """
    found = defaultdict(list)
    for each in shown:
        for name, values in head.looked_into(each.fed)["taken"].items():
            values = values.reshape(len(values), -1, values.shape[-1])
            if each.truth.ndim == 2:  # a clip's steps count as one
                values = values.sum(1) / np.maximum(values.any(-1).sum(1, keepdims=True), 1)
            truth = each.truth.reshape(-1, each.truth.shape[-1])
            found[name].append((values.reshape(len(truth), -1), truth))
    for name, pairs in found.items():
        values, truth = map(np.concatenate, zip(*pairs, strict=True))
        kept = np.random.default_rng(0).permutation(np.flatnonzero(values.any(1)))[
            : ridge.MOST_TRIED
        ]
        known = model.reference and model.reference.heads.get(model.parts.named[name].owner)
        means = known.means if known and known.means.shape[1] == values.shape[1] else None
        if len(kept):
            is_multi = model.spec.task == "multi"
            _teach(model.get_layer(name), values[kept], truth[kept], added, means, is_multi)


def _teach(
    layer: keras.layers.Dense,
    values: np.ndarray,
    truth: np.ndarray,
    added: Sequence[int],
    means: np.ndarray | None,
    is_multi: bool,
) -> None:
    kernel, bias = layer.get_weights()
    logits = values @ kernel + bias
    rival = 0.0 if is_multi else np.delete(logits, added, 1).max(1, keepdims=True)
    gaps = truth[:, added] * (rival + (BLIND_LEAD if means is None else LEAD) - logits[:, added])
    old = np.delete(kernel.T if means is None else means, added, 0)
    old = old / (np.linalg.norm(old, axis=1, keepdims=True) + 1e-9)
    size = np.linalg.norm(values, axis=1).mean()
    penalties = np.repeat([PENALTY * len(values), OLD_PENALTY], [len(values), len(old)])
    rows, targets = np.concatenate([values / size, old]), np.pad(gaps, [(0, len(old)), (0, 0)])
    kernel[:, added] += ridge.solved(rows, targets, penalties) / size
    layer.set_weights([kernel, bias])
