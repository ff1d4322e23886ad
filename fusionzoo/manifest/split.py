"""`Split`: which of a manifest's rows may train, weigh and be scored."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusionzoo.errors import DataError, refuse_unknown, unknown
from fusionzoo.manifest.rows import Manifest, Row
from fusionzoo.manifest.titles import SPLITS

type Rows = tuple[Row, ...]
type Ties = Callable[[Row], Sequence[Hashable]]


@dataclass(frozen=True)
class Split:
    """`rows` are those of the `subset` that was asked for. Of them, `train` may train, and `val`
    may only weigh. The subset None is everything but `test`, and `"given"` is any chosen rows.
    Rows that share any of their `ties` are never parted.
    """

    manifest: Manifest
    subset: str | None
    rows: Rows
    train: Rows
    val: Rows = ()
    ties: Ties | None = None

    @classmethod
    def of(cls, manifest: Manifest, subset: str | None = None) -> Split:
        if subset not in (None, "all", *SPLITS):
            raise DataError(unknown("subset", subset, ("train", "val", "test", "all")))
        subset = SPLITS.get(str(subset), subset)
        marks = {None: ("train", "val"), "all": ("train", "val", "test")}.get(subset, (subset,))
        rows = _marked(manifest.rows, *marks)
        train, val = _marked(rows, "train"), _marked(rows, "val")
        return cls(manifest, subset, rows, *((train, val) if train and val else (rows, ())))

    @property
    def has_test_rows(self) -> bool:
        return bool(_marked(self.rows, "test"))

    def only(self, rows: Sequence[Row]) -> Split:
        return Split(self.manifest, "given", tuple(rows), tuple(rows))

    def scored(self) -> tuple[Rows, str]:
        """The rows to evaluate, and their name: a subset as asked, or else the `test` rows."""
        if self.subset not in (None, "all"):
            return self.rows, str(self.subset)
        test = _marked(self.manifest.rows, "test")
        return (test, "test") if test else (self.rows, "all")

    def held_out(self, by: str, fraction: float, seed: int, seen: Collection[Row] = ()) -> Split:
        """With about `fraction` of the groups as `val`, but none that has a `seen` row.

        It has no `val` rows if no group can be spared.
        """
        if not 0 < fraction < 1:
            raise DataError(f"fraction must lie between 0 and 1, not {fraction!r}.")
        if self.val:
            return self
        groups = _dealt(groups_of(self.train, by, self.ties), seed)
        count = min(max(1, round(fraction * len(groups))), len(groups) - 1)
        chosen = ((np.arange(count) + 0.5) * len(groups) / max(count, 1)).astype(int).tolist()
        others = sorted(set(range(len(groups))) - set(chosen))
        left = Counter(name for row in self.train for name in row.label.split("|"))
        held: list[list[Row]] = []
        for group in (groups[index] for index in chosen + others):
            taken = Counter(name for row in group for name in row.label.split("|"))
            # Holding out all of a class would leave the model unable to learn it.
            is_spare = all(left[name] > number for name, number in taken.items())
            if len(held) < count and is_spare and not any(row in seen for row in group):
                held.append(group)
                left.subtract(taken)
        return self._with_val(self.train, held)

    def with_some_val(self, by: str = "subject") -> Split:
        if not self.val:
            raise DataError(
                f"{self.manifest.name}: no {by} can be held out without taking all of a class "
                "from training. Add recordings, or mark rows as val in a split column."
            )
        return self

    def folds(self, by: str, count: int, seed: int) -> list[Split]:
        """Up to `count` splits of `rows`, in which each row is validated once."""
        groups = _dealt(groups_of(self.rows, by, self.ties), seed)
        count = min(count, len(groups))
        if count < 2:
            raise DataError("cross-validation needs two or more folds, and subjects or recordings.")
        return [self._with_val(self.rows, groups[index::count]) for index in range(count)]

    def _with_val(self, rows: Rows, held: list[list[Row]]) -> Split:
        out = {row for group in held for row in group}
        train = tuple(row for row in rows if row not in out)
        return replace(self, train=train, val=tuple(row for row in rows if row in out))


def shaping(manifest: Manifest) -> Manifest:
    """The rows that may shape a spec: never `test` ones, unless there are no others."""
    return manifest.only(Split.of(manifest).rows or manifest.rows)


def _marked(rows: Sequence[Row], *marks: str | None) -> Rows:
    return tuple(row for row in rows if row.split in marks)


def groups_of(rows: Sequence[Row], by: str, ties: Ties | None) -> list[list[Row]]:
    """Rows that must stay together: they share a file, a tie or, `by="subject"`, a subject."""
    from scipy.sparse import coo_array, csgraph

    refuse_unknown("way to split", ("subject", "recording"), by, error=DataError)
    by_subject = by == "subject" and len({row.subject for row in rows} - {""}) > 1
    first_seen: dict[Hashable, int] = {}
    links = [(0, 0)]
    for index, row in enumerate(rows):
        keys = [*row.recordings, *(ties(row) if ties else ())]
        keys += [row.subject] if by_subject and row.subject else []
        links += [(index, first_seen.setdefault(key, index)) for key in keys]
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(len(rows),) * 2)
    groups, numbers = defaultdict(list), csgraph.connected_components(graph, directed=False)[1]
    for row, group in zip(rows, numbers, strict=True):
        groups[group].append(row)
    return list(groups.values())


def _dealt(groups: list[list[Row]], seed: int) -> list[list[Row]]:
    """Groups in a random order that keeps classes in runs, so that dealing them stratifies."""
    shuffled = [groups[index] for index in np.random.default_rng(seed).permutation(len(groups))]
    return sorted(shuffled, key=lambda group: min(row.label for row in group))
