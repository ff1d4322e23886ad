"""DINOv2 and Whisper's encoder, with their real weights, beside Hugging Face's own networks."""

import numpy as np
import pytest
from skimage.data import coffee

import fusionzoo as fz
from tests.helpers import PROBED, downloaded
from tests.media import chirp

pytestmark = pytest.mark.slow


@pytest.fixture
def theirs():
    pytest.importorskip("torch", reason="`make test-slow` installs it").set_grad_enabled(False)
    yield pytest.importorskip("transformers")
    pytest.importorskip("torch").set_grad_enabled(True)


@pytest.mark.parametrize("size", [(224, 294), (60, 45)])
def test_dinov2_matches_pytorch(theirs, size):
    import torch

    downloaded("dinov2_small")
    pixels = coffee()[None, : size[0], 100 : 100 + size[1]].astype(np.float32)
    scaled = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    network = theirs.Dinov2Model.from_pretrained("facebook/dinov2-small")
    expected = network(torch.tensor(scaled).float().permute(0, 3, 1, 2)).last_hidden_state.numpy()
    found = fz.build_backbone("dinov2_small", pixels.shape[1:])(pixels).numpy()
    assert np.abs(found - expected).max() < 1e-4 * np.abs(expected).max()


def test_whisper_matches_pytorch_from_the_waveform(theirs):
    downloaded("whisper_tiny")
    sound = (chirp(30, 16000) + np.random.default_rng(0).normal(0, 0.02, 480_000)).astype("f4")
    mel = theirs.WhisperFeatureExtractor()(sound, sampling_rate=16000, return_tensors="pt")
    network = theirs.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    layers = network(mel.input_features, output_hidden_states=True).hidden_states[1:]
    expected = np.concatenate([each.numpy() for each in layers], -1)
    found = fz.build_backbone("whisper_tiny", sound.shape)(sound[None]).numpy()[..., 384:]
    assert np.abs(found - expected).max() < 1e-3 * np.abs(expected).max()


def test_whisper_hears_a_clip_alike_however_far_it_is_padded():
    sound = np.pad(chirp(0.5, 16000), (0, 12000)).astype(np.float32)
    downloaded("whisper_tiny")
    short, long = (fz.build_backbone("whisper_tiny", (n,))(sound[None, :n]) for n in (9600, 20000))
    assert np.allclose(short[0, :25], long[0, :25], atol=1e-3)
    assert np.isnan(long[0, 25:]).all()


@pytest.fixture(scope="module")
def trained():
    """A model with both encoders and pose, its rows, and what it predicts."""
    downloaded("dinov2_small")
    downloaded("whisper_tiny")
    random, labels = np.random.default_rng(0), np.arange(8) % 2
    streams = {
        "video": fz.Video((28, 42), steps=2, encoder="dinov2_small"),
        "sound": fz.Audio(8000, steps=1, encoder="whisper_tiny"),
        "pose": fz.Skeleton(33, source="video"),
    }
    rows = {
        "video": [random.integers(1, 99 + 150 * n, (4, 28, 42, 3), np.uint8) for n in labels],
        "sound": [chirp(0.2 + 0.2 * n, 16000) * random.uniform(0.3, 1) for n in labels],
        "sound_rate": [16000] * 8,
        "pose": [random.normal(0, 0.2 + 0.2 * n, (8, 33, 3)) for n in labels],
        "label": labels,
    }
    model = fz.build_gethr(fz.Spec(streams, 2, 8), **PROBED)
    fz.fit(model, rows, epochs=1, verbose=False)
    return model, rows, fz.predict(model, rows, probabilities=True)


@pytest.mark.parametrize("name", ["1", "m.tflite", "m.onnx"])
def test_they_export_in_every_format(trained, name, tmp_path):
    model, rows, expected = trained
    found = fz.predict(fz.export(model, tmp_path / name), rows, probabilities=True)
    assert found.label.tolist() == list(map(str, rows["label"]))
    assert np.allclose(found[["score", "p_0"]], expected[["score", "p_0"]], atol=2e-3)
