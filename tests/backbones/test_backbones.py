import functools
import hashlib
import http.server
import threading

import keras
import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo.backbones.registry import BACKBONES
from fusionzoo.downloads import Checkpoint


def test_full_size_c3d_has_the_published_number_of_parameters():
    assert fz.build_backbone("c3d", weights=None, top=True).count_params() == 79_991_015


def test_a_download_is_checked_against_its_hash_and_then_works_offline(tmp_path):
    (tmp_path / "w.pth").write_bytes(b"weights")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/w.pth"
        good = Checkpoint("test", address, hashlib.sha256(b"weights").hexdigest()[:8], "")
        good.fetch()
        server.shutdown()
    assert good.fetch().read_bytes() == b"weights"
    with pytest.raises(fz.PresetError, match="SHA-256 differs"):
        Checkpoint("test", address, "00000000", "").fetch()


def test_a_users_backbone_serves_every_builder_and_is_saved_whole(tmp_path, monkeypatch):
    layers = keras.layers
    clip = keras.Sequential(
        [
            keras.Input((4, 8, 8, 3)),
            layers.Conv3D(4, 1),
            layers.MaxPooling3D(name="half"),
            layers.Conv3D(6, 1),
        ]
    )
    frame = keras.Sequential(
        [keras.Input((8, 8, 3)), layers.Conv2D(4, 3), layers.BatchNormalization()]
    )
    for name, network in (("my_clips", clip), ("my_frames", frame)):
        monkeypatch.setitem(BACKBONES, name, None)
        del BACKBONES[name]
        fz.register_backbone(name, network)
    spec = fz.Spec({"rgb": fz.Video(8), "depth": fz.Depth(8)}, 2, 4)
    inputs = {
        name: np.full((1, *spec.input_shape(name)), 99, kind.dtype)
        for name, kind in spec.streams.items()
    }
    stitch = fz.build_c3d_stitch(spec, backbone="my_clips")
    assert np.array_equal(stitch.get_layer("rgb-half").weights[0], clip.weights[0])
    assert stitch.get_layer("rgb-half").weights[0] is not clip.weights[0]
    gethr = fz.build_gethr(spec, backbone="my_frames")
    assert not gethr.get_layer("rgb-backbone").trainable_weights
    for model in (stitch, fz.build_c3d_midfusion(spec, backbone="my_clips"), gethr):
        for path in (tmp_path / model.name, tmp_path / f"{model.name}.keras"):
            loaded = fz.load(fz.save(model, path))
            assert np.allclose(loaded(inputs), model(inputs), atol=1e-6)
            assert len(loaded.trainable_weights) == len(model.trainable_weights)
    with pytest.raises(fz.SpecError, match="unknown backbone for each clip: 'my_frames'"):
        fz.build_c3d_stitch(spec, backbone="my_frames")
