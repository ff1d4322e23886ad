"""Frozen backbones: their features are computed once, and the rest of the model trains on those."""

import functools
import hashlib
import inspect
import itertools
import json
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from fusionzoo.kinds import kind_of, spread_views
from fusionzoo.layers.base import layers_within, on_tensorflow
from fusionzoo.manifest.rows import Row
from fusionzoo.models.parts import Parts
from fusionzoo.parallel import in_parallel, progress
from fusionzoo.pipeline.batches import Batches
from fusionzoo.pipeline.loader import TRAINING_BYTES, Loader
from fusionzoo.pipeline.views import Sample
from fusionzoo.streams import Features

if TYPE_CHECKING:
    from fusionzoo.models.base import FusionModel

VIEWS = 3
MIRRORED_VIEW = 1


class Frozen:
    """A model cut behind its frozen backbones. `head` shares the layers that are left, and takes
    the features of a few fixed views. Those go to the disk cache too, for later runs.
    """

    def __init__(self, model: FusionModel, loader: Loader, mirror: bool, cut: bool = True) -> None:
        self.model, self.head, self.loader, self.mirror = model, model, loader, mirror
        self.cuts = {name: each.output for name, each in model.frozen_backbones().items() if cut}
        features = {
            name: Features(self.cuts[name].shape[-1], multiple=own.multiple, steps=own.steps)
            for name, own in model.spec.streams.items()
            if name in self.cuts
        }
        self.spec = model.spec.with_streams(features)
        self._views: dict[tuple[Row, int], dict[str, Any]] = {}
        self._free = TRAINING_BYTES
        has_crops = any(kind_of(model.spec.streams[name]).has_crops for name in self.cuts)
        self._count = VIEWS if has_crops else 1 + mirror
        if self.cuts:
            inputs, blueprint = model.input | self.cuts, replace(model.blueprint, spec=self.spec)
            with warnings.catch_warnings(action="ignore"):  # that a cut is not named as its stream
                self.head = type(model)(inputs, model.output, blueprint, Parts())
            self.head.look_as(model, inputs)
            model.compile_like(self.head, optimizer=model.optimizer)

    @functools.cached_property
    def _fronts(self) -> dict[str, tuple[keras.Model, Any]]:
        """With their keys in the cache. Made late, since a checkpoint may change their weights."""
        fronts = {name: keras.Model(self.model.input[name], cut) for name, cut in self.cuts.items()}
        for name, front in fronts.items():
            if self.model.spec.streams[name].encoder and self.spec.steps:
                front.compile(jit_compile=on_tensorflow())  # a third faster, for a transformer
        return {
            name: (front, (self.model.backbones[name].digest(), _architecture(front)))
            for name, front in fronts.items()
        }

    def reading(self, data: Batches) -> Batches:
        """The same rows, as the head takes them."""
        if not self.cuts:
            return data
        views = range(self._count if data.augment else 1)
        pairs = itertools.product(data.loaded_rows, views)
        wanted = [pair for pair in pairs if pair not in self._views]
        # The first is traced. An encoder needs several clips at once to keep the cores busy.
        are_small = all(self.model.spec.streams[name].encoder for name in self.cuts)
        alone = 1 if are_small and self.spec.steps else len(wanted)

        def compute(pair: tuple[Row, int]) -> Sample:
            return self._compute(*pair)

        done = itertools.chain(map(compute, wanted[:alone]), in_parallel(compute, wanted[alone:]))
        for _ in progress(done, len(wanted), "Running the backbone", " views"):
            pass
        return replace(data, substitute=self, mirror=False)

    def fit(self, call: dict[str, Any]) -> Any:
        """Keras's own `fit` of the head, on the model's behalf."""
        given = call.get("callbacks") or []
        callbacks = OnBehalf(getattr(given, "callbacks", given), self.model)
        self.model.history = keras.Model.fit(self.head, **call | {"callbacks": [callbacks]})
        return self.model.history

    def load(self, rows: Sequence[Row], random: np.random.Generator | None) -> list[Sample]:
        views = random.integers(self._count, size=len(rows)).tolist() if random else [0] * len(rows)
        return list(map(self._recall, rows, views, strict=True))

    def _compute(self, row: Row, view: int) -> Sample:
        [stored], cache, sample, kept = self.loader.load([row]), self.loader.cache, {}, {}
        for name, stream in self.loader.spec.streams.items():
            kind, values = kind_of(stream), stored[name][None]
            values = kind.mirrored(values) if self.mirror and view == MIRRORED_VIEW else values
            sample[name] = kept[name] = values[0]
            if name not in self.cuts:
                continue
            front, identity = self._fronts[name]
            seen = spread_views(VIEWS)[view * kind.has_crops]
            inputs = np.ascontiguousarray(kind.view(values, seen))
            key: Any = (identity, inputs.shape, hashlib.sha256(inputs.data).hexdigest())
            if (features := cache.get(key)) is None:
                cache.put(key, features := np.asarray(front.predict_on_batch(inputs)[0], "f4"))
            self._free -= features.nbytes
            is_held = self._free > 0 or not cache.limit
            sample[name], kept[name] = features, features if is_held else key
        self._views[row, view] = kept
        return sample

    def _recall(self, row: Row, view: int) -> Sample:
        cache, kept = self.loader.cache, self._views[row, view]
        sample: Any = {k: cache.get(v) if isinstance(v, tuple) else v for k, v in kept.items()}
        is_whole = all(values is not None for values in sample.values())
        return sample if is_whole else self._compute(row, view)


class OnBehalf(keras.callbacks.CallbackList):
    """A user's callbacks, which see the whole model while a part of it trains."""

    def __init__(self, callbacks: Sequence[Any], whole: Any) -> None:
        super().__init__(list(callbacks), model=whole)
        self.whole, whole.stop_training = whole, False

    def set_model(self, model: Any) -> None:
        self.training_model = model
        if not hasattr(self, "whole"):
            super().set_model(model)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        super().on_epoch_end(epoch, logs)
        self.training_model.stop_training |= self.whole.stop_training

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        super().on_train_batch_end(batch, logs)
        self.training_model.stop_training |= self.whole.stop_training


def _architecture(model: keras.Model) -> str:
    """A digest of its layers, their settings, code and links, whatever they are named."""
    text = json.dumps(keras.saving.serialize_keras_object(model), default=repr)
    numbers: dict[str, int] = {}
    text = re.sub(
        r'("(?:name|keras_history|input_layers|output_layers|shared_object_id)": \[*)("[^"]*"|\d+)',
        lambda found: f"{found[1]}{numbers.setdefault(found[2], len(numbers))}",
        text,
    )
    codes = (inspect.unwrap(type(layer).call).__code__ for layer in layers_within(model))
    # A notebook may define a layer anew, under its old name.
    bodies = [(c.co_code, c.co_names, [*filter(np.isscalar, c.co_consts)]) for c in codes]
    return hashlib.sha256(ascii((text, bodies)).encode()).hexdigest()
