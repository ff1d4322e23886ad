"""Reads PyTorch checkpoints, and copies their values into Keras layers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors.numpy

from fusionzoo.backbones import old_torch_files
from fusionzoo.errors import PresetError, failing_as, require

type State = Mapping[str, np.ndarray]
# PyTorch's names for weights, where they differ from Keras's.
TORCH_NAMES = {"kernel": "weight", "gamma": "weight", "beta": "bias"}
TORCH_NAMES |= {"moving_mean": "running_mean", "moving_variance": "running_var"}


def read_state(path: Path) -> State:
    """The arrays of a safetensors or PyTorch file. Nothing but tensors is ever unpickled."""
    if not path.is_file():
        raise PresetError(f"there is no weight file {path}. Correct the path.")
    cause = f"{path} is damaged, or holds more than tensors"
    with failing_as(PresetError, cause, "Download it again."):
        if path.suffix == ".safetensors":
            return safetensors.numpy.load_file(path)
        state = old_torch_files.read(path) if old_torch_files.is_old(path) else _by_torch(path)
        return {key.removeprefix("module."): np.asarray(state[key], np.float32) for key in state}


def _by_torch(path: Path) -> State:
    state = require("torch", "torch").load(path, map_location="cpu", weights_only=True)
    return {key: each.float().numpy() for key, each in state.get("state_dict", state).items()}


def layer_name(key: str) -> str:
    """Layers are named after their checkpoint's keys, so that no table of names is needed."""
    return key.replace(".", "_")


def load_state(model: keras.Model, state: State) -> None:
    """Fill every weight of `model`. One that is absent or misshapen is an error."""
    arrays = {layer_name(key): value for key, value in state.items()}
    # Where a dense layer follows flattened maps, PyTorch has the channels first.
    flattened = {
        id(layer.output): layer.input.shape[1:]
        for layer in model.layers
        if isinstance(layer, keras.layers.Flatten)
    }
    for index, layer in enumerate(layer for layer in model.layers if layer.weights):
        for weight in layer.weights:
            key = f"{layer.name}_{TORCH_NAMES.get(weight.name, weight.name)}"
            if key not in arrays:
                raise PresetError(f"the checkpoint has no {key}. Give one of this architecture.")
            value = arrays[key]
            if weight.name == "kernel":
                value = _as_kernel(value, layer, flattened.get(id(layer.input)))
            assign(weight, value, adapt=index == 0, name=key)


def state_of(model: keras.Model) -> dict[str, np.ndarray]:
    """What `load_state` takes, for a model of plain convolutions and normalisations."""
    state = {}
    for layer in model.layers:
        for weight in layer.weights:
            is_kernel, value = weight.name == "kernel", weight.numpy()
            key = f"{layer.name}.{TORCH_NAMES.get(weight.name, weight.name)}"
            state[key] = np.array(
                np.moveaxis(value, (-1, -2), (0, 1)) if is_kernel else value, order="C"
            )
    return state


def _as_kernel(value: np.ndarray, layer: Any, maps: tuple[int, ...] | None) -> np.ndarray:
    if isinstance(layer, keras.layers.Dense):
        if maps and value[0].size == np.prod(maps):
            value = np.moveaxis(value.reshape(len(value), maps[-1], -1), 1, -1)
        return value.reshape(len(value), -1).T
    kernel = np.moveaxis(value, (0, 1), (-1, -2))
    if isinstance(layer, keras.layers.DepthwiseConv2D):
        return np.swapaxes(kernel, -1, -2)
    if kernel.ndim < len(layer.kernel.shape):
        # Inflated into the middle frame, so that training starts from the picture network exactly.
        side = layer.kernel.shape[0] // 2
        return np.pad(kernel[None], [(side, side)] + [(0, 0)] * kernel.ndim)
    return kernel


def assign(weight: Any, value: np.ndarray, adapt: bool, name: str) -> None:
    """With `adapt`, a first convolution may have other input channels than it was trained on."""
    if adapt and value.ndim > 2 and value.shape[-2] != weight.shape[-2]:
        # The same answer to a grey picture, spread evenly over the new channels.
        channels = weight.shape[-2]
        value = np.repeat(value.sum(-2, keepdims=True) / channels, channels, -2)
    if value.shape != tuple(weight.shape):
        raise PresetError(
            f"{name} has shape {value.shape} in the checkpoint, and {tuple(weight.shape)} here. "
            "Use the size, steps and width that it was trained with, or weights=None."
        )
    weight.assign(value)
