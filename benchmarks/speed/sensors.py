"""A skeleton and a sensor, in a warm process."""

import itertools
from functools import partial

import numpy as np

import fusionzoo as fz
from speed import once

PRESET = "gethr.utd_skeleton_inertial"
TRAINING, ONE, ALL = (
    "Training on 312 recordings, with defaults",
    "One prepared sample",
    "416 prepared samples",
)


def _prepared(folder):
    spec = fz.Spec({"skeleton": fz.Skeleton(), "inertial": fz.Signal(6)}, 2, 64)
    return fz.prepare(spec, folder / "manifest.csv")


def ours(folder):
    load, predict = fz.load, fz.predict
    yield "`fz.load`", once(lambda: load(PRESET))
    model = load(PRESET)
    files = {"skeleton": folder / "wave_s1_t1.mat", "inertial": folder / "wave_s1_t1.csv"}
    yield "The first `fz.predict`", once(lambda: predict(model, files))
    yield "`fz.predict` on one recording's files", lambda: predict(model, files)
    inputs = _prepared(folder)
    lengths = itertools.cycle(range(30, 64))
    yield (
        "`fz.predict` on arrays of changing length",
        lambda: predict(
            model,
            {
                name: values[0, :length]
                for length in [next(lengths)]
                for name, values in inputs.items()
            },
        ),
    )
    yield "`fz.predict` on a manifest of 416", lambda: predict(model, folder / "manifest.csv")
    one = {name: values[:1] for name, values in inputs.items()}
    yield ONE, lambda: model.scores(one)
    yield ALL, lambda: model.scores(inputs)
    from fusionzoo.inference.exported import open_model

    for title, name in (("SavedModel", "1"), ("LiteRT", "m.tflite"), ("ONNX", "m.onnx")):
        yield f"{title}: exporting", once(partial(fz.export, model, folder / "exports" / name))
        export = open_model(folder / "exports" / name)
        yield f"{title}: one prepared sample", partial(export.scores, one)
        yield f"{title}: 416 prepared samples", partial(export.scores, inputs)


def training(folder):
    data = fz.MultimodalSequence(folder / "manifest.csv")
    yield TRAINING, once(lambda: fz.fit(fz.build_gethr(data.spec), data, verbose=False))


def rocket(folder, name):
    from aeon.classification import convolution_based

    inputs = _prepared(folder)
    series = np.concatenate([values.reshape(416, 64, -1) for values in inputs.values()], -1)
    series, labels = (
        np.ascontiguousarray(series.transpose(0, 2, 1), float),
        np.arange(312) // 13 % 4,
    )
    model = getattr(convolution_based, f"{name}Classifier")(n_jobs=-1)
    model.fit(series[:20], np.arange(20) % 2)  # compiles
    yield TRAINING, once(lambda: model.fit(series[:312], labels))
    yield ONE, lambda: model.predict(series[:1])
    yield ALL, lambda: model.predict(series)


CONTENDERS = [
    ("fusionzoo", ours),
    ("fusionzoo", training),
    *((name, rocket, name) for name in ("MiniRocket", "MultiRocket")),
]
