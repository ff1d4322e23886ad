"""`fz.check`: everything that is wrong or worth knowing about a manifest, at once."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from fusionzoo.diagnose import leaks
from fusionzoo.diagnose.layout import layout_lines
from fusionzoo.errors import DataError, some
from fusionzoo.files import PathLike
from fusionzoo.manifest.csv_file import files_of
from fusionzoo.manifest.infer import infer_spec
from fusionzoo.manifest.labels import is_test, label_problems, names_in, unknown_names
from fusionzoo.manifest.matching import laid_out, spec_for
from fusionzoo.manifest.reading import ManifestSource, read_manifest
from fusionzoo.manifest.rows import Manifest, Row
from fusionzoo.manifest.split import Split, shaping
from fusionzoo.outputs import Output
from fusionzoo.pipeline.cache import DiskCache
from fusionzoo.pipeline.loader import Loader, path_problems
from fusionzoo.pipeline.windows import in_windows
from fusionzoo.readers.source import natural_order
from fusionzoo.spec import Spec, select_names


@dataclass
class Report:
    """`problems` are rows that cannot be read. `warnings` say what would make scores mislead."""

    rows: int
    spec: Spec | None
    problems: list[str]
    warnings: list[str] = field(default_factory=list)
    splits: dict[str, int] = field(default_factory=dict)
    classes: dict[str, int] = field(default_factory=dict)
    subjects: dict[str, int] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)
    sync: list[str] = field(default_factory=list)
    layouts: dict[str, str] = field(default_factory=dict)

    def summary(self) -> str:
        """Everything but the problems."""

        def counted(counts: dict[str, int]) -> str:
            shown = [f"{name} ({count})" for name, count in itertools.islice(counts.items(), 200)]
            return ", ".join(shown) + (", ..." if len(counts) > len(shown) else "")

        lines = [f"{self.rows} rows: {counted(self.splits)}"]
        if spec := self.spec:
            for name, stream in spec.streams.items():
                missing = f", missing in {self.missing[name]} rows" if name in self.missing else ""
                lines.append(f"stream {name}: {stream.kind} {spec.input_shape(name)}{missing}")
                lines += [f"  {self.layouts[name]}"] if self.layouts.get(name) else []
        lines.append(f"{len(self.classes)} classes: {counted(self.classes)}".rstrip(": "))
        lines.append(f"{len(self.subjects)} subjects: {counted(self.subjects)}".rstrip(": "))
        lines += self.sync + [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join(lines + ([] if self.problems else ["Every row can be read."]))

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *self.problems])


def check(
    manifest: ManifestSource,
    spec: Spec | Mapping[str, Any] | None = None,
    *,
    streams: str | Iterable[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    pretrained: bool = True,
    window: float | None = None,
    sync: bool = False,
    preview: PathLike | None = None,
    overwrite: bool = False,
) -> Report:
    """Read every row, `test` rows too, without starting TensorFlow.

        print(fz.check("mine.csv", preview="mine.png"))

    `sync` suggests offsets between streams from their motion. `preview` is where to draw the
    aligned streams of a few samples, and `overwrite` lets it replace a file that is not an unedited
    preview. The other arguments are as for `MultimodalSequence`.
    """
    read = read_manifest(manifest, spec, lenient=True)
    if picture := None if preview is None else Output(preview, "preview", overwrite):
        picture.check(files_of(read))
    if window is not None and read.rows:
        with suppress(DataError):  # an unreadable column, which is reported below
            read = in_windows(read, window, read.rows, spec, streams, kinds, pretrained)
    rows = read.rows
    report = Report(len(rows) + len(read.problems), None, list(read.problems))
    report.splits = _counts(row.split for row in rows)
    report.subjects = _counts(row.subject for row in rows if row.subject)
    report.classes = _counts(name for row in rows for name in names_in(row, "multi"))
    report.warnings = [*read.notes, *_class_warnings(rows, report.classes)]
    if isinstance(spec, Spec):
        report.spec = laid_out(shaping(read), spec_for(read, spec, streams))
    elif rows:
        infer = partial(
            infer_spec, shaping(read), kinds=kinds, overrides=spec, pretrained=pretrained
        )
        report.spec = _infer_what_is_readable(read, streams, infer, report.problems)
    if report.spec is None:
        report.problems = list(dict.fromkeys(report.problems))
        return report
    if report.classes:
        unknown = unknown_names(list(filter(is_test, rows)), report.spec)
        report.problems += label_problems(rows, report.spec, may_be_unknown=is_test)
        if unknown:
            report.warnings.append(
                f"only test rows have the labels {some(unknown)}: they will count as unknowns."
            )
    loader = Loader(report.spec, DiskCache.from_environment())
    problems, missing = loader.scan(rows)
    report.problems, report.missing = list(dict.fromkeys(report.problems + problems)), dict(missing)
    report.layouts = layout_lines(rows, loader)
    report.warnings += _leaks(Split.of(read), loader)
    if sync:
        from fusionzoo.diagnose.sync import suggest_offsets

        report.sync = suggest_offsets(rows, report.spec)
    if picture:
        from fusionzoo.diagnose.preview import draw_preview

        if not draw_preview(rows, loader, picture):
            report.warnings.append("no preview was drawn, since no row could be read.")
    return report


def _leaks(split: Split, loader: Loader) -> list[str]:
    has_sides = sum(map(bool, leaks.sides_of(split).values())) > 1
    found = leaks.audit(split, None, loader)[2] if has_sides else []  # it reads every file
    found += leaks.telltales(leaks.presences(split.train, loader.lacking)).values()
    return [
        f"{leak} Training refuses this. {leak.remedy}" if leak.remedy else str(leak)
        for leak in found
    ]


def _infer_what_is_readable(
    manifest: Manifest, streams: Any, infer: Callable[[Any], Spec], problems: list[str]
) -> Spec | None:
    """One unreadable column must not hide the problems of the others."""
    try:
        return infer(streams)
    except DataError:
        readable = []
    for name in manifest.streams if streams is None else select_names(streams, manifest.streams):
        try:
            infer([name])
            readable.append(name)
        except DataError as error:
            problems += path_problems(manifest.rows, [name]) or [str(error)]
    return infer(readable) if readable else None


def _counts(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items(), key=lambda item: natural_order(item[0])))


def _class_warnings(rows: Sequence[Row], classes: dict[str, int]) -> list[str]:
    spellings = defaultdict(list)
    for name in classes:
        spellings[name.casefold()].append(name)
    warnings = [
        f"the labels {some(names)} differ only in case, and count as different classes."
        for names in spellings.values()
        if len(names) > 1
    ]
    if not classes:
        warnings.append("there are no labels, so these rows can be predicted but not trained on.")
    elif not any(row.subject or row.split != "train" for row in rows):
        warnings.append("with no subject column, validation may share people with training.")
    return warnings
