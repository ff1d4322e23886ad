"""`FusionModel`: a functional Keras model that knows its spec and trains each component."""

from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
from keras import ops

from fusionzoo.errors import PresetError, SpecError
from fusionzoo.layers import Combination
from fusionzoo.layers.base import Tensor, register
from fusionzoo.models.registry import builder_named
from fusionzoo.recipes.training import Training
from fusionzoo.spec import Spec

FORMAT_VERSION = 1
COMBINATION = "Combination"
POLICIES = ("separate", "joint", "separate_then_joint")


@dataclass
class Blueprint:
    """All that it takes to build a model again, and notes on how it was trained."""

    builder: str
    spec: Spec
    options: dict[str, Any]
    components: list[str]
    notes: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, **vars(self), "spec": self.spec.to_dict()}

    @classmethod
    def from_dict(cls, config: dict[str, Any]) -> "Blueprint":
        if config["format"] > FORMAT_VERSION:
            raise PresetError(
                f"this model is stored in format {config['format']}, and this fusionzoo reads up "
                f"to format {FORMAT_VERSION}. Upgrade fusionzoo."
            )
        spec = Spec.from_dict(config["spec"])
        return cls(
            config["builder"], spec, config["options"], config["components"], config["notes"]
        )


def stream_inputs(spec: Spec) -> dict[str, Tensor]:
    if not isinstance(spec, Spec):
        raise SpecError(f"a builder takes a Spec, such as data.spec, not {type(spec).__name__}.")
    if len(spec.classes) < (1 if spec.task == "multi" else 2):
        raise SpecError(
            f"a classifier needs two or more classes, not {list(spec.classes)}. Check that the "
            "manifest has a column named label."
        )
    return {
        name: keras.Input(spec.input_shape(name), dtype=stream.dtype, name=name)
        for name, stream in spec.streams.items()
    }


def classifier(spec: Spec, name: str) -> keras.layers.Dense:
    """A layer of class scores. Its name tells loading to replace it when the classes change."""
    activation = "sigmoid" if spec.task == "multi" else "softmax"
    return keras.layers.Dense(len(spec.classes), activation, dtype="float32", name=f"{name}-scores")


@register
class FusionModel(keras.Model):
    """What builders and `fz.load` return. It takes a dict of streams and gives class scores."""

    def __init__(
        self, inputs: dict[str, Tensor], outputs: Tensor, blueprint: Blueprint, **kwargs: Any
    ) -> None:
        super().__init__(inputs=inputs, outputs=outputs, **kwargs)
        self.blueprint = blueprint
        # Whether the loss is on the combined answer, and not on each component.
        self.trains_jointly = blueprint.options.get("policy") == "joint"

    @classmethod
    def combining(
        cls,
        inputs: dict[str, Tensor],
        components: dict[str, list[Tensor]],
        builder: str,
        spec: Spec,
        options: dict[str, Any],
    ) -> "FusionModel":
        """The compiled model that combines `components`, each `[scores, mask]`."""
        combination = Combination(
            options.get("pooling", "linear"), spec.task == "multi", name=COMBINATION
        )
        blueprint = Blueprint(builder, spec, options, list(components))
        model = cls(inputs, combination(list(components.values())), blueprint, name=builder)
        model.recipe.compile(model)
        return model

    @property
    def spec(self) -> Spec:
        return self.blueprint.spec

    @property
    def recipe(self) -> Training:
        return builder_named(self.blueprint.builder).recipes[self.blueprint.options["recipe"]]

    @property
    def combination_weights(self) -> dict[str, float]:
        """Each component's share of the answer."""
        shares = ops.convert_to_numpy(self.get_layer(COMBINATION).shares).tolist()
        return dict(zip(self.blueprint.components, shares, strict=True))

    def _components(self, inputs: Any, training: bool = False) -> list[list[Tensor]]:
        return Combination.inputs_behind(self(inputs, training=training)) or []

    def component_scores(self, inputs: dict[str, Any]) -> dict[str, np.ndarray]:
        """Each component's own class scores for a batch, with NaN where it has no data."""
        scores, present = map(ops.convert_to_numpy, Combination.stack(self._components(inputs)))
        scores = np.where(present[..., None], scores, np.nan)
        return dict(zip(self.blueprint.components, scores.transpose(1, 0, 2), strict=True))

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
                weights = weights * ops.reshape(ops.cast(sample_weight, "float32"), (-1, 1))
            truth = ops.repeat(ops.expand_dims(y, 1), steps, axis=1)
            losses.append(super().compute_loss(x, truth, scores, weights, training))
        return sum(losses) / len(losses)

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        self._check_spec(x)
        self._check_spec(kwargs.get("validation_data"))
        return super().fit(x, *args, **kwargs)

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        self._check_spec(x)
        return super().evaluate(x, *args, **kwargs)

    def _check_spec(self, data: Any) -> None:
        """Data for another spec can have the right shapes and still mean other classes."""
        spec = getattr(data, "spec", None)
        if not isinstance(spec, Spec):
            return
        differing = [
            name for name, kind in self.spec.streams.items() if spec.streams.get(name) != kind
        ]
        differing += [
            name
            for name in ("classes", "steps", "rate", "task")
            if getattr(spec, name) != getattr(self.spec, name)
        ]
        if differing:
            raise SpecError(
                f"the data and the model differ in: {', '.join(differing)}. Read the data with "
                "fz.MultimodalSequence(manifest, model.spec)."
            )

    def get_config(self) -> dict[str, Any]:
        # The graph itself, so that a `.keras` file does not depend on the builder's code.
        graph = keras.Model(self.input, self.output, name=self.name).get_config()
        return {"graph": graph, "blueprint": self.blueprint.to_dict()}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "FusionModel":
        blueprint = Blueprint.from_dict(config["blueprint"])
        graph = keras.Model.from_config(config["graph"], custom_objects)
        return cls(graph.input, graph.output, blueprint, name=graph.name)
