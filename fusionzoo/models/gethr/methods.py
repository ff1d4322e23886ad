"""The ways to fuse streams (the paper's section 4.3). Each function gives some components."""

from collections.abc import Callable
from dataclasses import dataclass

import keras

from fusionzoo import layers
from fusionzoo.models.base import Components, to_probabilities
from fusionzoo.models.gethr.graph import Graph


def nontemporal(graph: Graph) -> Components:
    """Classifiers for each stream. The paper's classifies each step on its own."""
    summary = "mean+max" if graph.has_stems else None
    components: Components = {}
    for name, steps in graph.features.items():
        steps = graph.paced(name) if graph.spec.task == "continuous" else steps
        components |= graph.component(steps, summary, graph.parts.of(name)) | graph.probe(name)
    return components


def temporal(graph: Graph) -> Components:
    components: Components = {}
    for name in graph.features:
        own = graph.parts.of(name).within("temporal")
        components |= graph.component(graph.first_layer(name), graph.lstm_summary, own)
    return components


def late(graph: Graph) -> Components:
    """A linear layer over the streams' own outputs, trained with them."""
    count, shares, shared = len(graph.spec.classes), [], graph.parts.of("Late")
    for name in graph.features:
        own = graph.parts.of(name)
        hidden = graph.first_layer(name)
        values, mask = graph.seen(hidden, graph.lstm_summary, own.within("temporal"))
        values = keras.layers.Dense(count, name=own("linear-scores", head=True, fast=True))(values)
        rows = own("late-scores", head=True, fast=True)
        mix = keras.layers.Dense(count, use_bias=False, kernel_initializer="identity", name=rows)
        shares.append([mix(values), mask])
    name = shared("scores", head=True, fast=True)
    logits, mask = layers.SumStreams(graph.options["stream_dropout"], name=name)(shares)
    function, name = to_probabilities(graph.spec), shared("activation")
    return {shared(): [keras.layers.Activation(function, dtype="float32", name=name)(logits), mask]}


def early(graph: Graph) -> Components:
    """A linear mix of the streams' features, and then one LSTM."""
    shared = graph.parts.of("Early")
    mixed = graph.mixed({name: graph.paced(name) for name in graph.features}, shared)
    joint = graph.lstms(mixed, graph.options["joint_units"], shared)
    return graph.component(joint, graph.lstm_summary, shared)


def hybrid(graph: Graph) -> Components:
    shared = graph.parts.of("Hybrid")
    # Second layer: p_t = sigmoid(W_z z_t + b_z).
    fused, mask = graph.mixed({name: graph.first_layer(name) for name in graph.features}, shared)
    if graph.has_stems:
        # Normalised before the sigmoid and centred after it, so that the LSTM learns quickly.
        fused = layers.BatchNorm("sigmoid", name=shared("sigmoid"))([fused, mask])
        fused = keras.layers.Rescaling(2.0, -1.0, name=shared("centre"))(fused)
    else:
        fused = keras.layers.Activation("sigmoid", name=shared("sigmoid"))(fused)
    # Third layer: h_t^c = LSTM_c(p_t), and its softmax.
    joint = layers.LSTM(graph.options["joint_units"], name=shared("lstm"))([fused, mask])
    return graph.component([joint, mask], graph.lstm_summary, shared, fast=False)


@dataclass(frozen=True)
class Method:
    """`sizes` are the options that `search` varies. `compare` tries it on several streams if it
    `needs_several`, and also on each stream if it has a letter and a title for that, in `alone`.
    """

    title: str
    parts: tuple[Callable[[Graph], Components], ...]
    letter: str | None = None
    sizes: tuple[str, ...] = ("units", "depth")
    needs_several: bool = True
    alone: tuple[str, str] | None = None


JOINT_SIZES = ("fusion_units", "joint_units", "depth")
METHODS = {
    "temporal_nontemporal": Method(
        "temporal and non-temporal", (temporal, nontemporal), "g", needs_several=False
    ),
    "gethr": Method("GeThR-Net", (hybrid, nontemporal), "i", ("units", *JOINT_SIZES), False),
    "hybrid": Method("temporally hybrid", (hybrid,), "h", ("units", *JOINT_SIZES), False),
    "nontemporal": Method(
        "non-temporal, late fusion", (nontemporal,), "c", alone=("a", "non-temporal")
    ),
    "temporal": Method("temporal, late fusion", (temporal,), "d", alone=("b", "temporal")),
    "late_end_to_end": Method("temporal, late fusion end to end", (late,), "e"),
    "early": Method("temporal, early fusion", (early,), "f", JOINT_SIZES),
}
