"""GeThR-Net: a generalized temporally hybrid recurrent network for multimodal fusion."""

from collections.abc import Mapping
from typing import Any

import keras

from fusionzoo import layers
from fusionzoo.backbones import backbone_named
from fusionzoo.backbones.registry import Weights
from fusionzoo.errors import SpecError, unknown
from fusionzoo.layers.base import Tensor
from fusionzoo.models.base import FusionModel, classifier, stream_inputs
from fusionzoo.models.registry import register_builder
from fusionzoo.models.stems import Stem, frame_features
from fusionzoo.recipes import gethr as recipes
from fusionzoo.spec import Spec, select_names, stream_name
from fusionzoo.streams import Features, Frames, Series, Skeleton, Stream, whole

# Stream names are lower case, so a capital keeps shared layers apart from theirs.
HYBRID = "Hybrid"


@register_builder("gethr", recipes.TRAINING)
def build_gethr(
    spec: Spec,
    *,
    recipe: str = "default",
    units: int | Mapping[str, int] | None = None,
    fusion_units: int | None = None,
    joint_units: int | None = None,
    depth: int | None = None,
    stem_filters: int | None = None,
    lstm_steps: int | None = None,
    dropout: float | None = None,
    stream_dropout: float | None = None,
    pooling: str | None = None,
    backbone: str | None = None,
    weights: Weights = "default",
) -> FusionModel:
    """A compiled GeThR-Net: a temporally hybrid LSTM, and a classifier for each stream.

        model = fz.build_gethr(data.spec)

    Args:
        recipe: `"default"`, for a few hundred recordings, or `"paper"`. It sets every option
            that is left out.
        units: The size of each stream's LSTM: one number, or one by stream name.
        fusion_units: The size of the sigmoid fusion layer.
        joint_units: The size of the joint LSTM.
        depth: How many LSTM layers each stream has.
        stem_filters: The width of the convolutions before each LSTM. 0 leaves them out.
        lstm_steps: The convolutions halve a clip while it keeps this many steps. 0 keeps all.
        stream_dropout: How often training hides a stream from the fusion layer.
        pooling: `"linear"` or `"geometric"`: how the components' scores are averaged.
        backbone: A frozen network for each frame of video, depth and flow, in place of the small
            one that is trained from scratch. See `fz.list_backbones()`.
        weights: The backbone's: `"default"`, a checkpoint's name or path, or None.
    """
    given = {key: value for key, value in locals().items() if key != "spec" and value is not None}
    inputs = stream_inputs(spec)
    options = _resolve(spec, given)
    has_stems = options["stem_filters"] > 0
    entry = backbone_named(backbone, per="frame") if backbone else None
    state = entry.read(weights)[0] if entry else None
    # A preset holds the backbone's weights themselves, so it never needs the checkpoint again.
    options["weights"] = None

    def dropped(values: Tensor, name: str) -> Tensor:
        return keras.layers.Dropout(options["dropout"], name=f"{name}-dropout")(values)

    def scores(sequence: list[Tensor], summary: str | None, name: str) -> list[Tensor]:
        values, mask = (
            layers.Summary(summary, name=f"{name}-summary")(sequence) if summary else sequence
        )
        return [classifier(spec, name)(dropped(values, f"{name}-scores")), mask]

    shares, stream_scores = [], {}
    for name, stream in spec.streams.items():
        raw = inputs[name]
        if entry and isinstance(stream, Frames):
            raw = frame_features(name, stream, raw, entry, state)
            stream = Features(raw.shape[-1], multiple=stream.multiple)
        if has_stems:
            stride = stream.multiple * _shortening(spec, options["lstm_steps"])
            stem = Stem(
                name,
                stream,
                options["stem_filters"],
                stride,
                options["dropout"],
                causal=not spec.steps,
            )
            hidden, mask = stem(raw)
        else:
            hidden, mask = _step_features(name, stream, raw)
        # The non-temporal component. The paper's classifies each step on its own.
        stream_scores[name] = scores([hidden, mask], "mean+max" if has_stems else None, name)

        # First layer: h_t^m = LSTM_m(x_t^m).
        if stream.multiple > 1 and not has_stems:
            hidden, mask = layers.StackSteps(stream.multiple, name=f"{name}-stack")([hidden, mask])
        for level in range(1, options["depth"] + 1):
            lstm = layers.LSTM(options["units"][name], name=f"{name}-lstm{level}")
            hidden = lstm([dropped(hidden, lstm.name), mask])
        # The rows of W_z that belong to this stream, so that a stream can be left out later.
        rows = keras.layers.Dense(options["fusion_units"], use_bias=False, name=f"{name}-fusion")
        shares.append([rows(hidden if has_stems else dropped(hidden, rows.name)), mask])

    # Second layer: p_t = sigmoid(W_z z_t + b_z).
    fused, mask = layers.SumStreams(options["stream_dropout"], name=f"{HYBRID}-sum")(shares)
    if has_stems:
        # Normalised before the sigmoid and centred after it, so that the LSTM learns quickly.
        fused = layers.BatchNorm("sigmoid", name=f"{HYBRID}-sigmoid")([fused, mask])
        fused = keras.layers.Rescaling(2.0, -1.0, name=f"{HYBRID}-centre")(fused)
    else:
        fused = keras.layers.Activation("sigmoid", name=f"{HYBRID}-sigmoid")(fused)

    # Third layer: h_t^c = LSTM_c(p_t), and its softmax.
    joint = layers.LSTM(options["joint_units"], name=f"{HYBRID}-lstm")([fused, mask])
    hybrid = scores([joint, mask], "mean+last" if has_stems else "last", HYBRID)

    return FusionModel.combining(inputs, {HYBRID: hybrid, **stream_scores}, "gethr", spec, options)


def _step_features(name: str, stream: Stream, raw: Tensor) -> list[Tensor]:
    """Normalised features of each step alone, which know nothing of the steps' order."""
    if not isinstance(stream, Series):
        raise SpecError(
            f"without stems, GeThR-Net takes features, signals and skeletons, but {name} is "
            f"{stream.kind}. Use the default recipe or a backbone, or give its features."
        )
    mask = layers.Presence(name=f"{name}-presence")(raw)
    if isinstance(stream, Skeleton):
        raw = layers.Pose(causal=True, name=f"{name}-pose")(raw)
    elif len(stream.shape) > 1:
        raw = layers.FlattenSteps(name=f"{name}-flatten")(raw)
    return [layers.Standardize(name=f"{name}-standardize")(raw), mask]


def _shortening(spec: Spec, lstm_steps: int) -> int:
    factor = 1
    while spec.steps and lstm_steps and spec.steps // (2 * factor) >= lstm_steps:
        factor *= 2
    return factor


def _resolve(spec: Spec, given: dict[str, Any]) -> dict[str, Any]:
    if given["recipe"] not in recipes.TRAINING:
        raise SpecError(unknown("recipe", given["recipe"], recipes.TRAINING))
    defaults = recipes.sizes(given["recipe"], spec)
    options = {**defaults, **given}
    units = options["units"]
    if not isinstance(units, Mapping):
        units = dict.fromkeys(spec.streams, units)
    select_names(units, spec.streams)
    units = {**defaults["units"], **{stream_name(name): size for name, size in units.items()}}
    options["units"] = {name: whole("units", size, 8192) for name, size in units.items()}
    for name in ("fusion_units", "joint_units", "depth", "stem_filters", "lstm_steps"):
        optional = name in ("stem_filters", "lstm_steps") and options[name] == 0
        options[name] = 0 if optional else whole(name, options[name], 8192)
    for name in ("dropout", "stream_dropout"):
        if not 0 <= options[name] < 1:
            raise SpecError(f"{name} must be at least 0 and below 1, not {options[name]!r}.")
        options[name] = float(options[name])
    if options["pooling"] not in ("linear", "geometric"):
        raise SpecError(unknown("pooling", options["pooling"], ("linear", "geometric")))
    return options
