"""`FusionModel`: a functional Keras model that knows its spec and trains each component."""

import functools
import inspect
import json
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import keras
import numpy as np
from keras import ops

from fusionzoo.calibration import Calibration
from fusionzoo.errors import SpecError
from fusionzoo.layers import Combination, EachFrame, Probe
from fusionzoo.layers.base import THIS_PROCESS, Tensor, register, to_arrays, tracing_for
from fusionzoo.layers.combination import COMBINATION
from fusionzoo.layers.masking import as_missing
from fusionzoo.layers.memory import remembering
from fusionzoo.models import feeding, tracing
from fusionzoo.models.blueprint import Blueprint
from fusionzoo.models.familiarity.inside import Inside
from fusionzoo.models.familiarity.judge import judged
from fusionzoo.models.familiarity.keeping import Pending
from fusionzoo.models.familiarity.reference import Reference
from fusionzoo.models.keras_internals import AcrossDevices
from fusionzoo.models.migrations import parts_from_names
from fusionzoo.models.parts import Owner, Part, Parts
from fusionzoo.models.recipe import Recipe
from fusionzoo.models.registry import builder_named
from fusionzoo.models.tracing import traced
from fusionzoo.pipeline.views import Batch, nothing
from fusionzoo.spec import Spec

# By name, each `[scores, mask]`.
type Components = dict[str, list[Tensor]]


def check_buildable(spec: Spec) -> None:
    if not isinstance(spec, Spec):
        raise SpecError(f"a builder takes a Spec, such as data.spec, not {type(spec).__name__}.")
    if len(spec.classes) < (1 if spec.task == "multi" else 2):
        raise SpecError(
            f"a classifier needs two or more classes, not {list(spec.classes)}. Check that the "
            "manifest has a column named label."
        )


def stream_inputs(spec: Spec) -> dict[str, Tensor]:
    return {
        name: keras.Input(spec.input_shape(name), dtype=stream.dtype, name=name)
        for name, stream in spec.streams.items()
    }


def to_probabilities(spec: Spec) -> str:
    return "sigmoid" if spec.task == "multi" else "softmax"


def classifier(spec: Spec, own: Owner, fast: bool = False) -> keras.layers.Dense:
    name = own("scores", head=True, fast=fast)
    return keras.layers.Dense(len(spec.classes), to_probabilities(spec), dtype="float32", name=name)


def look_ahead_steps(spec: Spec, options: dict[str, Any]) -> int:
    seconds = options.get("look_ahead", 0) if spec.task == "continuous" else 0
    return round(seconds * (spec.rate or 0))


@register
class FusionModel(AcrossDevices):
    """What builders and `fz.load` return. It takes a dict of streams and gives class scores."""

    # Keras stores a layer under the first property that gives it, so a new one must give none.

    def __init__(self, inputs: Any, outputs: Tensor, blueprint: Blueprint, parts: Parts) -> None:
        super().__init__(inputs=inputs, outputs=outputs, name=blueprint.builder)
        self.blueprint, self.parts = blueprint, parts
        # Whether the loss is on the combined answer, and not on each component.
        self.trains_jointly = blueprint.options.get("policy") == "joint"
        # Keras scales the loss by the model's policy, which must be that of its layers.
        policies = (layer.dtype_policy.name for layer in self.layers)
        self.precision = self.dtype_policy = next((p for p in policies if "mixed" in p), "float32")

    @classmethod
    def combining(
        cls, inputs: Any, components: Components, parts: Parts, blueprint: Blueprint
    ) -> FusionModel:
        """The compiled model that combines `components`."""
        pooling, task = blueprint.options.get("pooling", "linear"), blueprint.spec.task
        combination = Combination(pooling, task == "multi", task == "continuous", name=COMBINATION)
        blueprint.components = list(components)
        model = cls(inputs, combination(list(components.values())), blueprint, parts)
        model.recipe.compile(model)
        return model

    @property
    def spec(self) -> Spec:
        return self.blueprint.spec

    @property
    def calibration(self) -> Calibration:
        return self.blueprint.calibration

    @property
    def recipe(self) -> Recipe:
        return builder_named(self.blueprint.builder).recipes[self.blueprint.options["recipe"]]

    @property
    def combination_weights(self) -> dict[str, float]:
        """Each component's share of the answer."""
        names, shares = self.blueprint.components, to_arrays(self.get_layer(COMBINATION).shares)
        if ignored := self.calibration.ignored:
            shares = shares * [self.parts.named[name].owner not in ignored for name in names]
            shares /= shares.sum()
        return dict(zip(names, shares.tolist(), strict=True))

    @property
    def notes(self) -> dict[str, Any]:
        """A copy of what training found out, and of the model's history."""
        own = self.blueprint
        notes = {**own.remarks, **own.calibration.to_dict(), **own.provenance.to_notes()}
        return dict(json.loads(json.dumps(notes)))

    def description(self) -> dict[str, Any]:
        """What an export says of itself."""
        notes = {**self.calibration.to_dict(), "look_ahead": self.look_ahead}
        return {"spec": self.spec.to_dict(), "notes": notes}

    def part(self, owner: str | None, role: str) -> Any:
        """The layer that has this role, or None."""
        name = self.parts.find(owner, role)
        return self.get_layer(name) if name else None

    @property
    def backbones(self) -> dict[str, EachFrame]:
        """The networks that run on each step, by stream."""
        found = {name: self.part(name, "backbone") for name in self.spec.streams}
        return {name: layer for name, layer in found.items() if layer}

    @property
    def probes(self) -> dict[str, Probe]:
        """The linear classifiers that are fitted in closed form, by stream."""
        found = {name: self.part(name, "probe") for name in self.spec.streams}
        return {name: layer for name, layer in found.items() if layer}

    def frozen_backbones(self) -> dict[str, EachFrame]:
        return {name: each for name, each in self.backbones.items() if not each.trainable_weights}

    def _components(self, inputs: Any, training: bool = False) -> list[list[Tensor]]:
        return Combination.inputs_behind(self(inputs, training=training)) or []

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Tensor:
        return super().call(self.heeded(inputs), training=training, mask=mask)

    def heeded(self, inputs: Any) -> Any:
        """With the streams that the model ignores as missing ones."""
        hidden = {name: as_missing(inputs[name]) for name in self.calibration.ignored}
        return {**inputs, **hidden} if hidden else inputs

    # What follows is kept straight in the instance's dict, where Keras does not try to save it.

    @property
    def reference(self) -> Reference | None:
        """What the model keeps of its training data. Without one, a score is a probability."""
        own = self.__dict__.get("_reference")
        return own() if isinstance(own, Pending) else own

    def keep(self, reference: Reference | Pending | None) -> None:
        self.__dict__["_reference"] = reference

    def trace_anew(self) -> None:
        self.__dict__.pop("_made", None)
        for name in ("train", "test", "predict"):
            setattr(self, f"{name}_function", None)

    def _once(self, name: str, make: Callable[[], Any], depends_on: object = None) -> Any:
        made = self.__dict__.setdefault("_made", {})
        if name not in made or made[name][0] is not depends_on:
            made[name] = depends_on, make()
        return made[name][1]

    def look_as(self, whole: FusionModel, inputs: dict[str, Tensor]) -> None:
        """This model is the part of `whole` behind `inputs`."""
        self.__dict__["_inside"] = Inside(whole, inputs)

    def inside(self) -> Inside:
        if "_inside" not in self.__dict__:
            self.look_as(self, self.input)
        inside: Inside = self.__dict__["_inside"]
        return inside

    def looked_into(self, inputs: Batch) -> dict[str, Any]:
        """What `Inside` gives for a prepared batch."""
        inside = self.inside()
        run = self._once("inside", lambda: traced(lambda x: inside(self.heeded(x)), self.spec))
        return to_arrays(
            run({k: ops.cast(inputs[k], v.dtype) for k, v in self.spec.streams.items()})
        )

    def scores(self, inputs: Batch) -> np.ndarray:
        """The probabilities for a prepared batch. Unlike `predict_on_batch`, it is traced once."""
        return np.asarray(to_arrays(self._once("scores", lambda: traced(self, self.spec))(inputs)))

    def answering(self) -> Callable[[dict[str, Tensor]], dict[str, Tensor]]:
        """A function from a batch to an export's outputs, ready to be traced."""
        if known := self.reference:
            self.inside()
        return lambda inputs: judged(self, known, inputs)

    def answer(self, inputs: Batch) -> Batch:
        """For a prepared batch, what an export returns: `probabilities`, `score` and the rest."""
        run = self._once("answer", lambda: traced(self.answering(), self.spec), self.reference)
        return dict(to_arrays(run(inputs)))

    @property
    def state_size(self) -> int:
        """How many numbers a rate model carries from one chunk of a recording to the next."""

        def measured() -> int:
            answer = self.answering()
            with remembering(None) as memory:
                answer(keras.tree.map_structure(ops.convert_to_tensor, nothing(self.spec, 1, 1)))
            return memory.size

        return int(self._once("state", measured, self.reference)) if self.spec.rate else 0

    def advancing(self) -> Callable[[dict[str, Tensor], Tensor], tuple[dict[str, Tensor], Tensor]]:
        """As `answering`, for a chunk of whole steps and a state, which starts as zeros."""
        answer = self.answering()

        def advance(inputs: dict[str, Tensor], state: Tensor) -> tuple[dict[str, Tensor], Tensor]:
            with remembering(state) as memory:
                return answer(inputs), memory.next_state()

        return advance

    def step(self, inputs: Batch, state: np.ndarray, single: bool = False) -> Any:
        """`advancing`, traced. `single` promises one step of one sample, whose graph is faster."""

        def made() -> Any:
            shape = (1 if single else None, self.state_size)
            return traced(self.advancing(), self.spec, shape, single=single)

        return to_arrays(self._once(f"step {single}", made, self.reference)(inputs, state))

    @property
    def look_ahead(self) -> int:
        """How many steps late the scores of `step` come."""
        return look_ahead_steps(self.spec, self.blueprint.options)

    def component_scores(self, inputs: dict[str, Any]) -> dict[str, np.ndarray]:
        """Each component's own class scores for a batch, with NaN where it has no data."""
        found = self.looked_into(inputs)
        scores = np.where(found["present"][..., None], found["scores"], np.nan)
        return dict(zip(self.blueprint.components, np.moveaxis(scores, -2, 0), strict=True))

    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:
            super().make_train_function(force)
            self.train_function: Any = tracing.stepping(self, self.train_step, self.train_function)

    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:
            super().make_test_function(force)
            self.test_function: Any = tracing.stepping(self, self.test_step, self.test_function)

    def predict_step(self, *args: Any) -> Any:
        with tracing_for(THIS_PROCESS):
            return super().predict_step(*args)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        super().compile(*args, **kwargs)
        # For models that share these layers, and for compiling again after unfreezing.
        given = inspect.signature(super().compile).bind(*args, **kwargs).arguments
        self.__dict__["compile_like"] = functools.partial(FusionModel.compile, **given)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras leaves a model uncompiled if it has its own `compile` and lacks this."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        tracing.build_optimizer(self)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        """The compiled loss, averaged over the components and each one's present steps."""
        components = Combination.inputs_behind(y_pred)
        if self.trains_jointly:
            return super().compute_loss(x, y, y_pred, sample_weight, training)
        losses = []
        for scores, mask in components or self._components(x, training):
            steps = ops.shape(scores)[1]
            weights = ops.cast(mask, "float32")
            weights = weights / ops.maximum(ops.mean(weights, 1, keepdims=True), 1e-9)
            if sample_weight is not None:
                given = ops.cast(sample_weight, "float32")
                weights = weights * ops.reshape(given, (ops.shape(y)[0], -1))
            truth = y if len(y.shape) == 3 else ops.repeat(ops.expand_dims(y, 1), steps, axis=1)
            losses.append(super().compute_loss(x, truth, scores, weights, training))
        return sum(losses) / len(losses)

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(super().fit).bind(*args, **kwargs).arguments
        return feeding.fit(self, call, super().fit)

    def train_on_batch(self, *args: Any, **kwargs: Any) -> Any:
        self.blueprint.provenance = replace(self.blueprint.provenance, is_complete=False)
        self.keep(None)  # it was of other weights
        return super().train_on_batch(*args, **kwargs)

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        return super().evaluate(feeding.to_answer(x, self.spec), *args, **kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        return super().predict(feeding.to_answer(x, self.spec, scored=False), *args, **kwargs)

    def save_own_variables(self, store: Any) -> None:
        for key, values in self.reference.to_arrays().items() if self.reference else ():
            store[key] = values

    def load_own_variables(self, store: Any) -> None:
        self.keep(Reference.from_arrays({key: store[key] for key in store.keys()}))  # noqa: SIM118

    def get_config(self) -> dict[str, Any]:
        # The graph itself, so that a `.keras` file does not depend on the builder's code.
        graph = keras.Model(self.input, self.output, name=self.name).get_config()
        parts = {name: asdict(part) for name, part in self.parts.named.items()}
        return {"graph": graph, "blueprint": self.blueprint.to_dict(), "parts": parts}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> FusionModel:
        blueprint = Blueprint.from_dict(config["blueprint"])
        graph = keras.Model.from_config(config["graph"], custom_objects)
        parts = Parts({name: Part(**part) for name, part in config.get("parts", {}).items()})
        if not parts.named:
            names = [*(layer.name for layer in graph.layers), *blueprint.components]
            parts = parts_from_names(blueprint.builder, names)
        model = cls(graph.input, graph.output, blueprint, parts)
        model.name = graph.name
        return model
