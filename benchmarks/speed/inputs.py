"""Writes the inputs that the benchmarks read."""

import sys
from pathlib import Path

import av
import numpy as np
import pandas as pd

from fusionzoo.datasets.synthetic import write_long_recordings, write_recordings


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


def write_all(folder):
    for seconds in (8, 64, 3600):
        write_video(folder / f"{seconds}.mp4", seconds)
    for index in range(100):
        (folder / f"{index}.link.mp4").symlink_to("8.mp4")
    table = pd.read_csv(write_recordings(folder, subjects=8, takes=13, seed=1))
    table[:1].to_csv(folder / "one.csv", index=False)
    write_long_recordings(folder, seed=1)
    minute = pd.read_csv(folder / "long_s1.csv").to_numpy()[:, 1:]
    for name, seconds in (("minutes", 360), ("hour", 3600)):
        np.save(folder / f"{name}.npy", np.resize(minute, (50 * seconds, 6)))
    for rows in (1000, 100_000):
        table.sample(rows, replace=True).drop(columns="id").to_csv(
            folder / f"{rows}.csv", index=False
        )


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
