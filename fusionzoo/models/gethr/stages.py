"""The GeThR-Net paper's stages around the main one: extractors before it, and SVMs after."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np

from fusionzoo import layers
from fusionzoo.models.base import FusionModel, classifier, stream_inputs
from fusionzoo.models.blueprint import Blueprint
from fusionzoo.models.gethr.extractors import SHALLOW
from fusionzoo.models.optimizers import TwoRateSGD
from fusionzoo.models.parts import Parts
from fusionzoo.models.recipe import Stage
from fusionzoo.models.registry import layers_in
from fusionzoo.models.stems import stem_of
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.survey import Gather

FRAMES_A_CLIP = 4
FRAME_RATE, NEW_LAYER_FACTOR, UPDATES_A_DECADE = 1e-3, 10.0, 10_000
# The paper gives neither. Without them, a few batches can silence the network or blow it up.
FC8_SPREAD, LONGEST_GRADIENT = 1e-3, 5.0
MOST_SVM_STEPS, SVM_COST = 20_000, 0.01
FREE_BIAS = 100  # liblinear penalises the bias too, unless its constant input is large


def paper_stages(model: FusionModel, main: Stage) -> list[Stage]:
    """Each frozen backbone that ends in fc6, and has an fc7 after it, is fine-tuned first."""
    frozen = model.frozen_backbones()
    tuned = [name for name, each in frozen.items() if _fc6(each) and model.part(name, "fc7")]
    main = replace(main, learner=partial(_with_fixed_fc7, tuned), then=_fit_svms)
    return [*(_extractor_stage(name, model.spec.task) for name in tuned), main]


def _extractor_stage(name: str, task: str) -> Stage:
    return Stage(
        f"Fine-tuning the {name} extractor",
        lambda progress, epoch, update: 0.1 ** (update // UPDATES_A_DECADE),
        augment=True,
        learner=partial(_on_frames, name),
        takes=lambda row: name in row.cells and (bool(row.label) or task == "multi"),
        tunes=name,
    )


def _fc6(each: Any) -> Any:
    dense, activation = each.model.layers[-2:]
    return dense if isinstance(dense, keras.layers.Dense) and activation.name == "fc6" else None


@contextmanager
def _with_fixed_fc7(streams: list[str], model: FusionModel) -> Iterator[FusionModel]:
    learning = [layer for name in streams if (layer := model.part(name, "fc7")).trainable]
    try:
        for layer in learning:
            layer.trainable, model.train_function = False, None
        yield model
    finally:
        for layer in learning:
            layer.trainable, model.train_function = True, None


@contextmanager
def _on_frames(name: str, model: FusionModel) -> Iterator[FusionModel]:
    try:
        with layers_in(model.precision):
            frames = _frame_classifier(name, model)
        yield frames
    finally:
        model.backbones[name].set_learning(False)


def _frame_classifier(name: str, model: FusionModel) -> FusionModel:
    """A stream's extractor with an fc8, on a few frames a clip. It shares the model's layers.

    fc6 learns at 0.001 and the new layers at 0.01. For flow, every layer learns at 0.001.
    """
    stream, parts = model.spec.streams[name].replace(multiple=1), Parts()
    each = model.backbones[name]
    task = "multi" if model.spec.task == "multi" else "single"
    spec = model.spec.replace(streams={name: stream}, steps=FRAMES_A_CLIP, task=task)
    inputs, stem, fc6 = stream_inputs(spec), stem_of(stream, parts.of(name)), _fc6(each)
    mask, values = layers.Presence()(inputs[name]), inputs[name]
    if spectrogram := model.part(name, "spectrogram"):
        values = spectrogram(values)
    network = keras.Model(each.model.input, fc6.input)
    convolutions = layers.EachFrame(network, name=stem.own("backbone"))
    convolutions.set_learning(stem.tunes_every_layer)
    fc6.trainable = True
    features = convolutions([model.part(name, "input")([values, mask]), mask])
    mask, values = layers.Presence()(features), fc6(layers.Filled()(features))
    fc7, fc8 = model.part(name, "fc7"), model.spec.steps and model.part(name, "scores")
    values = fc7(model.part(name, "fc6-dropout")(keras.layers.ReLU()(values)))
    fc8 = fc8 or classifier(spec, stem.own)
    components = {name: [fc8(keras.layers.Dropout(stem.frame_dropout)(values)), mask]}
    blueprint = Blueprint("gethr", spec, model.blueprint.options)
    frames = FusionModel.combining(inputs, components, parts, blueprint)
    factor = 1.0 if stem.tunes_every_layer else NEW_LAYER_FACTOR
    options = {"momentum": 0.9, "global_clipnorm": LONGEST_GRADIENT}
    optimizer = TwoRateSGD.favouring(fc7.weights + fc8.weights, factor, FRAME_RATE, **options)
    frames.compile_like(frames, optimizer=optimizer)
    _start_undecided(fc8)
    return frames


def _start_undecided(fc8: Any) -> None:
    """Random scores are sure and wrong, and the quickest cure is to switch the features off."""
    kernel, bias = fc8.get_weights()
    if fc8.trainable and kernel.any() and not bias.any():  # it has never trained
        fc8.set_weights([kernel * (FC8_SPREAD / kernel.std()), bias])


def _fit_svms(model: FusionModel, data: Batches, gather: Gather) -> None:
    """Linear SVMs on each step's MFCC or skeleton features, folded into their last layer."""
    options = model.blueprint.options
    if options["stem_filters"] or options["look_ahead"]:
        return
    for name in model.spec.streams:
        if options["features"][name] in SHALLOW and (head := model.part(name, "scores")):
            reader = keras.Model(model.input[name], head.input)
            own = zip(*_steps(reader, data, name, MOST_SVM_STEPS // len(gather(None))), strict=True)
            features, truth = (np.concatenate(gather(np.concatenate(part))) for part in own)
            head.set_weights(_linear_svms(features, truth > 0, model.spec.task))


def _steps(reader: Any, data: Batches, name: str, most: int) -> Iterator[tuple[np.ndarray, ...]]:
    random = np.random.default_rng(data.seed)
    for inputs, truth, *_ in data:
        features = np.asarray(reader.predict_on_batch(inputs[name]), np.float32)
        truth = truth.reshape(len(truth), -1, truth.shape[-1])
        truth = np.broadcast_to(truth, (*features.shape[:2], truth.shape[-1]))
        present = features.any(-1)
        chosen = random.permutation(present.sum())[: math.ceil(most / len(data))]
        yield features[present][chosen], truth[present][chosen]


def _linear_svms(features: np.ndarray, truth: np.ndarray, task: str) -> list[np.ndarray]:
    """One class against the rest, with margins scaled so that they make good probabilities."""
    from scipy import optimize, special
    from sklearn.svm import LinearSVC

    options = {"C": SVM_COST}
    if task == "single":
        # Steps at rest have their clip's label too, and a close fit learns who rests how.
        # Only the classes' order counts here, so the margins may shrink as far as they like.
        options = {"C": 1 / max(len(features), 1), "intercept_scaling": FREE_BIAS}
    kernel, bias = np.zeros((features.shape[1], truth.shape[1])), np.where(truth.all(0), 2.0, -2.0)
    for index in np.flatnonzero(truth.any(0) & ~truth.all(0)):
        svm = LinearSVC(dual=False, tol=1e-2, **options).fit(features, truth[:, index])
        kernel[:, index], bias[index] = svm.coef_[0], svm.intercept_[0]
    margins = features @ kernel + bias

    def cost(scale: float) -> float:
        if task == "multi":
            return float(-special.log_expit(scale * np.where(truth, margins, -margins)).sum())
        return float(-special.log_softmax(scale * margins, axis=1)[truth].sum())

    scale = optimize.minimize_scalar(cost, bounds=(0.5, 6)).x
    return [scale * kernel, scale * bias]
