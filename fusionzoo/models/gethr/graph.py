"""The pieces that GeThR-Net's methods share. Sequences are `[values, mask]`."""

import math
from typing import Any

import keras

from fusionzoo import layers
from fusionzoo.layers.base import Tensor
from fusionzoo.models.base import Components, classifier, look_ahead_steps
from fusionzoo.models.gethr import extractors
from fusionzoo.models.parts import Owner, Parts
from fusionzoo.models.stems import Shape, stem_of
from fusionzoo.spec import Spec
from fusionzoo.streams import Features


class Graph:
    def __init__(self, spec: Spec, options: dict[str, Any], inputs: dict[str, Tensor]) -> None:
        self.spec, self.options, self.parts = spec, options, Parts()
        self.has_stems = options["stem_filters"] > 0
        self.lstm_summary = "mean+last" if self.has_stems else "last"
        self._stacked: Components = {}
        # What each linear classifier takes, and its options.
        self._frozen: dict[str, tuple[list[Tensor], dict[str, Any]]] = {}
        # A clip's steps, once the stems have halved them.
        self._shortening = 1
        fewest = options["lstm_steps"] * self.has_stems
        while spec.steps and 0 < fewest <= spec.steps // (2 * self._shortening):
            self._shortening *= 2
        self._steps = spec.steps and math.ceil(spec.steps / self._shortening)
        self.features = {name: self._features(name, raw) for name, raw in inputs.items()}

    def _features(self, name: str, raw: Tensor) -> list[Tensor]:
        spec, options, stream = self.spec, self.options, self.spec.streams[name]
        stem, features = stem_of(stream, self.parts.of(name)), options["features"][name]
        if encoder := extractors.triple_encoder(stem, features, options["weights"][name]):
            features = extractors.PLAIN  # it is for the linear classifier alone
        if features in (extractors.PLAIN, *extractors.SHALLOW):
            raw = stem.in_steps(raw)
        if options["probes"] and (described := stem.described(raw, encoder)):
            self._frozen[name] = [described.features, raw], described.options
        if features != extractors.PLAIN:
            weights, width = options["weights"][name], options["backbone_width"]
            frozen, raw = extractors.extracted(stem, raw, features, weights, width, self._steps)
            if features not in extractors.SHALLOW:
                self._frozen[name] = [frozen, frozen], {}
            if options["fc7_units"] and features not in extractors.SHALLOW:
                return extractors.through_fc7(stem, raw, options["fc7_units"])
            stem = stem_of(Features(raw.shape[-1]), stem.own)
            stem.least_spread = extractors.least_spread(features)
        if not self.has_stems:
            return extractors.standardized(stem, raw)
        filters, stride = options["stem_filters"], stream.multiple * self._shortening
        if stream.steps and self._steps:
            stride = max(1, raw.shape[1] // self._steps)
        shape = Shape(filters, stride, options["dropout"], not spec.steps, options["focus"])
        return stem(raw, shape)

    def paced(self, name: str) -> list[Tensor]:
        """A stream's features at the spec's own pace."""
        stream, own = self.spec.streams[name], self.parts.of(name)
        if not stream.steps and (stream.multiple == 1 or self.has_stems):
            return self.features[name]
        if name not in self._stacked:
            if stream.steps:
                pace = layers.Paced(self._steps, name=own("paced"))
            else:
                pace = layers.StackSteps(stream.multiple, name=own("stack"))
            self._stacked[name] = pace(self.features[name])
        return self._stacked[name]

    def probe(self, name: str) -> Components:
        """A stream's linear classifier, if it has frozen features."""
        if not (self.options["probes"] and name in self._frozen):
            return {}
        (features, steps), options = self._frozen[name]
        own, classes = self.parts.of(name), len(self.spec.classes)
        mask = layers.Presence(name=own("probe-presence"))(steps)
        features = layers.Filled(dtype="float32", name=own("probe-input"))(features)
        label = own("probe", head=True)
        probe = layers.Probe(classes, self.spec.task == "multi", name=label, **options)
        return {own("linear"): list(probe([features, mask]))}

    def first_layer(self, name: str) -> list[Tensor]:
        """h_t^m = LSTM_m(x_t^m)."""
        return self.lstms(self.paced(name), self.options["units"][name], self.parts.of(name))

    def lstms(self, sequence: list[Tensor], units: int, own: Owner) -> list[Tensor]:
        hidden, mask = sequence
        for role in (f"lstm{level + 1}" for level in range(self.options["depth"])):
            hidden = layers.LSTM(units, name=own(role))([self._dropped(hidden, own, role), mask])
        return [hidden, mask]

    def mixed(self, sequences: Components, shared: Owner) -> list[Tensor]:
        shares = []
        for name, (values, mask) in sequences.items():
            # The rows of W_z that belong to this stream, so that a stream can be left out later.
            own, units = self.parts.of(name), self.options["fusion_units"]
            rows = keras.layers.Dense(units, use_bias=False, name=own("fusion"))
            values = values if self.has_stems else self._dropped(values, own, "fusion")
            shares.append([rows(values), mask])
        return list(layers.SumStreams(self.options["stream_dropout"], name=shared("sum"))(shares))

    def component(
        self, sequence: list[Tensor], summary: str | None, own: Owner, fast: bool = True
    ) -> Components:
        values, mask = self.seen(sequence, summary, own)
        return {own(): [classifier(self.spec, own, fast)(values), mask]}

    def seen(self, sequence: list[Tensor], summary: str | None, own: Owner) -> list[Tensor]:
        """What a classifier sees: a summary, or in the continuous task every step."""
        values, mask = sequence
        if reach := look_ahead_steps(self.spec, self.options):
            values, mask = layers.Surroundings(reach, name=own("surroundings"))(sequence)
            units = self.options["fusion_units"]
            values = keras.layers.Dense(units, use_bias=False, name=own("context"))(values)
            values = layers.BatchNorm(name=own("context-norm"))([values, mask])
        elif summary and self.spec.task != "continuous":
            values, mask = layers.Summary(summary, name=own("summary"))(sequence)
        return [self._dropped(values, own, "scores"), mask]

    def _dropped(self, values: Tensor, own: Owner, before: str) -> Tensor:
        return keras.layers.Dropout(self.options["dropout"], name=own(f"{before}-dropout"))(values)
