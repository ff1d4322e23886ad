"""`fz.load`: a preset or a `.keras` file as a compiled model."""

import hashlib
import json
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import safetensors.numpy

from fusionzoo.errors import PresetError, failing_as, unknown
from fusionzoo.files import PathLike
from fusionzoo.models import Blueprint, FusionModel, builder_named
from fusionzoo.models.familiarity.reference import Reference, is_stored
from fusionzoo.provenance import Source
from fusionzoo.spec import Spec
from fusionzoo.zoo.catalog import CONFIG_FILE, WEIGHTS_FILE, released
from fusionzoo.zoo.remote import local_copy
from fusionzoo.zoo.transfer import adapt
from fusionzoo.zoo.weights import named_weights, probe_inputs

# Loose enough for another processor or a GPU's reduced precision.
OUTPUT_TOLERANCE = 0.05
NUDGE = 1e-5  # enough to change how every later sum is rounded


def load(
    name: PathLike,
    *,
    classes: int | Iterable[object] | None = None,
    streams: str | Iterable[str] | None = None,
    spec: Spec | None = None,
    rename: Mapping[str, str] | None = None,
    precision: str | None = None,
    sha256: str | None = None,
) -> FusionModel:
    """Open a preset, ready to fine-tune: by name, folder, `.keras` file, archive, `https://`
    address of an archive, or `hf://owner/name`.

        model = fz.load("gethr.utd_skeleton_inertial", classes=["wave", "clap"])

    Args:
        classes: Other class names, or a count of new ones. The heads keep what they know of the
            names that stay.
        streams: The streams to keep.
        spec: Another spec to adapt the model to. The layers that still fit keep their weights,
            and `model.notes["rebuilt"]` lists the others.
        rename: New stream names by the model's own, such as `{"inertial": "wrist"}`.
        precision: `"mixed_bfloat16"` or `"mixed_float16"`, for this model alone.
        sha256: The hash that an archive must have.
    """
    presets = released()
    path = presets[name] if isinstance(name, str) and name in presets else local_copy(name, sha256)
    if not path.exists():
        cause = unknown("preset", str(name), presets)
        raise PresetError(f"there is no such file or folder, and {cause}")
    model = _load_preset(path) if path.is_dir() else _load_keras(path)
    model.recipe.compile(model, fine_tuning=True)
    if str(name) in presets:
        model.blueprint.record(Source(str(name)))
    if classes is None and streams is None and spec is None and not rename and not precision:
        return model
    return adapt(model, classes, streams, spec, rename, precision)


def _load_preset(folder: Path) -> FusionModel:
    if not (folder / CONFIG_FILE).exists():
        export = " An export only predicts." if (folder / "saved_model.pb").exists() else ""
        raise PresetError(f"{folder} has no {CONFIG_FILE}.{export} Give a folder from fz.save.")
    remedy = "Copy the preset again, or reinstall fusionzoo if it came with the package."
    with failing_as(PresetError, f"{folder / CONFIG_FILE} is damaged", remedy):
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        blueprint = Blueprint.from_dict(config)
        digest, expected = config["weights_sha256"], np.array(config["expected_output"], float)
        # Whatever the file says, no weights are read but its own and the registry's.
        referred = config.get("referred_backbones", [])
        own = {name: "default" if name in referred else None for name in blueprint.spec.streams}
        options = {**blueprint.options, "weights": own if referred else None}
    try:
        model: FusionModel = builder_named(blueprint.builder).build(blueprint.spec, **options)
    except PresetError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise PresetError(f"{folder / CONFIG_FILE} cannot be built: {error}") from None
    path = folder / WEIGHTS_FILE
    if not path.is_file():
        raise PresetError(f"the weight file {path} is missing. {remedy}")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != digest:
        raise PresetError(f"the weight file {path} is damaged: its SHA-256 differs. {remedy}")
    arrays, weights = safetensors.numpy.load(content), named_weights(model, referred)
    stored = {(key, array.shape) for key, array in arrays.items() if not is_stored(key)}
    needed = {(key, tuple(weight.shape)) for key, weight in weights.items()}
    if odd := stored ^ needed:
        raise PresetError(f"{path} does not fit {CONFIG_FILE}, as in {min(odd)[0]}. {remedy}")
    for key, weight in weights.items():
        weight.assign(arrays[key])
    model.blueprint = replace(blueprint, options=model.blueprint.options)
    model.keep(Reference.from_arrays(arrays))
    if not _gives(model, expected):
        raise PresetError(f"{folder} does not give the output that it was saved with. {remedy}")
    return model


def _gives(model: FusionModel, expected: np.ndarray) -> bool:
    inputs = probe_inputs(model.spec)
    output = model.answer(inputs)["probabilities"][0]
    if output.shape != expected.shape:
        return False
    if np.allclose(output, expected, atol=OUTPUT_TOLERANCE):
        return True
    # A model that magnifies rounding cannot repeat its output on another processor.
    nudged = {
        name: values * np.float32(1 + NUDGE) if values.dtype == np.float32 else values
        for name, values in inputs.items()
    }
    return bool(np.abs(model.answer(nudged)["probabilities"][0] - output).max() > 100 * NUDGE)


def _load_keras(path: Path) -> FusionModel:
    if path.suffix != ".keras":
        raise PresetError(f"{path} is not a model. Give a preset or a .keras file.")
    with failing_as(PresetError, f"{path} is damaged", "Copy it again."):
        with zipfile.ZipFile(path) as archive:
            config = json.loads(archive.read("config.json"))
            if archive.testzip():
                raise zipfile.BadZipFile("a checksum differs")
        if "blueprint" not in config["config"]:
            raise PresetError(f"{path} is not a fusionzoo model. Use keras.models.load_model.")
        Blueprint.from_dict(config["config"]["blueprint"])
        return keras.models.load_model(path, compile=False)
