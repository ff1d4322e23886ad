"""Label Studio's exports of sound, video and time series: JSON, JSON-MIN and CSV."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from fusionzoo.errors import log
from fusionzoo.layout.names import column_name
from fusionzoo.readers.annotations.spans import Annotated, Event, Line, as_seconds
from fusionzoo.readers.times.written import written_times

type Task = Mapping[str, Any]

# Beside a flat task's data.
DETAILS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")


def read_tasks(content: Any) -> list[Annotated]:
    """Of several annotations of a task, the one marked as ground truth counts, or the latest."""
    tasks: dict[object, list[Task]] = {}
    for number, task in enumerate(
        map(_nested, content if isinstance(content, list) else [content])
    ):
        own = task.get("annotations", task.get("completions")) or []
        done = [{**each, "task": task} for each in own if not each.get("was_cancelled")]
        tasks.setdefault(task.get("id") or ("place", number), []).extend(done)
    if repeated := sum(len(own) > 1 for own in tasks.values()):
        told = "The ground truth is taken, or else the latest."
        log.warning("%d tasks were annotated more than once. %s", repeated, told)
    found = []
    for own in filter(None, tasks.values()):
        best = max(
            own[::-1], key=lambda a: (bool(a.get("ground_truth")), a.get("updated_at") or "")
        )
        data = [*best["task"].get("data", {}).values(), best["task"].get("file_upload")]
        names = tuple(name for name in data if isinstance(name, str) and name)
        events = [event for region in best["result"] for event in _events(region)]
        found.append(Annotated(events, names or ("",)))
    return found


def is_export_header(cells: list[str]) -> bool:
    return {"annotation_id", "annotator"} <= set(map(column_name, cells))


def read_export(lines: list[Line]) -> list[Annotated]:
    """The CSV export is JSON-MIN with a task a line."""
    keys = [key if (key := column_name(title)) in DETAILS else title for title in lines[0][1]]
    rows = (dict(zip(keys, cells, strict=False)) for _, cells in lines[1:])
    return read_tasks(
        [{k: json.loads(v) if v.startswith("[{") else v for k, v in row.items()} for row in rows]
    )


def _nested(task: Task) -> Task:
    """In the form of the full export."""
    if "result" in task:  # as a storage holds one annotation
        about = task["task"] if isinstance(task.get("task"), dict) else {}
        return {**about, "annotations": [task]}
    if isinstance(task.get("data"), dict) or "annotations" in task or "completions" in task:
        return task
    result = [
        {"from_name": name, "value": value}
        for name, values in task.items()
        for value in (values if isinstance(values, list) else ())
        if isinstance(value, dict)
    ]
    data = {name: value for name, value in task.items() if name not in DETAILS}
    annotation = {"result": result, "updated_at": task.get("updated_at")}
    return {"id": task.get("id"), "data": data, "annotations": [annotation]}


def _events(region: Task) -> Iterator[Event]:
    value, tier = region.get("value", {}), region.get("from_name", "")
    if "timelinelabels" in value:
        for frames in value["ranges"]:  # from 1, and with the last
            label = "|".join(value["timelinelabels"])
            yield Event(frames["start"] - 1, frames["end"], label, tier, scale="frames")
    elif "timeserieslabels" in value:
        start, end = (_on_clock(value[side]) for side in ("start", "end"))
        yield Event(start, end, "|".join(value["timeserieslabels"]), tier, scale="clock")
    elif {"labels", "start", "end"} <= value.keys():
        yield Event(float(value["start"]), float(value["end"]), "|".join(value["labels"]), tier)


def _on_clock(value: float | str) -> float:
    """A date becomes milliseconds since 1970, as Label Studio itself counts them."""
    if isinstance(value, str) and (":" in value or as_seconds(value) is None):
        return 1000 * float(written_times(pd.Series([value], dtype="str"), "time", ()).counts[0])
    return float(value)
