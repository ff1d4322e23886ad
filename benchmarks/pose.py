"""How near pose is to MediaPipe's own, and how fast it is from a file and live.

python benchmarks/pose.py DATA/utd-mhad/RGB MODELS/pose_reference.npz
"""

import sys
import time
from pathlib import Path

import av
import numpy as np

import fusionzoo as fz

spec, reference = (
    fz.Spec({"pose": fz.Skeleton(33, source="video")}, 2, rate=15),
    np.load(sys.argv[2]),
)
errors, clips, spent = [], [], 0.0
fz.prepare(spec, {"video": np.ones((2, 64, 64, 3), np.uint8)})  # opens the model
for name, expected in reference.items():
    with av.open(path := next(Path(sys.argv[1]).glob(f"{name}.*"))) as file:
        rate = float(file.streams.video[0].average_rate)
        clips.append([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
    began = time.process_time()
    found = fz.prepare(spec.replace(rate=rate), {"video": path})["pose"][0]
    spent += time.process_time() - began
    errors.append(np.linalg.norm(found[::2][: len(expected)] - expected, axis=-1).mean())
frames = [frame.repeat(3, 0).repeat(3, 1) for clip in clips for frame in clip]
print(f"A joint lies {100 * np.mean(errors):.1f} cm from MediaPipe's")
print(f"From files: {1000 * spent / len(frames):.1f} ms of CPU a frame")

models = {"continuous, on pose": fz.build_gethr(spec.replace(task="continuous"))}
for title, model in (models | {"gethr.exercises": "gethr.exercises"}).items():
    live = fz.Live(model)
    for index, frame in enumerate(frames):
        began = time.perf_counter() if index == 100 else began  # once it has warmed up
        live.push("video", frame, index / 15)
    print(
        f"Live, {title}: {(len(frames) - 100) / (time.perf_counter() - began):.0f} frames a second"
    )
