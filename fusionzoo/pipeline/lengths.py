"""How long a model's training clips were, and whether they show gestures or ongoing activities."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fusionzoo.calibration import Clips, Length
from fusionzoo.kinds import kind_of
from fusionzoo.pipeline.views import Sample
from fusionzoo.spec import Spec

PARTS = 8
# The least share of their course that a class's clips have in common, if they are gestures. Clips
# that are long, or all of one length, were more likely cut from something that went on.
SHARED, SHARED_IF_CUT, LONG_SECONDS = 0.06, 0.25, 4.0


def course_of(sample: Sample, spec: Spec) -> dict[str, list[float]]:
    """How each stream changes from part to part of a clip, as a vector of length 1 or less."""
    found = {}
    for name, stream in spec.streams.items():
        if len(values := kind_of(stream).course(sample[name])) >= PARTS:
            values = np.ma.masked_invalid(values.astype(np.float64))
            if size := np.linalg.norm(values := (values - values.mean(0)).filled(0)):
                parts = [each.sum(0) / len(each) ** 0.5 for each in np.array_split(values, PARTS)]
                found[name] = (np.ravel(parts) / size).tolist()
    return found


def clips_of(
    lengths: Sequence[Length], courses: Sequence[tuple[str, dict[str, list[float]]]], tiled: bool
) -> Clips:
    """`courses` are those of some clips, each with its label."""
    sizes = defaultdict(list)
    for name, size in (pair for length in lengths for pair in length.items()):
        sizes[name].append(size)
    spans = {name: np.quantile(own, (0, 0.5, 1)).round(4).tolist() for name, own in sizes.items()}
    is_even = any(np.ptp(np.quantile(s, (0.1, 0.9))) <= 0.02 * np.median(s) for s in sizes.values())
    is_long = spans.get(Clips.SECONDS, [0, 0])[1] >= LONG_SECONDS
    shares = [_shared(courses, name) for name in {name for _, own in courses for name in own}]
    # Clips that cannot be compared are taken for gestures, which at worst scores a long one low.
    most = max((share for share in shares if share is not None), default=1.0)
    return Clips(bool(tiled or most < (SHARED_IF_CUT if is_even or is_long else SHARED)), spans)


def _shared(courses: Sequence[tuple[str, dict[str, list[float]]]], name: str) -> float | None:
    """The mean product of two clips of one class. A gesture has a course, where the clips of an
    activity begin anywhere.
    """
    classes = defaultdict[str, list[list[float]]](list)
    for label, own in courses:
        classes[label] += [own[name]] if name in own else []
    groups = [np.array(own) for own in classes.values() if len(own) > 1]
    products = [((own.sum(0) ** 2).sum() - (own**2).sum()) / (len(own) - 1) for own in groups]
    return float(sum(products) / sum(map(len, groups))) if groups else None
