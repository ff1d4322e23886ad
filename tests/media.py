"""Writes the video and sound files that tests read."""

from fractions import Fraction

import av
import numpy as np

BITS = 10


def numbered(count, height=48, width=80):
    """Frames whose columns spell their index in binary, so that lossy codecs keep it."""
    bits = (np.arange(count)[:, None] >> np.arange(BITS)) & 1
    row = np.repeat(40 + 170 * bits, width // BITS, axis=1).astype(np.uint8)
    return np.broadcast_to(row[:, None, :, None], (count, height, width, 3))


def numbers_of(frames):
    middles = ((np.arange(BITS) + 0.5) * frames.shape[2] / BITS).astype(int)
    return ((frames[:, frames.shape[1] // 2, middles, 0] > 125) << np.arange(BITS)).sum(1).tolist()


def write_video(
    path,
    frames,
    *,
    codec="libx264",
    rate=25,
    times=None,
    pixels="yuv420p",
    options=None,
    rotation=0,
    sound=None,
    sound_start=0.0,
    sound_codec="aac",
    container_options=None,
):
    with av.open(str(path), "w", options=container_options or {}) as container:
        track = container.add_stream(codec, rate=rate, options=options or {})
        encoder = track.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = pixels
        if codec != "libx264":
            encoder.bit_rate = 2_000_000
        base = Fraction(1, rate if times is None else 1000)
        encoder.time_base = base
        if rotation:
            track.set_display_rotation(rotation)
        if sound is not None:
            audio = container.add_stream(sound_codec, rate=48000, layout="mono")
        packets = []
        for index, array in enumerate(frames):
            layout = (
                "gray16le" if array.dtype == np.uint16 else "rgb24" if array.ndim == 3 else "gray"
            )
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(array), format=layout)
            frame.pts, frame.time_base = (
                index if times is None else round(1000 * times[index]),
                base,
            )
            packets += track.encode(frame)
        packets += track.encode()
        if sound is not None:
            packets += _sound_packets(audio, sound[None], 48000, sound_start)
        container.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def _sound_packets(track, channels, rate, start=0.0):
    layout = "mono" if len(channels) == 1 else "stereo"
    frame = av.AudioFrame.from_ndarray(channels.astype(np.float32), format="fltp", layout=layout)
    frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(start * rate)
    return track.encode(frame) + track.encode()


def write_sound(path, samples, rate, codec="pcm_s16le", channels=1):
    with av.open(str(path), "w") as container:
        track = container.add_stream(codec, rate=rate, layout="mono" if channels == 1 else "stereo")
        container.mux(_sound_packets(track, np.tile(samples, (channels, 1)), rate))
    return path


def chirp(seconds, rate):
    time = np.arange(round(seconds * rate)) / rate
    return 0.5 * np.sin(2 * np.pi * (200 * time + 300 * time**2 / seconds))
