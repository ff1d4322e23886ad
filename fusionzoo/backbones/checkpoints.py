"""Fetches public PyTorch checkpoints, and copies their values into Keras layers."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors.numpy

from fusionzoo.errors import PresetError
from fusionzoo.files import cache_folder

State = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Checkpoint:
    """`source` is `hf://owner/name` or an https address. `sha256` may be only the hash's start."""

    name: str
    source: str
    sha256: str
    licence: str

    def fetch(self) -> Path:
        try:
            path = self._download()
        except Exception as error:  # each HTTP client has its own
            raise PresetError(
                f"{self.source} could not be downloaded ({str(error)[:200]}). Check the network, "
                "or download it yourself and pass its path as weights=."
            ) from error
        with path.open("rb") as file:
            if not hashlib.file_digest(file, "sha256").hexdigest().startswith(self.sha256):
                raise PresetError(
                    f"{path.resolve()} is damaged: its SHA-256 differs. Delete it, and try again."
                )
        return path

    def _download(self) -> Path:
        if self.source.startswith("hf://"):
            from huggingface_hub import hf_hub_download

            return Path(hf_hub_download(self.source.removeprefix("hf://"), "model.safetensors"))
        import pooch

        name = self.source.rpartition("/")[2]
        return Path(
            pooch.retrieve(self.source, None, name, cache_folder() / "backbones", progressbar=True)
        )


def read_state(path: Path) -> State:
    """The arrays of a safetensors or PyTorch file. Nothing but tensors is ever unpickled."""
    if not path.is_file():
        raise PresetError(f"there is no weight file {path}. Correct the path.")
    try:
        if path.suffix == ".safetensors":
            return safetensors.numpy.load_file(path)
        import torch

        state = torch.load(path, map_location="cpu", weights_only=True)
        state = state.get("state_dict", state)
        return {key.removeprefix("module."): value.float().numpy() for key, value in state.items()}
    except ImportError:
        raise PresetError(
            f"reading {path.name} needs PyTorch. Install it: pip install torch"
        ) from None
    except Exception as error:
        raise PresetError(
            f"{path} is damaged, or holds more than tensors ({str(error)[:120]}). "
            "Download it again."
        ) from error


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
    parts = {
        "gamma": "weight",
        "beta": "bias",
        "moving_mean": "running_mean",
        "moving_variance": "running_var",
        "kernel": "weight",
        "bias": "bias",
    }
    for index, layer in enumerate(layer for layer in model.layers if layer.weights):
        for weight in layer.weights:
            key = f"{layer.name}_{parts[weight.name]}"
            if key not in arrays:
                raise PresetError(f"the checkpoint has no {key}. Give one of this architecture.")
            value = arrays[key]
            if weight.name == "kernel":
                value = _as_kernel(value, layer, flattened.get(id(layer.input)))
            assign(weight, value, adapt=index == 0, name=key)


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
