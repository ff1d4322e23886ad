"""Checkpoints that PyTorch wrote, against its forward pass."""

import keras
import numpy as np
import pytest
from PIL import Image
from skimage.data import coffee

import fusionzoo as fz
from fusionzoo.backbones.checkpoints import read_state
from tests.helpers import downloaded

torch = pytest.importorskip("torch", reason="`make test-slow` installs it")

import safetensors.torch  # noqa: E402

from tests.backbones import torch_reference as reference  # noqa: E402

pytestmark = pytest.mark.slow

ESPRESSO = 967
C3D_CHANNELS = (3, 8, 16, 32, 32, 64, 64, 64, 64)  # at a width of 1/8
C3D_PORTS = {
    "c3d.pickle": (
        [f"conv{n}" for n in ("1", "2", "3a", "3b", "4a", "4b", "5a", "5b")],
        (90.25, 97.66, 101.41),
        -1,
    ),
    "openmmlab.pth": (
        [f"conv{n}.conv" for n in ("1a", "2a", "3a", "3b", "4a", "4b", "5a", "5b")],
        (104, 117, 128),
        1,
    ),
}


def assert_close(found, expected):
    assert (
        np.abs(np.asarray(found) - np.asarray(expected)).max()
        <= 1e-4 * np.abs(np.asarray(expected)).max()
    )


def photograph():
    """A cup of espresso, which ships with scikit-image."""
    return np.asarray(Image.fromarray(coffee()[:, 100:500]).resize((224, 224)), np.float32)[None]


def for_torch(pixels):
    scaled = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return torch.tensor(scaled, dtype=torch.float32).movedim(-1, 1)


@pytest.mark.parametrize("name", ["resnet18", "mobilenetv3_small", "vgg16"])
def test_imagenet_weights_match_pytorch_and_name_a_photograph(name):
    expected = getattr(reference, name)(
        safetensors.torch.load_file(downloaded(name)), for_torch(photograph())
    )
    logits = fz.build_backbone(name, top=True)(photograph())
    assert_close(logits, expected)
    assert np.argmax(logits) == ESPRESSO


def test_the_inflated_resnet_starts_as_the_picture_network():
    expected = reference.resnet18(
        safetensors.torch.load_file(downloaded("resnet18_3d")), for_torch(photograph())
    )
    logits = fz.build_backbone("resnet18_3d", (4, 224, 224, 3), top=True)(
        photograph()[:, None].repeat(4, 1)
    )
    assert_close(logits, expected)
    assert np.argmax(logits) == ESPRESSO


def saved(state, path):
    torch.save(state, path, _use_new_zipfile_serialization=path.suffix == ".pth")
    return path


def c3d_file(path, keys):
    shapes = {key: (C3D_CHANNELS[i + 1], C3D_CHANNELS[i], 3, 3, 3) for i, key in enumerate(keys)}
    state = reference.random_state({**shapes, "fc6": (512, 1024), "fc7": (512, 512)})
    saved(state, path)
    return state


@pytest.mark.parametrize(("port", "side"), [("c3d.pickle", 112), ("openmmlab.pth", 116)])
def test_both_c3d_ports_match_pytorch_inside_a_model(tmp_path, port, side):
    keys, mean, order = C3D_PORTS[port]
    state = c3d_file(tmp_path / port, keys)
    clip = np.random.default_rng(0).integers(0, 256, (1, 16, side, side, 3), np.uint8)
    expected = reference.c3d(
        state, torch.tensor(clip[..., ::order] - np.float32(mean)).movedim(-1, 1), keys
    )
    options = {"weights": tmp_path / port, "width": 0.125}
    assert_close(fz.build_backbone("c3d", clip.shape[1:], **options)(clip), expected)
    fz.save(
        fz.build_c3d(fz.Spec({"rgb": fz.Video(side)}, 2, 16), backbone="c3d", **options),
        tmp_path / "preset",
    )
    (tmp_path / port).unlink()
    model = fz.load(tmp_path / "preset")
    assert_close(
        keras.Model(model.input, model.get_layer("rgb-summary").input[0])({"rgb": clip}), expected
    )


@pytest.fixture
def alexnet(tmp_path):
    shapes = {
        "features.0": (8, 3, 11, 11),
        "features.3": (24, 8, 5, 5),
        "features.6": (48, 24, 3, 3),
    }
    shapes |= {
        "features.8": (32, 48, 3, 3),
        "features.10": (32, 32, 3, 3),
        "classifier.1": (512, 32 * 36),
    }
    torch.save(state := reference.random_state(shapes), tmp_path / "alexnet.pth")
    return state, {"weights": tmp_path / "alexnet.pth", "width": 0.125}


def test_alexnet_matches_pytorch(alexnet):
    state, options = alexnet
    assert_close(
        fz.build_backbone("alexnet", **options)(photograph()),
        reference.alexnet(state, for_torch(photograph())),
    )


@pytest.mark.parametrize(
    "channels", [1, 2, 20], ids=["depth or spectrogram", "flow", "stacked flow"]
)
def test_an_adapted_first_layer_answers_a_grey_picture_as_before(alexnet, channels):
    grey = np.random.default_rng(0).normal(size=(1, 224, 224, 1)).astype("f4")
    network = fz.build_backbone("alexnet", (224, 224, channels), **alexnet[1]).layers[-1]
    expected = reference.alexnet(alexnet[0], torch.tensor(grey.repeat(3, -1)).movedim(-1, 1))
    assert_close(network(grey.repeat(channels, -1)), expected)


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("name", ["bad.pth", "bad.pickle"])
def test_a_checkpoint_runs_no_code(tmp_path, name):
    path = saved({"conv1.weight": Payload(tmp_path / "ran")}, tmp_path / name)
    with pytest.raises(fz.PresetError, match="more than tensors"):
        fz.build_backbone("c3d", weights=path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["new.pth", "old.pickle"])
def test_both_formats_give_every_kind_of_tensor(tmp_path, name):
    whole = torch.arange(24.0).reshape(2, 3, 4)
    state = {
        "view": whole[1, 1:, ::2].T,
        "half": whole.half(),
        "count": torch.tensor(7),
        "empty": torch.zeros(0, 3),
        "parameter": torch.nn.Parameter(whole.double(), requires_grad=False),
    }
    wrapped = {"meta": {"epoch": 3}, "state_dict": {f"module.{key}": state[key] for key in state}}
    found = read_state(saved(wrapped, tmp_path / name))
    assert list(found) == list(state)
    assert all(np.array_equal(found[key], state[key].float()) for key in state)


def test_an_old_checkpoint_that_is_cut_short_is_refused(tmp_path):
    path = saved({"weight": torch.ones(50, 4)}, tmp_path / "old.pickle")
    content = path.read_bytes()
    for length in range(0, len(content), 4):
        path.write_bytes(content[:length])
        with pytest.raises(fz.PresetError, match="is damaged"):
            read_state(path)


def test_a_checkpoint_must_fit(alexnet):
    with pytest.raises(fz.PresetError, match="has no conv1a_weight"):
        fz.build_backbone("c3d", **alexnet[1])
    with pytest.raises(fz.PresetError, match="has shape"):
        fz.build_backbone("alexnet", weights=alexnet[1]["weights"], width=0.25)
