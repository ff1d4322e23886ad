"""Marks some of an importer's rows as `test`, so that a first score is an honest one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from fusionzoo.datasets.options import as_texts
from fusionzoo.errors import DataError, below, log, some, unknown
from fusionzoo.manifest.rows import Manifest, Row
from fusionzoo.manifest.split import Split
from fusionzoo.readers.source import natural_order

USUAL_SHARE = 0.2


def with_test_rows(
    table: pd.DataFrame,
    manifest: Manifest,
    share: float | None,
    subjects: str | Iterable[object] | None,
    by_file: bool,
) -> pd.DataFrame:
    """`manifest` is the table as it reads. `by_file` says that files may stand for people."""
    rows, is_asked = manifest.rows, bool(share) or subjects is not None
    share = None if share is None else below("test", share, 1)
    if "split" in table or any(row.split != "train" for row in rows):
        if is_asked:
            raise DataError("the data has a split of its own. Leave out --test, --test-subjects.")
        return table
    if subjects is not None:
        if share is not None:
            raise DataError("give either --test or --test-subjects.")
        held = _of_subjects(rows, as_texts(subjects))
    elif share == 0 or not any(row.label for row in rows):
        return table
    else:
        held = _drawn(manifest, share, by_file)
    if not held:
        return table
    names = sorted({row.subject for row in held} - {""}, key=natural_order)
    is_by_subject = names and len({row.subject for row in rows}) > 1
    files = list(dict.fromkeys(row.files[0].name for row in held))
    log.warning(
        "Marked %d of %d rows as test: %s. train leaves them out, and evaluate scores them. "
        "--test 0 marks none.",
        len(held),
        len(rows),
        f"subjects {some(names, 20)}"
        if is_by_subject
        else f"recordings in {some(files)}, whose people may be in training too",
    )
    chosen = set(held)
    return table.assign(split=["test" if row in chosen else "train" for row in rows])


def _of_subjects(rows: Sequence[Row], names: Sequence[str]) -> Sequence[Row]:
    known = {row.subject.casefold(): row.subject for row in rows if row.subject}
    wanted = {name.casefold() for name in names}
    for name in sorted(wanted - known.keys()):
        raise DataError(unknown("subject", name, known.values()))
    held = [row for row in rows if row.subject.casefold() in wanted]
    if len(held) == len(rows):
        raise DataError("--test-subjects names every subject, which leaves none to train on.")
    return held


def _drawn(manifest: Manifest, share: float | None, by_file: bool) -> Sequence[Row]:
    split, rows = Split.of(manifest), manifest.rows
    if len({row.subject for row in rows} - {""}) < 2:
        if by_file and len({file for row in rows for file in row.files}) > 1:
            split = replace(split, ties=lambda row: row.files)
        elif share is None:
            log.warning(
                "No row is marked test, since there are no subjects to hold out. --test 0.2 holds "
                "out a fifth of the recordings."
            )
            return ()
    if not (held := split.held_out("subject", share or USUAL_SHARE, seed=0).val):
        cause = "no subject or recording can be held out without taking all of a class along"
        if share:
            raise DataError(f"{cause}. Leave out --test.")
        log.warning("No row is marked test, since %s.", cause)
    return held
