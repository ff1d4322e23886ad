"""Reading files."""

import cv2
import numpy as np

import fusionzoo as fz
from speed import once

SPEC = fz.Spec({"video": fz.Video(112)}, 2, steps=16)
CLIPS, CACHED = (
    "16 frames of 112 px from each of 100 videos of 8 s",
    "The same again, from the cache",
)
FLOW, WINDOW = "Flow at 16 steps of one video", "16 frames of a 5 s window in an hour of video"


def ours(folder):
    clips = {"video": sorted(folder.glob("*.link.mp4"))}
    fz.prepare(SPEC, {"video": folder / "8.mp4"})
    yield (
        WINDOW,
        lambda: fz.prepare(SPEC, {"video": folder / "3600.mp4", "start": 3000, "end": 3005}),
    )
    flow = fz.Spec({"flow": fz.Flow(112)}, 2, steps=16)
    yield FLOW, lambda: fz.prepare(flow, {"flow": folder / "8.mp4"})
    sound = fz.Spec({"audio": fz.Audio(2000, multiple=4)}, 2, steps=16)
    yield "The sound of one video", lambda: fz.prepare(sound, {"audio": folder / "8.mp4"})
    yield CLIPS, once(lambda: fz.prepare(SPEC, clips))
    yield CACHED, lambda: fz.prepare(SPEC, clips)


def tables(folder):
    yield (
        "`fz.check` of 416 skeletons and sensor tables",
        once(lambda: fz.check(folder / "manifest.csv")),
    )
    for rows in (1000, 100_000):
        opening, manifest = fz.MultimodalSequence, folder / f"{rows}.csv"
        yield f"Opening a manifest of {rows:,} rows", once(lambda: opening(manifest))  # noqa: B023


def _frames(path, first=0, count=None, with_previous=False):
    capture = cv2.VideoCapture(str(path))
    count = count or int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    if first:
        capture.set(cv2.CAP_PROP_POS_FRAMES, first)
    wanted, frames = ((np.arange(16) + 0.5) * count / 16).astype(int), []
    for index in range(wanted[-1] + 1):
        capture.grab()
        if index in wanted or (with_previous and index + 1 in wanted):
            frame = cv2.resize(capture.retrieve()[1], (171, 128), interpolation=cv2.INTER_AREA)
            frames.append(
                cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY if with_previous else cv2.COLOR_BGR2RGB)
            )
    return np.stack(frames)


def _flow(path):
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    estimator.setFinestScale(1)
    frames = _frames(path, with_previous=True)
    return [estimator.calc(*pair, None) for pair in zip(frames[::2], frames[1::2], strict=True)]


def opencv(folder):
    yield WINDOW, lambda: _frames(folder / "3600.mp4", 75000, 125)
    yield FLOW, lambda: _flow(folder / "8.mp4")
    for task in (CLIPS, CACHED):
        yield (
            task,
            once(
                lambda: np.stack(
                    [_frames(path)[:, 8:120, 30:142] for path in folder.glob("*.link.mp4")]
                )
            ),
        )


CONTENDERS = [("fusionzoo", ours), ("OpenCV", opencv), ("fusionzoo", tables)]
