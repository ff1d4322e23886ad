"""Finding events in long recordings, offline and live."""

import keras
import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import fusionzoo as fz
from tests.helpers import SMALL


@pytest.fixture(scope="module")
def model(spans):
    keras.utils.set_random_seed(0)
    data = fz.MultimodalSequence(spans, {"task": "continuous"})
    model = fz.build_gethr(data.spec, **{key: 2 * size for key, size in SMALL.items()})
    fz.fit(model, data, epochs=70, verbose=False)
    return model


@pytest.fixture(scope="module")
def recording(spans):
    """A test subject's files, its true events, and its streams as (values, times)."""
    truth = pd.read_csv(spans).query("subject == 6")
    files = {name: spans.with_name(truth[name].iloc[0]) for name in ("skeleton", "inertial")}
    joints, table = (
        loadmat(files["skeleton"])["joints"].transpose(2, 0, 1),
        pd.read_csv(files["inertial"]),
    )
    streams = {
        "skeleton": (joints, np.arange(len(joints)) / 30),
        "inertial": (table.to_numpy()[:, 1:], table.time.to_numpy()),
    }
    return {**files, "skeleton_rate": 30}, truth, streams


def replay(live, streams, seconds):
    last = max(times[-1] for _, times in streams.values())
    for start in np.arange(0, last + seconds, seconds):
        for name, (values, times) in streams.items():
            low, high = np.searchsorted(times, [start - 1e-9, start + seconds - 1e-9])
            yield start + seconds, live.push(name, values[low:high], times[low:high])
    yield last, live.flush()


def test_it_finds_the_events_of_unseen_subjects(model, spans, recording, tmp_path):
    files, truth, _ = recording
    assert (truth.label == truth.label.shift()).any()
    found = fz.detect(model, files, probabilities=True)
    assert list(found.columns[:5]) == ["id", "start", "end", "label", "score"]
    assert found.label.tolist() == truth.label.tolist()
    assert np.abs(found.start.to_numpy() - truth.start).max() < 0.7
    part = fz.detect(model, {**files, "start": truth.start.iloc[3], "end": truth.end.iloc[5]})
    assert part.label.tolist() == truth.label[3:6].tolist()
    assert abs(part.start[0] - truth.start.iloc[3]) < 0.7

    result = fz.evaluate(model, spans, report=tmp_path / "report.html")
    assert (result["samples"], result["recordings"]) == (24, 2)
    assert result["edit_distance"] < 0.05
    assert result["segment_f1"] > 0.95
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("seconds", [0.07, 1.3, 100])
def test_live_gives_the_offline_scores_and_events_on_time(model, recording, seconds):
    files, _, streams = recording
    live = fz.Live(model)
    updates = list(replay(live, streams, seconds))
    offline = model.scores(fz.prepare(model, files))[0]
    assert np.allclose(np.concatenate([update.scores for _, update in updates]), offline, atol=1e-4)
    events = [(now, event) for now, update in updates for event in update.events]
    found = fz.detect(model, files)
    assert [event.label for _, event in events] == found.label.tolist()
    assert np.allclose([event.start for _, event in events], found.start, atol=1e-3)
    assert np.allclose([event.score for _, event in events], found.score, atol=1e-4)
    assert max(now - event.end for now, event in events) <= live.event_delay + seconds


def test_live_goes_on_while_a_sensor_is_silent_and_equals_offline_with_uneven_clocks(
    model, recording
):
    streams = dict(recording[2])
    values, times = streams["inertial"]
    times = times + np.random.default_rng(0).uniform(0, 0.008, len(times))
    times -= times[0]
    kept = ((times < 8) | (times > 20)) & ((times < 25) | (times > 25.2))
    streams["inertial"] = values[kept], times[kept]
    updates = list(replay(fz.Live(model), streams, 0.25))
    assert any(len(update.scores) for now, update in updates if 15 < now < 16)
    table = pd.DataFrame(values[kept], columns=model.spec.streams["inertial"].columns).assign(
        time=times[kept]
    )
    offline = model.scores(fz.prepare(model, {**recording[0], "inertial": table}))[0]
    assert np.allclose(np.concatenate([update.scores for _, update in updates]), offline, atol=1e-4)


def test_live_holds_only_recent_samples_and_refuses_bad_ones(model, recording):
    live, (values, times) = fz.Live(model), recording[2]["inertial"]
    for index in range(600):
        live.push("inertial", values[index], times[index])
    assert len(live._feeds.buffers["inertial"].times) < 150
    for arguments, message in [
        (("wrist", values[:2], times[:2]), "unknown stream"),
        (("inertial", values[:2], times[:2]), "backwards"),
        (("inertial", values[:2, :3], times[600:602]), "3 channels"),
        (("inertial", values[:2], times[600:603]), "one finite time"),
        (("inertial", values[:2], times[:2] + 1.7e9), "one clock"),
    ]:
        with pytest.raises(fz.DataError, match=message):
            live.push(*arguments)
    assert len(live.push("inertial", values[600:700], times[600:700]).scores)


@pytest.mark.slow
def test_every_export_scores_each_step_and_the_saved_model_runs_live(model, recording, tmp_path):
    files, _, streams = recording
    inputs, served = fz.prepare(model, files), fz.export(model, tmp_path / "1")
    live = np.concatenate([update.scores for _, update in replay(fz.Live(served), streams, 3)])
    assert np.allclose(live, model.scores(inputs)[0], atol=1e-4)
    assert fz.detect(served, files).label.tolist() == fz.detect(model, files).label.tolist()
    for name in ("m.tflite", "m.onnx"):
        scores = fz.inference.exported.open_model(fz.export(model, tmp_path / name)).scores(inputs)
        assert np.allclose(scores[0], live, atol=1e-4)


def test_a_clip_model_slides_a_window(gestures, spans, recording):
    keras.utils.set_random_seed(0)
    data = fz.MultimodalSequence(gestures, {"steps": 32})
    clips = fz.build_gethr(data.spec, method="nontemporal", stem_filters=32)
    fz.fit(clips, data, epochs=60, verbose=False)
    assert fz.evaluate(clips, spans, events=True)["edit_distance"] < 0.2
    files, _, streams = recording
    events = [
        event.label for _, update in replay(fz.Live(clips), streams, 0.5) for event in update.events
    ]
    assert events == fz.detect(clips, files).label.tolist()


def test_spans_that_cannot_be_learned_are_refused(model, spans):
    table = pd.read_csv(spans).query("split == 'train'")
    for name in ("skeleton", "inertial"):
        table[name] = [str(spans.with_name(file)) for file in table[name]]
    with pytest.raises(fz.DataError, match="each recording in one split"):
        fz.MultimodalSequence(table.assign(split=["test"] + ["train"] * 47), model.spec)
    with pytest.raises(fz.DataError, match="overlaps row"):
        fz.fit(model, pd.concat([table, table[:1]]))
    with pytest.raises(fz.SpecError, match=r"fz\.detect"):
        fz.predict(model, table)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("continuous", SMALL),
        ("single", SMALL),
        pytest.param(
            "single",
            {
                "recipe": "paper",
                "units": 8,
                "features": {"rgb": "alexnet", "flow": "alexnet"},
                "weights": None,
                "backbone_width": 0.01,
            },
            marks=pytest.mark.slow,
        ),
    ],
)
@pytest.mark.slow
def test_pictures_and_sound_run_live_as_they_do_offline(task, options):
    random = np.random.default_rng(0)
    streams = {
        "rgb": fz.Video(16),
        "flow": fz.Flow(16),
        "sound": fz.Audio(800, multiple=2),
        "body": fz.Skeleton(4),
    }
    model = fz.build_gethr(fz.Spec(streams, 3, rate=10, task=task), **options)
    frames = random.integers(0, 255, (50, 24, 24, 3), dtype=np.uint8)
    given = {
        "rgb": (frames, 25),
        "flow": (frames, 25),
        "sound": (random.normal(0, 0.1, 44100).astype(np.float32), 22050),
        "body": (random.normal(size=(60, 4, 3)), 30),
    }
    row = {
        key: value
        for name, (values, rate) in given.items()
        for key, value in ((name, values), (f"{name}_rate", rate))
    }
    offline = model.scores(fz.prepare(model, row))[0]
    timed = {
        name: (values, np.arange(len(values)) / rate) for name, (values, rate) in given.items()
    }
    scores = np.concatenate([update.scores for _, update in replay(fz.Live(model), timed, 0.13)])
    assert np.allclose(scores if task == "continuous" else scores[-1], offline, atol=1e-4)


def test_a_pushed_table_is_read_by_its_column_names(model, recording):
    table = pd.read_csv(recording[0]["inertial"])[:300]
    arrays, tables = (
        fz.Live(model, streams=["inertial"]).push("inertial", values, table.time).scores
        for values in (table.to_numpy()[:, 1:], table.iloc[:, ::-1])
    )
    assert len(arrays)
    assert np.array_equal(arrays, tables)
