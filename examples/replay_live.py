"""Replay a video through `fz.Live`, as a camera and a microphone would deliver it.

    python examples/replay_live.py VIDEO [MODEL]

The model is `gethr.grid_continuous` by default, or any other whose streams all come from a video.
"""

import heapq
import sys
import time

import av

import fusionzoo as fz


def arrivals(path):
    """Each frame and each chunk of sound as `(time, values, rate)`, in the order of their times."""
    to_mono = av.AudioResampler("flt", "mono")
    with av.open(path) as pictures, av.open(path) as sound:
        frames = (
            (frame.time, frame.to_ndarray(format="rgb24"), None)
            for frame in pictures.decode(video=0)
        )
        chunks = (
            (chunk.time, to_mono.resample(chunk)[0].to_ndarray()[0], chunk.sample_rate)
            for chunk in sound.decode(audio=0)
        )
        yield from heapq.merge(frames, chunks, key=lambda arrival: arrival[0])


def show(update, now):
    for event in update.events:
        print(f"at {now:.2f} s: {event.label} ({event.start:.2f} to {event.end:.2f} s)", flush=True)


live = fz.Live(sys.argv[2] if len(sys.argv) > 2 else "gethr.grid_continuous")
print(f"Events are reported about {live.event_delay:.2f} s after they end.")
began = time.monotonic()
for now, values, rate in arrivals(sys.argv[1]):
    time.sleep(max(0, began + now - time.monotonic()))
    for name, stream in live.spec.streams.items():
        if (stream.kind == "audio") == (rate is not None):
            show(live.push(name, values, now, rate=rate), now)
show(live.flush(), now)
