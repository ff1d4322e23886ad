"""Long tables with a label on every line. Rows point into them, and nothing is copied."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fusionzoo.datasets.long_table import Column, LongTable, Roles
from fusionzoo.datasets.options import as_texts
from fusionzoo.datasets.table_files import check_one_sensor, subjects_of, tables_among
from fusionzoo.datasets.takes import Take, parted, takes_in
from fusionzoo.errors import DataError, log, some
from fusionzoo.layout import Layout
from fusionzoo.manifest.spelling import one_spelling
from fusionzoo.manifest.titles import RESERVED
from fusionzoo.outputs import Output
from fusionzoo.pipeline.gaps import unbroken
from fusionzoo.pipeline.windows import check_count, check_window, tiles
from fusionzoo.readers.source import natural_order
from fusionzoo.readers.tables.columns import Wanted
from fusionzoo.spec import stream_name

UNLABELLED = ("null", "NULL", "nan", "NaN")
LONG_RUN_SECONDS = 15
# As pandas writes whole numbers in a column that has blanks.
WHOLE_FLOAT = re.compile(r"-?\d+\.0")
# The reader's advice names a setting, which is an option here.
SETTING = re.compile(r"set (\w+) (to .*?) for this stream \(--spec[^)]*\)")

type Columns = Column | Sequence[Column]
type Run = tuple[str, float, float]  # a label, and its start and end


def rows(
    paths: Sequence[Path],
    output: Output | None,
    label: Column | None = None,
    subject: Column | None = None,
    take: Columns | None = None,
    window: float = 0,
    rate: float | None = None,
    unlabelled: Columns = UNLABELLED,
    stream: str = "signal",
    ignore: Columns = (),
    clock: Column | bool | None = None,
    time_unit: str | float | None = None,
    date_order: str | None = None,
    first_line: int | None = None,
) -> list[dict[str, Any]]:
    """A row for each run of one label, or for each whole `window` of seconds in it."""
    if label is None:
        raise DataError("give the column of labels, by its name or number, as --label.")
    if (stream := stream_name(stream)) in RESERVED:
        raise DataError(f"a stream cannot be named {stream}. Give another name.")
    files = tables_among(paths, output)
    check_one_sensor(files)
    is_named = subject in ("file", "folder")
    roles = Roles(label, None if is_named else subject, None if take is None else as_texts(take))
    given = Layout(
        ignore=tuple(as_texts(ignore)),
        clock=False if str(clock).lower() == "false" else None if clock is None else str(clock),
        time_unit=time_unit,
        date_order=date_order,
        first_line=first_line,
    )
    job = _Import(stream, check_window(window) if window else 0, rate, as_texts(unlabelled))
    people = subjects_of(files, str(subject) if is_named else None)
    for path in files:
        with _naming(path):
            long = LongTable(path, roles, given, has_subject=not is_named)
            job.add(long, people.get(path), is_alone=len(files) == 1)
    if subject is None and people and not job.told["subject"]:
        log.warning("Subjects come from the files' names: %s.", some(sorted({*people.values()})))
    job.report(asked={"subject": subject, "take": take})
    return job.finished(given)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        cause = SETTING.sub(lambda at: f"set --{at[1].replace('_', '-')} {at[2]}", str(error))
        raise DataError(f"{path}: {cause.replace('in <stream>_rate', 'as --rate')}") from None


@dataclass
class _Import:
    """Gathers rows file by file, so that only one table is in memory."""

    stream: str
    window: float
    rate: float | None
    unlabelled: list[str]
    layout: Layout | None = None  # of the first table, whose clock the others must have too
    rows: list[dict[str, Any]] = field(default_factory=list)
    ignored: dict[str, None] = field(default_factory=dict)
    told: dict[str, list[str]] = field(default_factory=dict)
    lines: Counter[str] = field(default_factory=Counter)  # by label
    lost: Counter[str] = field(default_factory=Counter)  # lines, by the reason
    seconds: float = 0
    short: float = 0  # seconds in runs that hold no window

    def add(self, long: LongTable, person: str | None, is_alone: bool) -> None:
        table, wanted, rate = long.table, *self._reading(long)
        codes, labels = self._labels(long)
        self.lines.update(dict(zip(labels, np.bincount(codes).tolist(), strict=False)))
        roles = {"subject": long.subjects, "take": long.takes, "split": long.splits}
        self.told = {role: [table.labels[at] for at in own] for role, own in roles.items()}
        name = (long.path.stem,) if (person or "") in long.path.stem else (person, long.path.stem)
        is_labelled = np.array(list(map(bool, labels)))[codes]
        for values, rows in long.groups.items():
            cells = dict(zip(long.keys, values, strict=True))
            subject = cells[long.subjects[0]] if long.subjects else person
            subject = subject[:-2] if subject and WHOLE_FLOAT.fullmatch(subject) else subject
            count = int(is_labelled[rows].sum())
            if subject == "" or not count:
                self.lost["have no subject"] += count
                continue
            takes = list(takes_in(table, rows, wanted, rate))
            if is_alone and len(long.groups) == len(takes) == 1:
                pieces = _by_run(long, takes[0], codes, is_labelled)
                if len(pieces) > 1:
                    takes = [each for own in pieces for each in takes_in(table, own, wanted, rate)]
            placed = sum(int(is_labelled[take.rows].sum()) for take in takes)
            self.lost["have a stray time, or stand alone"] += count - placed
            facts = {"subject": subject, "split": cells[long.splits[0]] if long.splits else None}
            for number, take in enumerate(takes, 1):
                parts = [*name, *values, *[str(number)] * (len(takes) > 1)]
                where = long.excerpt(values, take).to_cells()
                settings = {f"{self.stream}_{key}": text for key, text in where.items()}
                spans = self._spans(list(_runs(long, take, codes, labels)))
                self.rows += [
                    {
                        "id": "_".join([*filter(None, parts), str(index)]),
                        **{self.stream: long.path, "label": label, **facts},
                        **{"start": start, "end": end, **settings, f"{self.stream}_rate": rate},
                    }
                    for index, (label, start, end) in enumerate(spans)
                ]

    def _reading(self, long: LongTable) -> tuple[Wanted, float | None]:
        """And the rate, if the table has no clock."""
        first = self.layout = self.layout or long.timing(self.rate)
        self.ignored.update(dict.fromkeys(long.layout.ignore or ()))
        wanted = Wanted(replace(first, ignore=long.layout.ignore))
        if first.clock:
            return wanted, None
        if not (rate := long.table.pace[1] if long.table.pace else self.rate):
            raise DataError(
                "it has no clock. Give its samples a second as --rate, or its column of times as "
                "--clock."
            )
        return wanted, rate

    def _labels(self, long: LongTable) -> tuple[np.ndarray, list[str]]:
        """Each line's place among the labels, of which "" is none."""
        column = long.table.typed[long.label].cat
        numbers = pd.to_numeric(pd.Series([*column.categories, *self.unlabelled]), errors="coerce")
        own, barred = numbers[: len(column.categories)], numbers[len(column.categories) :].dropna()
        names = [
            "" if name in self.unlabelled or is_barred else name
            for name, is_barred in zip(column.categories, own.isin(barred), strict=True)
        ]
        if all(WHOLE_FLOAT.fullmatch(name) for name in names if name):
            names = [name.removesuffix(".0") for name in names]
        codes, labels = pd.factorize(pd.Index(one_spelling(names, any_case=False)[0]))
        return codes[column.codes], list(labels)

    def _spans(self, runs: list[Run]) -> list[Run]:
        self.seconds += sum(end - start for _, start, end in runs)
        if not self.window:
            return [(label, round(start, 6), round(end, 6)) for label, start, end in runs]
        check_count(self.seconds, self.window)
        cut = [(run, tiles(run[1], run[2], self.window)) for run in runs]
        self.short += sum(end - start for (_, start, end), own in cut if not own)
        return [(run[0], *tile) for run, own in cut for tile in own]

    def report(self, asked: dict[str, Any]) -> None:
        """Say what was assumed and what was left out. Refuse what leaves little."""
        for role, columns in self.told.items():
            if columns and asked.get(role) is None:
                log.warning("The %s is read from the column %s.", role, " and ".join(columns))
        blank, lost = self.lines.pop("", 0), +self.lost
        for reason, count in lost.items():
            if 2 * count > self.lines.total():
                raise DataError(f"{count:,} of {self.lines.total():,} labelled lines {reason}.")
            log.warning("Left out %d lines that %s.", count, reason)
        if blank:
            log.warning("Left out %d lines that have no label.", blank)
        if not self.lines.total():
            raise DataError("no line has a label. Check --label and --unlabelled.")
        if not self.rows:
            cause = f"lasts {self.window:g} s" if self.seconds else "has more than one line"
            raise DataError(f"no run of one label {cause}. Check --label and --window.")
        if self.short:
            told = f"{self.short:,.1f} s of {self.seconds:,.1f} s"
            log.warning("Left out %s, in runs that are shorter than a window.", told)
        kept = {row["label"] for row in self.rows}
        if absent := sorted((+self.lines).keys() - kept, key=natural_order):
            log.warning("No row has the label %s, whose runs are too short.", some(absent))
        if self.lines.most_common(1)[0][0] == "0" and len(kept) > 2:
            log.warning("0 is taken as a class. If it means no label, give --unlabelled 0.")
        usual = statistics.median(row["end"] - row["start"] for row in self.rows)
        if not self.window and usual > LONG_RUN_SECONDS:
            log.warning("A usual row lasts %.0f s. Give train --window, such as 5.", usual)

    def finished(self, given: Layout) -> list[dict[str, Any]]:
        layout = self.layout or Layout()
        settings = {
            "ignore": "|".join(self.ignored),
            "clock": layout.clock or ("false" if given.clock is False else None),
            **{name: getattr(layout, name) for name in ("time_unit", "date_order", "first_line")},
        }
        named = {f"{self.stream}_{name}": value for name, value in settings.items()}
        return [row | named for row in self.rows]


def _runs(long: LongTable, take: Take, codes: np.ndarray, labels: list[str]) -> Iterator[Run]:
    """Each stretch of one label with no gap, in seconds from the start of the take."""
    samples, lines = take.samples, long.table.frame.index.to_numpy()[take.rows]
    assert samples.times is not None and samples.lines is not None
    own = codes[take.rows[np.searchsorted(lines, samples.lines)]]
    times = samples.times - samples.times[0]
    for first, last in unbroken(samples):
        edges = [first, *(first + 1 + np.flatnonzero(np.diff(own[first : last + 1]))), last + 1]
        for low, high in itertools.pairwise(edges):
            if labels[own[low]] and high - low > 1:
                end = times[high] if high <= last else times[last] + samples.period
                yield labels[own[low]], float(times[low]), float(end)


def _by_run(
    long: LongTable, take: Take, codes: np.ndarray, is_labelled: np.ndarray
) -> list[np.ndarray]:
    """The only recording, cut before each run, since no split could otherwise hold any out."""
    rows, lines = take.rows, take.samples.lines
    starts = np.flatnonzero((np.diff(codes[rows], prepend=-1) != 0) & is_labelled[rows])
    has_repeats = len(starts) > len(set(codes[rows[starts]]))
    is_in_order = lines is not None and np.mean(np.diff(lines) > 0) > 0.9
    return parted(long.table, rows, starts[1:]) if has_repeats and is_in_order else [rows]
