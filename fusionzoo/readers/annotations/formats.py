"""Tells which tool wrote a file of annotations, by what it holds."""

import json
import re
from pathlib import Path

from fusionzoo.errors import DataError, failing_as
from fusionzoo.readers.annotations import audacity, boris, elan, label_studio
from fusionzoo.readers.annotations.spans import MAX_ANNOTATION_BYTES, Annotated, Line
from fusionzoo.readers.source import check_size
from fusionzoo.readers.tables.delimited import find_delimiter, open_text, rows_of

HEAD_LINES = 100
KNOWN = "Give Audacity's labels, an ELAN or BORIS file or export, or a Label Studio export."


def read_annotations(path: Path) -> list[Annotated]:
    if not path.is_file():
        raise DataError("there is no such file. Correct the path, or leave the cell empty.")
    with failing_as(DataError, "it cannot be read as annotations", KNOWN):
        if path.suffix.lower() == ".eaf":
            check_size(path.stat().st_size, MAX_ANNOTATION_BYTES)
            return elan.read_eaf(path)
        with open_text(path, MAX_ANNOTATION_BYTES) as file:
            text = file.read()
        if not re.match(r'\s*(\[\s*[{\]]|\{\s*")', text):
            return _of_table(_lines(text.split("\n")))
        content = json.loads(text)
        is_project = isinstance(content, dict) and "observations" in content
        return boris.read_project(content) if is_project else label_studio.read_tasks(content)


def _lines(texts: list[str]) -> list[Line]:
    delimiter = find_delimiter(texts[:HEAD_LINES], otherwise="\t" if "\t" in texts[0] else ",")
    if audacity.is_label(texts[0].split("\t")):  # which quotes nothing
        split = ([cell.strip() for cell in text.split("\t")] for text in texts)
        return [(line, cells) for line, cells in enumerate(split, 1) if any(cells)]
    return list(rows_of((f"{text}\n" for text in texts), delimiter))


def _of_table(lines: list[Line]) -> list[Annotated]:
    if not lines:
        return [Annotated([])]
    head = list(enumerate(cells for _, cells in lines[:HEAD_LINES]))
    for at, cells in head:
        if boris.is_export_header(cells):
            return boris.read_export(lines[:at], lines[at:])
        if label_studio.is_export_header(cells):
            return label_studio.read_export(lines[at:])
        if elan.is_export_header(cells):
            return elan.read_tier_columns(lines[at:])
    for at, cells in head:
        if audacity.is_label(cells):
            return audacity.read_audacity(lines[at:])
        if elan.is_export_line(cells):
            return elan.read_tier_lines(lines[at:])
    raise DataError(f"it holds no annotations in a known form. {KNOWN}")
