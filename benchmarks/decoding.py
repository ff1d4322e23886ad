"""Loading video, beside an OpenCV loop that reads the same frames.

    python benchmarks/decoding.py DATA_FOLDER

Both give 16 evenly spaced frames a clip, scaled to 128 x 171 and cropped to 112 x 112 RGB. The
loader's first pass also decodes the half steps that augmentation uses, and fills its cache.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import fusionzoo as fz

SPEC = fz.Spec({"video": fz.Video(112)}, 2, steps=16)


def opencv(paths):
    for path in paths:
        capture = cv2.VideoCapture(str(path))
        count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        wanted, frames = ((np.arange(16) + 0.5) * count / 16).astype(int), []
        for index in range(wanted[-1] + 1):
            capture.grab()
            if index in wanted:
                frame = cv2.resize(capture.retrieve()[1], (171, 128), interpolation=cv2.INTER_AREA)
                frames.append(cv2.cvtColor(frame[8:120, 30:142], cv2.COLOR_BGR2RGB))
        np.stack(frames)


def loader(paths):
    for _ in fz.MultimodalSequence({"video": paths}, SPEC):
        pass


def milliseconds(read, paths):
    start = time.perf_counter()
    read(paths)
    return 1000 * (time.perf_counter() - start) / len(paths)


data = Path(sys.argv[1])
print("| Clips | OpenCV | First pass | Later passes |\n|---|---|---|---|")
for name, pattern in (("GRID", "grid/s1/*"), ("UTD-MHAD", "utd-mhad/RGB/*")):
    clips, runs = sorted(data.glob(pattern))[:160], []
    for _ in range(4):
        with tempfile.TemporaryDirectory() as os.environ["FUSIONZOO_CACHE"]:
            runs.append([milliseconds(read, clips) for read in (opencv, loader, loader)])
    # The first run pays for imports.
    peer, first, later = map(statistics.median, zip(*runs[1:], strict=True))
    print(
        f"| {name} | {peer:.1f} ms | {first:.1f} ms ({peer / first:.1f}x) | "
        f"{later:.2f} ms ({peer / later:.0f}x) |"
    )
