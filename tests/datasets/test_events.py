"""`manifest events`: the same two events, as each tool writes them."""

import json

import pandas as pd
import pytest

import fusionzoo as fz
from tests.tables import EPOCH, MOMENTS, TIMES, table, written

EVENTS = [["wave", 0.5, 2.0], ["clap", 3.0, 4.5]]
EAF = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="" DATE="2024-01-31T12:00:00Z" VERSION="3.0">
<HEADER TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///a.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="500"/></HEADER>
<TIME_ORDER>{}<TIME_SLOT TIME_SLOT_ID="half"/></TIME_ORDER>
<TIER TIER_ID="hands" LINGUISTIC_TYPE_REF="a">{}{}</TIER>
<TIER TIER_ID="phases" PARENT_REF="hands" LINGUISTIC_TYPE_REF="b">{}{}</TIER>
<TIER TIER_ID="effort" PARENT_REF="phases" LINGUISTIC_TYPE_REF="c"><ANNOTATION>
<REF_ANNOTATION ANNOTATION_ID="r" ANNOTATION_REF="down"><ANNOTATION_VALUE>low</ANNOTATION_VALUE>
</REF_ANNOTATION></ANNOTATION></TIER></ANNOTATION_DOCUMENT>""".format(
    "".join(f'<TIME_SLOT TIME_SLOT_ID="t{t}" TIME_VALUE="{t}"/>' for t in (0, 1500, 2500, 4000)),
    *(
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="{label}" TIME_SLOT_REF1="{start}" '
        f'TIME_SLOT_REF2="{end}"><ANNOTATION_VALUE>{label}</ANNOTATION_VALUE>'
        "</ALIGNABLE_ANNOTATION></ANNOTATION>"
        for label, start, end in map(
            str.split, ["wave t0 t1500", "clap t2500 t4000", "up t0 half", "down half t1500"]
        )
    ),
)
MARKS = [(10.5, "wave"), (12, "wave"), (12.5, "tap"), (13, "clap"), (14.5, "clap")]
PROJECT = {
    "behaviors_conf": {
        code: {"code": code, "type": "Point event" if code == "tap" else "State event"}
        for _, code in MARKS
    },
    "observations": {
        "first": {"file": {"1": ["/v/b.mp4"]}, "events": [[1, "", "tap", "", ""]]},
        "second": {
            "file": {"1": ["C:\\v\\a.mp4"], "2": []},
            "time offset": 10,
            "events": [[time, "", code, "", ""] for time, code in MARKS],
        },
    },
}


def task(kind, convert, name="/data/upload/3/0a1b2c3d-a.csv", number=1):
    regions = [
        {"from_name": "label", "value": {"start": convert(a), "end": convert(b), kind: [label]}}
        for label, a, b in EVENTS
    ]
    cancelled = {"result": [], "was_cancelled": True}
    return {"id": number, "data": {"file": name}, "annotations": [{"result": regions}, cancelled]}


FLAT = {
    "id": 1,
    "audio": "a.wav",
    "annotator": 1,
    "annotation_id": 1,
    "label": [{"start": start, "end": end, "labels": [label]} for label, start, end in EVENTS],
}
FRAMES = [
    {"value": {"ranges": [{"start": 10 * a + 1, "end": 10 * b}], "timelinelabels": [label]}}
    for label, a, b in EVENTS
]
FILES = {
    "audacity.txt": "0.5\t2.0\twave\n\\\t100.0\t900.0\n2.5\t2.5\ttap\n3,0\t4,5\tclap\r\n5\t6\t\n",
    "elan.eaf": EAF,
    "elan.txt": "hands\t\t00:00:00.500\t0.5\t00:00:02.000\t2.0\t00:00:01.500\t1.5\twave\n"
    "hands\t\t00:00:03.000\t3.0\t00:00:04.500\t4.5\t00:00:01.500\t1.5\tclap\n",
    "tiers.txt": "Begin Time - msec\tEnd Time - msec\thands\n500\t2000\twave\n3000\t4500\tclap\n",
    "project.boris": json.dumps(PROJECT),
    "aggregated.tsv": "Observation id\tSubject\tBehavior\tBehavior type\tStart (s)\tStop (s)\n"
    "o\tNo focal subject\twave\tSTATE\t0.500\t2.000\no\tNo focal subject\tclap\tSTATE\t3\t4.5\n",
    "tabular.csv": "Observation id,o,,\nTime offset (s),1.0,,\n,,,\nTime,Subject,Behavior,Status\n"
    "1.5,,wave,START\n3,,wave,STOP\n4,,clap,START\n4.2,,tap,POINT\n5.5,,clap,STOP\n",
    "playlist.csv": "Observation id,Source,Media duration (s),Behavior,Start (s),Stop (s)\n"
    + "".join(
        f"o,player #1:b.mp4;a.mp4,7.000;6.000,{label},{start + 7},{end + 7}\n"
        for label, start, end in [("tap", -5, -4), *EVENTS]
    ),
    "sound.json": json.dumps([task("labels", lambda t: t + 1, "b.wav", 2), task("labels", float)]),
    "flat.json": json.dumps([FLAT]),
    "flat.csv": pd.DataFrame([FLAT | {"label": json.dumps(FLAT["label"])}]).to_csv(index=False),
    "frames.json": json.dumps({"result": FRAMES, "task": {"data": {"video": "a.mp4"}}}),
}


def events_of(folder, name, content, recording=None, **options):
    written(folder, table() if recording is None else recording, "a.csv")
    written(folder, content, name)
    written(folder, f"imu;Annotations\na.csv;{name}\n", "recordings.csv")
    fz.make_manifest("events", folder / "recordings.csv", folder / "else/where/m.csv", **options)
    return pd.read_csv(folder / "else/where/m.csv")


@pytest.mark.parametrize("name", FILES)
def test_each_tool_gives_the_same_rows(name, tmp_path):
    rows = events_of(tmp_path, name, FILES[name], rate=10)
    assert list(rows) == ["id", "imu", "label", "start", "end"]
    assert rows.values[:, 1:].tolist() == [["../../a.csv", *event] for event in EVENTS]


@pytest.mark.parametrize(
    ("recording", "convert"),
    [
        (table(TIMES * 1000 + 700, "time_ms"), lambda t: 1000 * t + 700),
        (table(MOMENTS, "time"), lambda t: 1000 * (EPOCH + t)),
        (table(MOMENTS, "time"), lambda t: str(MOMENTS[round(50 * t)])),
        (table(), lambda t: round(50 * t)),
    ],
)
def test_regions_of_a_time_series_go_by_its_clock(recording, convert, tmp_path):
    content = json.dumps([task("timeserieslabels", convert)])
    assert events_of(tmp_path, "t.json", content, recording).values[:, 2:].tolist() == EVENTS


def test_tiers_and_points_are_taken_on_request(tmp_path, caplog):
    rows = events_of(tmp_path, "a.eaf", EAF, tiers="phases,effort")
    assert rows.values[:, 2:5].tolist() == [["up", 0.5, 1.25], ["down", 1.25, 2], ["low", 1.25, 2]]
    rows = events_of(tmp_path, "a.txt", FILES["audacity.txt"], points=0.5)
    assert rows.values[1, 2:].tolist() == ["tap", 2.25, 2.75]
    assert "Left out 1 event with no label" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "1\t2\twave\n3\tsoon\tclap\n", "line 2: 'soon' is not a time"),
        ("a.txt", "NaN\t2\twave\n3\t4\tclap\n", "line 1: 'NaN' is not a time"),
        ("a.txt", "2\t1\twave\n", "ends before"),
        ("a.txt", "just some notes\n", "no annotations in a known form"),
        ("a.eaf", EAF[:400], "cannot be read as annotations"),
        (
            "b.csv",
            "Time,Behavior,Status\n1,wave,START\n",
            "wave at 1 s lacks its start or its stop",
        ),
        ("a.json", json.dumps([task("labels", float, number=n) for n in (1, 2)]), "several of"),
        ("a.json", json.dumps([task("timeserieslabels", lambda t: 1e4 * t)]), "not within"),
    ],
)
def test_bad_annotations_name_their_row_and_cause(name, content, message, tmp_path):
    with pytest.raises(fz.DataError, match=f"row 0 .*{name}: .*{message}"):
        events_of(tmp_path, name, content)


@pytest.mark.parametrize("name", ["recordings.csv", "tabular.csv", "a.csv"])
def test_no_input_is_replaced(name, tmp_path):
    events_of(tmp_path, "tabular.csv", FILES["tabular.csv"])
    with pytest.raises(fz.OutputError, match="would replace"):
        fz.make_manifest("events", tmp_path / "recordings.csv", tmp_path / name, overwrite=True)
