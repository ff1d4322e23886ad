"""Layers between a stream of frames and a backbone."""

import hashlib
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from fusionzoo.layers.base import Float32, Layer, Tensor
from fusionzoo.layers.masking import as_missing, filled, finite, known_mean, spread, step_mean

# The region's half side, in standard deviations of the motion, and its least share of the frame.
REACH, SMALLEST_HALF = 2.4, 0.15
SHIFT_SPREAD, ZOOM_SPREAD = 0.12, 0.15
# The spread of a photograph's pixels, and the flow in pixels that counts as much.
PIXEL_SPREAD, FLOW_SPREAD = 58.0, 4.0
DECIBEL_MIDDLE, DECIBEL_SPREAD = -20.0, 20.0


class MotionCrop(Float32):
    """From `[frames, mask]`: the square around each clip's motion, scaled to `size`.

    The square is centred on where pixels vary over time, and sized by how widely they do. A still
    clip keeps its whole frame. Training shifts and zooms it at random. Since each stream finds its
    own square, cameras that see one scene are roughly registered too.
    """

    size: int
    depth: bool = False
    is_random = True

    def call(self, inputs: list[Tensor], training: bool = False) -> Tensor:
        frames, mask = inputs
        height, width, planes = frames.shape[2:]
        values = ops.cast(frames, "float32")
        values = filled(values) if "float" in str(frames.dtype) else values
        coarse = ops.mean(values[:, :, ::2, ::2], -1)
        change = step_mean(ops.abs(coarse - step_mean(coarse, mask)), mask)[:, 0, ..., None]
        # Blurring weakens flicker along edges, and the threshold drops noise.
        change = ops.average_pool(change, 3, 1, "same", data_format="channels_last")[..., 0]
        energy = ops.square(ops.relu(change - 2 * ops.mean(change, (1, 2), keepdims=True))) + 1e-9
        energy = energy / ops.sum(energy, (1, 2), keepdims=True)

        centres, spreads = [], []
        for profile, side in ((ops.sum(energy, 2), height), (ops.sum(energy, 1), width)):
            places = np.arange(0, side, 2, dtype=np.float32)
            centres.append(ops.sum(profile * places, 1, keepdims=True))
            spreads.append(ops.sum(profile * ops.square(places - centres[-1]), 1, keepdims=True))
        longest = max(height, width)
        half = REACH * ops.sqrt(ops.maximum(*spreads))
        half = ops.clip(half, SMALLEST_HALF * longest, longest / 2)
        if training:
            draws = keras.random.normal((3, ops.shape(half)[0], 1), seed=self.seed_generator)
            centres = [centres[axis] + SHIFT_SPREAD * half * draws[axis] for axis in (0, 1)]
            half = half * ops.exp(ZOOM_SPREAD * draws[2])

        steps, line = frames.shape[1], width * planes
        rows = self._sampler(centres[0], half, height)
        values = ops.matmul(rows[:, None], ops.reshape(values, (-1, steps, height, line)))
        # The same weights for each plane, as one matrix, so that nothing is transposed.
        columns = ops.transpose(self._sampler(centres[1], half, width), (0, 2, 1))
        columns = columns[:, :, None, :, None] * np.eye(planes, dtype=np.float32)[:, None]
        columns = ops.reshape(columns, (-1, line, self.size * planes))
        values = ops.matmul(ops.reshape(values, (-1, steps * self.size, line)), columns)
        return ops.reshape(values, (-1, steps, self.size, self.size, planes))

    def _sampler(self, centre: Tensor, half: Tensor, side: int) -> Tensor:
        """(batch, size, side) weights that resample one axis."""
        offsets = (np.arange(self.size, dtype=np.float32) + 0.5) * 2 / self.size - 1
        places = ops.clip(centre + half * offsets, 0, side - 1)[..., None]
        if self.depth:  # nearest, so that "no reading" is never blended in
            places, reach = ops.round(places), 1.0
        else:
            reach = ops.maximum(2 * half / self.size, 1.0)[..., None]
        weights = ops.relu(1 - ops.abs(places - np.arange(side, dtype=np.float32)) / reach)
        return weights / ops.sum(weights, -1, keepdims=True)

    def compute_output_spec(self, inputs: list[Tensor], training: bool = False) -> Tensor:
        shape = inputs[0].shape
        return keras.KerasTensor((*shape[:2], self.size, self.size, shape[-1]), "float32")


class BackboneInput(Float32):
    """From `[frames, mask]`: a stream on the scale that a backbone was trained on.

    RGB becomes (x - mean) / std, in BGR order if `bgr`. Depth, standardised over each clip's
    readings, flow and spectrograms get the spread of such a picture. Missing steps become zeros.
    """

    kind: str
    mean: Sequence[float]
    std: Sequence[float]
    bgr: bool = False

    def build(self, shapes: list[tuple[int, ...]]) -> None:
        # A recording of any length is scaled frame by frame, so that nothing looks ahead.
        self.axes = (2, 3, 4) if shapes[0][1] is None else (1, 2, 3, 4)

    def call(self, inputs: list[Tensor]) -> Tensor:
        frames, mask = ops.cast(inputs[0], "float32"), inputs[1]
        mean, std = np.array(self.mean, np.float32), np.array(self.std, np.float32)
        if self.kind == "video" and frames.shape[-1] == 3:
            values = ((ops.flip(frames, -1) if self.bgr else frames) - mean) / std
        elif self.kind == "video":
            values = (frames - mean.mean()) / std.mean()
        elif self.kind == "flow":
            values = filled(frames) * (PIXEL_SPREAD / FLOW_SPREAD / std.mean())
        elif self.kind == "audio":
            values = filled(frames - DECIBEL_MIDDLE) * (PIXEL_SPREAD / DECIBEL_SPREAD / std.mean())
        else:
            known = frames > 1 if self.kind == "depth" else finite(frames)
            axes = tuple(self.axes)
            centred = frames - known_mean(frames, known, axes)
            scaled = centred * ops.rsqrt(known_mean(ops.square(centred), known, axes) + 1e-6)
            # No reading looks like a far wall.
            values = ops.where(known, ops.clip(scaled, -2, 2), 2.5 if self.kind == "depth" else 0.0)
            values = values * (PIXEL_SPREAD / std.mean())
        return values * spread(mask, values)


class AsOneStep(Layer):
    """From `[values (batch, width), *masks]`: one step, present if any mask has a step."""

    def call(self, inputs: list[Tensor]) -> list[Tensor]:
        return [inputs[0][:, None], ops.any(ops.concatenate(inputs[1:], 1), 1, keepdims=True)]


class Absent(Float32):
    """For each sample of any batch, a stream of this `shape` that is missing."""

    shape: Sequence[int]
    stream_dtype: str

    def call(self, other: Tensor) -> Tensor:
        first = other[(slice(None), *[0] * (len(other.shape) - 1))]
        each = ops.reshape(ops.cast(first, "float32"), (-1, *[1] * len(self.shape)))
        return as_missing(ops.cast(ops.tile(each, (1, *self.shape)), self.stream_dtype))

    def compute_output_spec(self, other: Tensor) -> Tensor:
        return keras.KerasTensor((other.shape[0], *self.shape), self.stream_dtype)


class AroundModel(Layer):
    def __init__(self, model: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        is_config = isinstance(model, dict)
        self.model = keras.saving.deserialize_keras_object(model) if is_config else model

    def build(self, shapes: Any) -> None:
        pass  # the model is built already

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "model": keras.saving.serialize_keras_object(self.model)}


class EachFrame(AroundModel):
    """Runs a model of pictures on `[frames, mask]`, as one batch. Missing steps give NaN."""

    def __init__(self, model: Any, **kwargs: Any) -> None:
        super().__init__(model, **kwargs)
        self._as_before = keras.layers.Identity(dtype=self.dtype_policy)

    def set_learning(self, learning: bool) -> None:
        """Layer by layer, since Keras skips the inner ones if the outer one has this setting.

        Batch normalisation always stays frozen: a few clips would spoil its statistics.
        """
        self.trainable = self.model.trainable = learning
        for layer in self.model.layers:
            layer.trainable = learning and not isinstance(layer, keras.layers.BatchNormalization)

    def digest(self) -> str:
        """Tells whether its weights have changed."""
        total = hashlib.sha256()
        for weight in self.weights:
            total.update(np.ascontiguousarray(weight.numpy()).data)
        return total.hexdigest()

    def call(self, inputs: list[Tensor], training: bool = False) -> Tensor:
        frames, mask = inputs
        flat = ops.reshape(frames, (-1, *frames.shape[2:]))
        flat = self.model(flat, training=training and self.trainable)
        # Keras hands the last `training` that it saw to all later layers, even outside this one.
        flat = self._as_before(flat, training=training)
        features = ops.reshape(flat, (-1, ops.shape(frames)[1], flat.shape[-1]))
        return ops.where(ops.expand_dims(mask, -1), features, float("nan"))

    def compute_output_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        return (*shapes[0][:2], self.model.output.shape[-1])


class Recomputed(AroundModel):
    """Runs a stateless model again for its gradient, in place of keeping its maps in memory."""

    def call(self, values: Tensor, training: bool = False) -> Tensor:
        return (keras.remat(lambda given: self.model(given)) if training else self.model)(values)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], *self.model.output.shape[1:])
