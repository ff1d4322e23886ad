"""The command line, from start to exit."""

import os
import statistics
import subprocess
import sys
import time

PRESET = "gethr.utd_skeleton_inertial"


def _run(*words, repeats=3):
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, words
        runs.append((time.perf_counter() - start, usage.ru_maxrss / 1024))
    return map(statistics.median, zip(*runs, strict=True))


def ours(folder):
    def command(*words, **options):
        return _run("-m", "fusionzoo", *words, **options)

    one, manifest = folder / "one.csv", folder / "manifest.csv"
    yield "`list`", *command("list")
    yield "`check`, 416 recordings", *command("check", manifest, repeats=1)
    yield "Importing TensorFlow, for comparison", *_run("-c", "import tensorflow", repeats=5)
    yield "`predict`, one recording", *command("predict", PRESET, one, repeats=5)
    yield "`predict`, 416 recordings", *command("predict", PRESET, manifest)
    for title, name in (("SavedModel", "served"), ("LiteRT", "m.tflite"), ("ONNX", "m.onnx")):
        yield f"`export` to {title}", *command("export", PRESET, folder / name, repeats=1)
        yield f"`predict` from {title}, one recording", *command("predict", folder / name, one)
    (folder / "hour.csv").write_text("inertial,inertial_rate\nhour.npy,50\n")
    yield (
        "`detect`, an hour of a sensor",
        *command("detect", PRESET, folder / "hour.csv", repeats=1),
    )
    training = "train", manifest, "--out", folder / "trained", "--epochs", 4
    yield "`train`, 312 recordings, 4 epochs", *command(*training, repeats=1)
    yield (
        "`evaluate`, 104 recordings",
        *command("evaluate", folder / "trained", manifest, repeats=1),
    )


CONTENDERS = [("fusionzoo", ours)]
