"""GeThR-Net, a generalized temporally hybrid recurrent network, and its paper's baselines."""

from collections.abc import Mapping

from fusionzoo.backbones.registry import Weights, backbone_named
from fusionzoo.models.base import FusionModel, check_buildable, stream_inputs
from fusionzoo.models.blueprint import Blueprint
from fusionzoo.models.gethr.graph import Graph
from fusionzoo.models.gethr.methods import METHODS
from fusionzoo.models.gethr.options import carried, renewed, resolve, spec_taken, with_encoders
from fusionzoo.models.gethr.recipes import RECIPES
from fusionzoo.models.registry import register_builder
from fusionzoo.spec import Spec


@register_builder("gethr", RECIPES, carried, renewed)
def build_gethr(
    spec: Spec,
    *,
    recipe: str = "default",
    method: str = "gethr",
    units: int | Mapping[str, int] | None = None,
    fusion_units: int | None = None,
    joint_units: int | None = None,
    depth: int | None = None,
    stem_filters: int | None = None,
    lstm_steps: int | None = None,
    focus: int = 0,
    look_ahead: float | None = None,
    dropout: float | None = None,
    stream_dropout: float | None = None,
    pooling: str | None = None,
    probes: bool | None = None,
    features: Mapping[str, str] | None = None,
    backbone: str | None = None,
    weights: Weights | Mapping[str, Weights] = "default",
    backbone_width: float = 1.0,
    fc7_units: int | None = None,
) -> FusionModel:
    """A compiled GeThR-Net: a temporally hybrid LSTM, and a classifier for each stream.

        model = fz.build_gethr(data.spec)

    Args:
        recipe: `"default"`, for a few hundred recordings, `"paper"`, or one of the paper's
            `"ucf101"`, `"ccv"` and `"chalearn2013"`. It sets every option that is left out.
        method: One of the paper's methods, by name or by its letter from `"a"` to `"i"`.
        units: The size of each stream's LSTM: one number, or one by stream name.
        fusion_units: The size of the sigmoid fusion layer.
        joint_units: The size of the joint LSTM.
        depth: How many LSTM layers each stream has.
        stem_filters: The width of the convolutions before each LSTM. 0 leaves them out.
        lstm_steps: The convolutions halve a clip while it keeps this many steps. 0 keeps all.
        focus: The side in pixels of the square around each clip's motion that the stems of video,
            depth and flow see. 0 gives them the whole frame.
        look_ahead: In the continuous task, the seconds after a step that its scores depend on.
        stream_dropout: How often training hides a stream from the fusion layer.
        pooling: `"linear"` or `"geometric"`: how the components' scores are averaged.
        probes: Whether a clip's signals, skeletons and frozen features also get linear
            classifiers, which are fitted in closed form.
        features: By stream name, `"plain"`, `"mfcc"`, `"joint_pairs"` or a backbone's name. By
            default, the stream's `encoder`, or else `"plain"`. `"motion"` goes beside the plain
            features, to a worn sensor's linear classifier.
        backbone: A frozen network for each frame of video, depth and flow, in place of the small
            one that is trained from scratch. See `fz.list_backbones()`.
        weights: The backbones': `"default"`, a checkpoint's name or path, or None. One for all,
            or one by stream name.
        backbone_width: Scales the channel counts of backbones that have no pretrained weights.
        fc7_units: The size of a dense layer after each backbone, where there are no stems.
        precision: `"mixed_bfloat16"` or `"mixed_float16"`, for this model alone.
    """
    given = {key: value for key, value in locals().items() if value is not None or key == "weights"}
    check_buildable(given.pop("spec"))
    inputs = stream_inputs(spec := spec_taken(spec, given))
    options = resolve(spec, given)
    spec = with_encoders(spec, options)
    graph, components = Graph(spec, options, inputs), {}
    for add in METHODS[options["method"]].parts:
        components.update(add(graph))
    # A stored model has the weights themselves, or says that they are public: see zoo/save.py.
    blueprint = Blueprint("gethr", spec, {**options, "weights": None})
    model = FusionModel.combining(inputs, components, graph.parts, blueprint)
    for name, layer in model.backbones.items():
        public = backbone_named(options["features"][name]).checkpoint
        if public and options["weights"][name] in ("default", public.name):
            model.blueprint.public_backbones[name] = layer.digest()
    return model
