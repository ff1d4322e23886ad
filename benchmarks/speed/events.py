"""Detecting, and `Live`."""

import itertools
from functools import partial

import av
import numpy as np

import fusionzoo as fz
from speed import once

GRID = "gethr.grid_continuous"


def _sensor_model():
    return fz.build_gethr(
        fz.Spec(
            {"inertial": fz.Signal(6, multiple=4), "skeleton": fz.Skeleton(multiple=3)},
            20,
            rate=10,
            task="continuous",
        )
    )


def sensor(folder):
    for title, model in (
        ("A continuous sensor model", _sensor_model()),
        ("A clip model", fz.load("gethr.utd_skeleton_inertial")),
    ):
        fz.detect(model, {"inertial": folder / "long_s1.csv"})
        for length, name in (("6 minutes", "minutes"), ("an hour", "hour")):
            row = {"inertial": folder / f"{name}.npy", "inertial_rate": 50}
            yield f"{title}: `fz.detect` on {length}", once(partial(fz.detect, model, row))


def live_sensor(folder):
    live, steps = fz.Live(_sensor_model()), itertools.count()
    readings, joints = (
        np.load(folder / "minutes.npy")[:5],
        np.random.default_rng(0).normal(size=(3, 20, 3)),
    )

    def step():
        time = next(steps) / 10
        live.push("inertial", readings, time, rate=50)
        return live.push("skeleton", joints, time, rate=30)

    for _ in range(30):
        step()
    yield "`Live`: one step of a model of two sensors, with both pushes", step


def media(folder):
    model = fz.load(GRID)
    with av.open(folder / "8.mp4") as file:
        frames = [
            frame.to_ndarray(format="rgb24", width=360, height=288)
            for frame in file.decode(video=0)
        ]
    live, steps, sound = (
        fz.Live(model),
        itertools.count(),
        np.random.default_rng(0).normal(0, 0.1, 1764).astype("f4"),
    )

    def step():
        index = next(steps)
        for name in ("video", "flow"):
            live.push(name, frames[index % len(frames)], index / 25)
        live.push("audio", sound, index / 25, rate=44100)

    for _ in range(30):
        step()
    yield f"`{GRID}`: 40 ms of picture and sound through `Live`", step
    for title, name, end in (
        ("8 s", "8", 8),
        ("8 s", "8", 8),
        ("a minute", "64", 60),
        ("5 minutes", "3600", 300),
    ):
        row = {**dict.fromkeys(model.spec.streams, folder / f"{name}.mp4"), "end": end}
        yield f"`{GRID}`: `fz.detect` on {title}", once(partial(fz.detect, model, row))


CONTENDERS = [("fusionzoo", each) for each in (sensor, live_sensor, media)]
