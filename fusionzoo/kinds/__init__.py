"""One kind of stream a file, each with a `Handler`: all that the loader knows of that kind."""

import functools
import importlib

from fusionzoo.kinds.common.base import Kind, has_data, missing_value
from fusionzoo.kinds.common.buffer import Buffer
from fusionzoo.kinds.common.grid import Grid
from fusionzoo.kinds.common.variation import Variation, View, spread_views
from fusionzoo.spec import Spec
from fusionzoo.streams import Stream


@functools.cache
def handler_of(kind: str) -> type[Kind]:
    # Imported late, so that sensor data never waits for the media libraries.
    return importlib.import_module(f"fusionzoo.kinds.{kind}").Handler


def kind_of(stream: Stream) -> Kind:
    return handler_of(stream.handler)(stream)


def from_scratch(spec: Spec) -> Spec:
    """Without what was inferred for pretrained parts, for a model that has no use for them."""
    streams = {
        name: kind_of(stream).without_encoder(spec.steps or 0) if stream.encoder else stream
        for name, stream in spec.streams.items()
        if stream.source in (None, name) or stream.source not in spec.streams
    }
    return spec.replace(streams=streams)
