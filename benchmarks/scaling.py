"""Time and peak memory of reading, as recordings grow in number and in length.

    python benchmarks/scaling.py

Each case runs in a process of its own, on generated files.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np

import fusionzoo as fz
from fusionzoo.data.infer import infer_spec
from fusionzoo.data.loader import path_problems
from fusionzoo.data.manifest import read_manifest

SPEC = fz.Spec({"video": fz.Video(112), "audio": fz.Audio(1280, multiple=4)}, 2, steps=16)


def write_video(path, seconds):
    """An 8 s H.264 and AAC clip, repeated without encoding it again."""
    with av.open(path, "w") as file:
        video = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=320, height=240)
        audio = file.add_stream("aac", 16000, layout="mono")
        texture = (
            np.random.default_rng(0)
            .integers(0, 255, (15, 20, 3), np.uint8)
            .repeat(16, 0)
            .repeat(16, 1)
        )
        pictures = [av.VideoFrame.from_ndarray(np.roll(texture, shift, 1)) for shift in range(200)]
        sound = av.AudioFrame.from_ndarray(
            np.sin(np.arange(128000, dtype="f4"))[None], "fltp", "mono"
        )
        sound.sample_rate, sound.pts = 16000, 0
        for index, picture in enumerate(pictures):
            picture.pts = index
        packets = [packet for frame in [*pictures, None] for packet in video.encode(frame)]
        packets += (audio.encode(sound) + audio.encode())[1:126]
        packets.sort(key=lambda packet: packet.dts * packet.time_base)
        for loop in range(seconds // 8):
            for packet in packets:
                copy, shift = av.Packet(bytes(packet)), int(8 * loop / packet.time_base)
                copy.pts, copy.dts, copy.time_base = (
                    packet.pts + shift,
                    packet.dts + shift,
                    packet.time_base,
                )
                copy.stream, copy.is_keyframe = packet.stream, packet.is_keyframe
                file.mux(copy)


def measure(case, folder, size):
    warm = {"video": folder / "8.mp4", "audio": folder / "8.mp4"}
    fz.prepare(SPEC, warm)
    start = time.perf_counter()
    if case == "seconds of video, one 5 s window":
        path = folder / f"{size}.mp4"
        fz.prepare(SPEC, {"video": path, "audio": path, "start": size - 7, "end": size - 2})
    elif case == "recordings":
        paths = [folder / f"{index}.link.mp4" for index in range(size)]
        assert not fz.check({"video": paths, "audio": paths}, SPEC).problems
    else:  # what MultimodalSequence does on opening, without importing TensorFlow
        manifest = read_manifest(folder / f"{size}.csv")
        assert not path_problems(manifest.rows, infer_spec(manifest).streams)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| {size:,} {case} | {time.perf_counter() - start:.2f} s | {peak:.0f} MB |")


def main(folder):
    for seconds in (8, 360, 3600):
        write_video(folder / f"{seconds}.mp4", seconds)
    for index in range(400):
        (folder / f"{index}.link.mp4").symlink_to("8.mp4")
    np.save(folder / "signal.npy", np.ones((100, 6)))
    for index in range(100_000):
        (folder / f"{index}.npy").symlink_to("signal.npy")
    for rows in (10_000, 100_000):
        lines = (f"{index}.npy,c{index % 50},s{index % 300}" for index in range(rows))
        (folder / f"{rows}.csv").write_text("\n".join(["imu,label,subject", *lines]))
    print("| Input | Time | Peak memory |\n|---|---|---|", flush=True)
    cases = {
        "seconds of video, one 5 s window": (360, 3600),
        "recordings": (40, 400),
        "manifest rows": (10_000, 100_000),
    }
    for case, sizes in cases.items():
        for size in sizes:
            cache = {"FUSIONZOO_CACHE": str(folder / f"cache{size}")}
            subprocess.run(
                [sys.executable, __file__, case, folder, str(size)],
                env=os.environ | cache,
                check=True,
            )


if len(sys.argv) > 1:
    measure(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
else:
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
