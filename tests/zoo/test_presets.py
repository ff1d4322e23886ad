import errno
import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo.models.migrations import FORMAT_VERSION
from fusionzoo.zoo.catalog import released
from fusionzoo.zoo.weights import probe_inputs
from tests.helpers import FIXTURES, downloaded, separable

PRESET = FIXTURES / "format1-preset"
RELEASED = "gethr.utd_skeleton_inertial"


@pytest.fixture(scope="module")
def model():
    return fz.load(PRESET)


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(PRESET, tmp_path / "copy"))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("name", [path.stem for path in sorted(FIXTURES.glob("*.keras"))])
def test_stored_models_of_every_released_format_load_whole(name):
    config = json.loads((FIXTURES / f"{name}-preset/preset.json").read_text())
    file = FIXTURES / f"{name}.keras"
    for loaded in (
        fz.load(FIXTURES / f"{name}-preset"),
        fz.load(file),
        keras.models.load_model(file),
    ):
        assert loaded.compiled
        assert loaded.spec == fz.Spec.from_dict(config["spec"])
        assert (
            loaded.notes.items() >= (config.get("notes") or config.get("calibration", {})).items()
        )
        if "provenance" in config:
            assert loaded.blueprint.provenance.to_dict() == config["provenance"] | {
                "is_complete": config["format"] > 3
            }
        expected = config["expected_output"]
        if name == "format2":
            # It magnifies its MFCC slopes' rounding, which differs by processor. The other output
            # is what the release of format 2 gives without those channels.
            variance = loaded.part("sound", "standardize").variance
            variance.assign(np.where(variance.numpy() < 1e-6, 0, variance.numpy()))
            expected = json.loads((FIXTURES / "format2-steady-output.json").read_text())
        assert np.allclose(loaded(probe_inputs(loaded.spec))[0], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["format4-preset", "format4.keras"])
def test_a_stored_model_keeps_its_scores(name):
    model = fz.load(FIXTURES / name)
    found = fz.predict(model, separable(model.spec.replace(classes=4), 8, seed=1)).score
    assert np.allclose(found, json.loads((FIXTURES / "format4-scores.json").read_text()), atol=1e-3)


def test_a_preset_that_magnifies_rounding_opens_on_another_processor(tmp_path):
    folder = Path(shutil.copytree(FIXTURES / "format2-preset", tmp_path / "copy"))
    edit_config(folder, expected_output=np.eye(8, 4).tolist())
    assert fz.load(folder).count_params() == 6033


def test_released_presets_fit_the_size_limits():
    sizes = [
        sum(file.stat().st_size for file in folder.iterdir()) for folder in released().values()
    ]
    assert max(sizes) <= 10e6
    assert sum(sizes) <= 40e6


@pytest.mark.parametrize("entry", fz.list_presets(), ids=lambda entry: entry["name"])
def test_released_presets_load(entry):
    config = json.loads((released()[entry["name"]] / "preset.json").read_text())
    for stream in config.get("referred_backbones", ()):
        downloaded(config["options"]["features"][stream])
    loaded = fz.load(entry["name"])
    assert loaded.count_params() == entry["parameters"]
    assert list(loaded.spec.streams) == entry["streams"]


def test_the_utd_preset_recognises_its_training_subjects_real_files(real_data):
    table = fz.make_manifest("utd-mhad", real_data / "utd-mhad")
    assert fz.evaluate(RELEASED, table[table.split == "train"][::4])["accuracy"] > 0.99


@pytest.mark.parametrize("name", ["c3d_stitch.utd_rgbd", "c3d_midfusion.utd_rgbd"])
def test_the_rgbd_presets_recognise_their_training_subjects_real_files(real_data, name):
    table = fz.make_manifest("utd-mhad", real_data / "utd-mhad").dropna(subset="rgb")
    assert fz.evaluate(name, table[table.split == "train"][::4])["accuracy"] >= 0.95


def edit_config(folder, **changes):
    config = json.loads((folder / "preset.json").read_text())
    (folder / "preset.json").write_text(json.dumps({**config, **changes}))


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "weights.safetensors").unlink(), "is missing"),
        (lambda folder: flip_a_byte(folder / "weights.safetensors"), "SHA-256"),
        (lambda folder: (folder / "preset.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "preset.json").unlink(), "has no preset.json"),
        (lambda folder: edit_config(folder, format=FORMAT_VERSION + 1), "Upgrade fusionzoo"),
        (lambda folder: edit_config(folder, options={}), "does not fit"),
        (lambda folder: edit_config(folder, expected_output=[2, 2, 2]), "does not give the output"),
    ],
)
def test_a_damaged_preset_is_an_error(copy, damage, message):
    damage(copy)
    with pytest.raises(fz.PresetError, match=message):
        fz.load(copy)


def test_a_damaged_keras_file_and_an_unknown_name_are_errors(tmp_path):
    flip_a_byte(Path(shutil.copy(FIXTURES / "format1.keras", tmp_path)))
    with pytest.raises(fz.PresetError, match="damaged"):
        fz.load(tmp_path / "format1.keras")
    with pytest.raises(fz.PresetError, match=f"Did you mean '{RELEASED}'"):
        fz.load("gethr.utd_skeleton")


def test_saving_replaces_only_a_preset_and_only_when_asked(model, copy, tmp_path):
    before = contents(tmp_path)
    with pytest.raises(fz.OutputError, match="overwrite=True"):
        fz.save(model, copy)
    with pytest.raises(fz.OutputError, match="other files"):
        fz.save(model, tmp_path, overwrite=True)
    with pytest.raises(fz.OutputError, match="is a file"):
        fz.save(model, copy / "README.md", overwrite=True)
    assert contents(tmp_path) == before
    fz.save(fz.load(PRESET, classes=2), copy, overwrite=True)
    assert fz.load(copy).spec.classes == ("0", "1")
    (copy / "my notes.txt").touch()
    with pytest.raises(fz.OutputError, match="my notes"):
        fz.save(model, copy, overwrite=True)


@pytest.mark.parametrize("failing", ["write_bytes", "rename"])
def test_a_failed_save_keeps_the_earlier_preset(model, copy, tmp_path, monkeypatch, failing):
    real = getattr(Path, failing)

    def full(path, *arguments, **options):
        if "new" in path.parts[-2:]:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, *arguments, **options)

    before = contents(tmp_path)
    monkeypatch.setattr(Path, failing, full)
    with pytest.raises(OSError, match="No space"):
        fz.save(model, copy, overwrite=True)
    assert contents(tmp_path) == before
