"""GRID's held-out sentences, and how a model does on them as .mpg files, with and without noise.

    python benchmarks/grid.py split GRID_FOLDER grid-split.csv
    python benchmarks/grid.py score grid-split.csv OUT MODEL [MODEL ...]

`split` marks 100 sentences as test and 40 as val. `score` writes the test sentences as the corpus
publishes them (MPEG-1, with 44.1 kHz MP2 stereo), and again with white noise as loud as the speech.
"""

import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pandas as pd

import fusionzoo as fz

RATE, STREAMS = 44100, ["video", "flow", "audio"]


def split(root, out):
    table = fz.make_manifest("grid", root)
    sentences = np.random.default_rng(1).permutation(sorted(set(table.video)))
    marks = {**dict.fromkeys(sentences[:100], "test"), **dict.fromkeys(sentences[100:140], "val")}
    table.assign(split=table.video.map(marks).fillna("train")).to_csv(out, index=False)


def as_mpg(source, path, speech, random):
    """With `random`, noise is added at the sound's own rate, at 0 dB over the `speech` span."""
    with av.open(source) as file:
        frames = list(file.decode(video=0))
    with av.open(source) as file:
        rate = file.streams.audio[0].codec_context.sample_rate
        sound = np.concatenate([frame.to_ndarray().mean(0) for frame in file.decode(audio=0)])
    if random:
        level = sound[round(speech[0] * rate) : round(speech[1] * rate)].std()
        sound = sound + random.normal(0, level, len(sound))
        sound /= max(1, np.abs(sound).max())
    with av.open(path, "w", format="mpeg") as file:
        video, audio = file.add_stream("mpeg1video", 25), file.add_stream("mp2", RATE)
        codec = video.codec_context
        codec.width, codec.height, codec.bit_rate = frames[0].width, frames[0].height, 1_000_000
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base, frame.pict_type = index, Fraction(1, 25), 0
            file.mux(video.encode(frame))
        wave = av.AudioFrame.from_ndarray(
            np.tile(sound.astype(np.float32), (2, 1)), "fltp", "stereo"
        )
        wave.sample_rate, wave.pts, wave.time_base = rate, 0, Fraction(1, rate)
        file.mux([*video.encode(), *audio.encode(wave), *audio.encode()])


def score(manifest, out, *models):
    table = pd.read_csv(manifest, keep_default_na=False).query("split == 'test'")
    for condition, random in (("clean", None), ("0 dB", np.random.default_rng(0))):
        folder, copy = Path(out, condition).absolute(), table.copy()
        folder.mkdir(parents=True, exist_ok=True)
        for source, words in table.groupby("video"):
            path = folder / f"{Path(source).stem}.mpg"
            if not path.exists():
                as_mpg(source, path, (words.start.min(), words.end.max()), random)
            copy.loc[words.index, STREAMS] = str(path)
        for model in models:
            result = fz.evaluate(model, copy)
            print(condition, model, *result.lines()[0], result.scope(), sep=" | ")


if __name__ == "__main__":
    {"split": split, "score": score}[sys.argv[1]](*sys.argv[2:])
