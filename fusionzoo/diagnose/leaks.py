"""What makes scores look too good: data or people on both sides, and streams that tell the label
by being there.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from fusionzoo.errors import DataError, log, raise_problems, some
from fusionzoo.manifest.labels import is_test
from fusionzoo.manifest.rows import Row
from fusionzoo.manifest.split import Split
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.contents import Contents
from fusionzoo.pipeline.loader import Loader
from fusionzoo.pipeline.survey import Gather
from fusionzoo.provenance import Provenance

SIDES = {"train": "training", "val": "validation", "test": "test"}
ALLOW = "To go on regardless, give fz.fit, evaluate or compare allow_leaks=True (--allow-leaks)."
# A stream's presence gives the label away if the label explains this share of it, and if chance
# would do so more rarely than this.
EXPLAINED, CHANCE = 0.3, 1e-3

type Presence = tuple[str, list[str]]  # a recording's label, and the streams that it lacks


@dataclass(frozen=True)
class Leak:
    """`summary` names no file and no person, since cards are shared. With a `remedy`, it is
    refused.
    """

    summary: str
    detail: str = ""
    remedy: str = ""

    def __str__(self) -> str:
        return f"leakage: {self.summary}{': ' * bool(self.detail)}{self.detail}."


def judged(leaks: Sequence[Leak], allowed: bool) -> list[str]:
    """Refuse the grave ones, and warn of the others. Returns the summaries."""
    raise_problems(
        [f"{leak} {leak.remedy} {ALLOW}" for leak in leaks if leak.remedy and not allowed]
    )
    for leak in leaks:
        log.warning("Warning: %s", leak)
    return [leak.summary for leak in leaks]


def sides_of(split: Split) -> dict[str, Sequence[Row]]:
    """What trains and what weighs, and the manifest's `test` rows that do neither."""
    used = {*split.train, *split.val}
    test = [row for row in split.manifest.rows if is_test(row) and row not in used]
    return {"train": split.train, "val": split.val, "test": test}


def audit(split: Split, other: Split | None, loader: Loader) -> tuple[Split, Contents, list[Leak]]:
    """`split`, validated on the `other`'s rows if there is one, and the leaks between its sides."""
    val = (other.val or other.rows) if other else split.val
    contents = Contents([*split.rows, *val, *sides_of(split)["test"]], loader)
    if other:
        own = [(row, (contents.digests(row), row.start, row.end)) for row in split.train]
        given = {(contents.digests(row), row.start, row.end) for row in val}
        # Validation rows that were picked from the training data leave it.
        is_picked = given <= {key for _, key in own}
        train = tuple(row for row, key in own if not (is_picked and key in given and any(key[0])))
        if not train:
            raise DataError(
                f"{split.manifest.name}: every training row is validation data too. Give other "
                "rows for each, as .split() does."
            )
        split = replace(split, train=train, val=val)
    return replace(split, ties=contents.ties), contents, between(sides_of(split), contents)


def between(sides: dict[str, Sequence[Row]], contents: Contents) -> list[Leak]:
    leaks = []
    for (first, among), (second, rows) in itertools.combinations(sides.items(), 2):
        both = f"{SIDES[first]} and {SIDES[second]}"
        if repeats := contents.repeats(rows, among):
            summary = (
                f"{len(repeats)} of {len(rows)} {SIDES[second]} rows repeat {SIDES[first]} data"
            )
            remedy = "Remove them, or put each on the side of the row that it repeats."
            leaks.append(Leak(summary, _pairs(repeats), remedy))
        subjects = sorted({row.subject for row in among} & {row.subject for row in rows} - {""})
        digests = {digest for digest, _ in contents.pieces(among)}
        parted = [
            row for row in rows if row not in repeats and digests & {*contents.recordings(row)}
        ]
        if subjects:
            summary = f"subjects are in more than one split ({both}), so scores look too good"
            leaks.append(Leak(summary, some(subjects)))
        elif parted:
            summary = f"{both} rows are cut from the same recordings, so new ones will score lower"
            leaks.append(Leak(summary, some([_told(row) for row in parted])))
    return leaks


def across_subjects(rows: Sequence[Row], contents: Contents) -> list[Leak]:
    """Copies under several subjects, which folds by subject would part."""
    subjects, repeats = sorted({row.subject for row in rows} - {""}), dict[Row, Row]()
    places = {subject: place for place, subject in enumerate(subjects)}
    # Any two subjects differ in some bit of their numbers.
    for bit in range(max(0, len(subjects) - 1).bit_length()):
        sides = (
            [r for r in rows if r.subject and places[r.subject] >> bit & 1 == on] for on in (1, 0)
        )
        repeats |= contents.repeats(*sides)
    repeats = {a: b for a, b in repeats.items() if set(a.recordings).isdisjoint(b.recordings)}
    summary, remedy = f"{len(repeats)} rows repeat another subject's data", "Remove the copies."
    return [Leak(summary, _pairs(repeats), remedy)] if repeats else []


def trained_on(past: Provenance, rows: Sequence[Row], contents: Contents) -> list[Row]:
    return [row for row in rows if any(past.covers(*piece) for piece in contents.pieces([row]))]


def _told(row: Row) -> str:
    files = (f" ({file.name})" for file in row.files)
    return f"row {row.number}{next(files, '')}"


def _pairs(repeats: dict[Row, Row]) -> str:
    return some([f"{_told(row)} repeats {_told(other)}" for row, other in repeats.items()])


def presences(rows: Iterable[Row], lacks: Callable[[Row], set[str]]) -> list[Presence]:
    """Once a recording and label, since a sensor that fails is missing from all of its windows."""
    lacking = defaultdict(list)
    for row in rows:
        lacking[row.recordings, row.label].append(lacks(row))
    return [(label, sorted(set.intersection(*own))) for (_, label), own in lacking.items()]


def telltales(seen: Sequence[Presence]) -> dict[str, Leak]:
    """The streams whose presence gives the label away, by a G-test."""
    labels, places = np.unique([label for label, _ in seen], return_inverse=True)
    counts, found = np.bincount(places), {}
    for name in sorted({name for _, lacking in seen for name in lacking}):
        missing = np.bincount(places, [name in lacking for _, lacking in seen])
        overall = _entropy(missing.sum(), counts.sum())
        explained = overall - _entropy(missing, counts)
        is_chance = not special.chdtrc(len(labels) - 1, 2 * explained) < CHANCE
        if explained > EXPLAINED * overall and not is_chance:
            rare = labels[missing / counts > missing.sum() / counts.sum()].tolist()
            summary = f"whether {name} is present gives the label away"
            found[name] = Leak(summary, f"it is mostly missing for {some(rare)}")
    return found


def _entropy(missing: Any, counts: Any) -> float:
    shares = missing / counts
    return float(np.sum(counts * (special.entr(shares) + special.entr(1 - shares))))


def to_ignore(data: Batches, gather: Gather, allowed: bool) -> tuple[list[str], list[str]]:
    """The streams that a model must not learn from `data`, and a summary for each telltale."""
    seen = [each for own in gather(presences(data.rows, data.loader.lacking)) for each in own]
    found = telltales(seen)
    if allowed:
        return [], judged(list(found.values()), allowed)
    others = data.loader.spec.streams.keys() - found.keys()
    if any(others <= set(lacking) for _, lacking in seen):
        remedy = "Some rows have no other stream. Record the same streams for every class."
        judged([replace(leak, remedy=remedy) for leak in found.values()], allowed)
    ignored = (
        replace(leak, summary=f"{leak.summary}, so it is ignored") for leak in found.values()
    )
    return list(found), judged(list(ignored), allowed)
