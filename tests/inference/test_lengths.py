"""Recordings of other lengths and frame rates than those of training."""

import keras
import numpy as np
import pandas as pd
import pytest

import fusionzoo as fz
from tests.helpers import SMALL, prepared
from tests.media import write_video

RATE, PACES = 25, {"standing": 0.0, "walking": 0.9, "running": 2.4}


def activity(name, seconds, random):
    time = np.arange(round(seconds * RATE))[:, None] / RATE
    angle = 2 * np.pi * PACES[name] * random.uniform(0.95, 1.05) * time + random.uniform(0, 7)
    swing = 0.3 * PACES[name] * np.sin(angle + np.arange(3))
    return np.array([0, 1, 0]) + swing + random.normal(0, 0.03, swing.shape)


def trained(rows, overrides=None, epochs=25, **options):
    keras.utils.set_random_seed(0)
    data = fz.MultimodalSequence(rows, overrides)
    model = fz.build_gethr(data.spec, method="nontemporal", **SMALL)
    fz.fit(model, data, epochs=epochs, verbose=False, **options)
    return model


def windows(clock):
    random, labels = np.random.default_rng(0), [*PACES] * 16
    return {"imu": [activity(name, 4, random) for name in labels], "label": labels, **clock}


@pytest.mark.parametrize(
    ("clock", "spec"),
    [({"imu_rate": [RATE] * 48}, None), ({}, None), ({"imu_rate": [RATE] * 48}, {"rate": 12})],
)
@pytest.mark.slow
def test_a_model_of_windows_slides_over_ten_minutes(clock, spec):
    model, random = trained(windows(clock), spec), np.random.default_rng(1)
    half = np.concatenate([activity("walking", 30, random), activity("running", 30, random)])
    running = activity("running", 600, random)
    rows = {"imu": [running, running[:100], running[:1], half], **dict.fromkeys(clock, RATE)}
    found = fz.predict(model, rows, notes=True, probabilities=True)
    assert found.label[:2].tolist() == ["running"] * 2
    assert found.score[:2].min() > 0.6 > found.score[3] > 0.1 > found.score[2]
    assert found.note.str.contains("shorter").tolist() == [False, False, True, False]
    assert np.allclose(found.filter(like="p_").sum(axis=1), 1, atol=1e-5)


def test_the_user_may_say_that_clips_are_gestures():
    model = trained(windows({}), epochs=1, ongoing=False)
    found = fz.predict(
        model, {"imu": activity("running", 60, np.random.default_rng(1))}, notes=True
    )
    assert "longer" in found.note[0]


@pytest.mark.slow
def test_a_model_of_gestures_doubts_odd_lengths_and_goes_on(gestures, tmp_path):
    table = pd.read_csv(gestures)
    table = table.assign(inertial=[gestures.with_name(name) for name in table.inertial])
    model = trained(table[["inertial", "label", "subject"]])
    one = pd.read_csv(table.inertial[0])
    seconds = one.iloc[-1, 0] + one.iloc[1, 0]
    minute = pd.concat(
        [one.assign(**{one.columns[0]: one.iloc[:, 0] + n * seconds}) for n in range(30)]
    )
    for name, own in (("minute", minute), ("sample", one[:1]), ("few", one[:4])):
        own.to_csv(tmp_path / f"{name}.csv", index=False)
    files = [table.inertial[0], *(tmp_path / f"{name}.csv" for name in ("minute", "sample", "few"))]
    for each in (model, fz.export(model, tmp_path / "m.onnx")):
        found = fz.predict(each, {"inertial": files}, notes=True)
        assert found.score[0] > 0.5
        assert found.score[1:].max() < 0.1
        assert found.note.str.contains("detect").tolist() == [False, True, True, True]


def beep(pitch, seconds, at, random):
    sound = random.normal(0, 0.002, round(8000 * seconds)).astype(np.float32)
    sound[round(8000 * at) :][:1600] += 0.3 * np.sin(np.arange(1600) * pitch)
    return sound


@pytest.mark.parametrize("at", [0.0, 41.3, 100.77, 179.8])
def test_a_short_sound_reaches_the_model_wherever_it_lies(at):
    sound = beep(0.3, 180, at, np.random.default_rng(0))
    assert np.abs(prepared(fz.Audio(), sound, steps=64, x_rate=8000)).max() > 0.25


def test_the_windows_of_long_clips_meet():
    rows = {"sound": [np.ones(180 * 8000, np.float32)] * 2, "sound_rate": [8000] * 2}
    spec = fz.MultimodalSequence(rows, kinds={"sound": "audio"}).spec
    assert np.prod(spec.input_shape("sound")) >= 180 * 16000


@pytest.mark.slow
def test_a_short_sound_is_found_in_minutes_of_quiet():
    random, pitches = np.random.default_rng(0), {"low": 0.3, "high": 1.5}
    labels = [*pitches] * 20
    clips = [beep(pitches[name], 1, random.uniform(0, 0.8), random) for name in labels]
    model = trained({"audio": clips, "audio_rate": [8000] * 40, "label": labels})
    long = [beep(pitch, 120, 77.7, random) for pitch in pitches.values()]
    found = fz.predict(model, {"audio": long, "audio_rate": 8000})
    assert found.label.tolist() == [*pitches]
    assert found.score.min() > 0.5


@pytest.mark.parametrize("stack", [1, 3])
def test_flow_is_the_same_at_any_frame_rate(tmp_path, stack):
    def flow(rate, **options):
        x = np.arange(96) - 20 * np.arange(2 * rate)[:, None, None] / rate
        y = np.arange(96)[:, None]
        frames = 128 + 50 * np.sin(x / 4) * np.cos(y / 5) + 40 * np.sin((x + y) / 7)
        path = write_video(
            tmp_path / f"{rate}.mp4", np.stack([frames] * 3, -1).astype("u1"), rate=rate
        )
        stream = fz.Flow((96, 96), resize=(96, 96), stack=stack, **options)
        return np.median(prepared(stream, path)[..., ::2], (0, 1, 2))

    for rate in (10, 25, 30, 60):
        assert flow(rate) == pytest.approx([20 / 25] * stack, rel=0.12)
    assert flow(10, frame_rate=None) == pytest.approx([20 / 10] * stack, rel=0.12)


def test_stored_specs_keep_their_flow_and_sound():
    stored = fz.Spec({"flow": fz.Flow(), "sound": fz.Audio()}, 2, 4).to_dict()
    del stored["streams"][0]["frame_rate"], stored["streams"][1]["loudest"]
    flow, sound = fz.Spec.from_dict(stored).streams.values()
    assert (flow.frame_rate, sound.loudest) == (None, False)
