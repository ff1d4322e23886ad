import functools
import hashlib
import http.server
import threading
from dataclasses import replace

import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo.backbones.registry import BACKBONES
from fusionzoo.pose import networks

VIDEO = {"video": [np.full((5, 48, 64, 3), 90, np.uint8)]}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Makes a folder's file the makers' own."""
    monkeypatch.setenv("FUSIONZOO_CACHE", str(tmp_path / "cache"))
    servers = []

    def serve(folder, sha256=networks.LANDMARKER.sha256):
        monkeypatch.delenv("FUSIONZOO_MODELS", raising=False)
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
        servers.append(server := http.server.HTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/{networks.LANDMARKER.file_name}"
        checkpoint = replace(networks.LANDMARKER, source=address, sha256=sha256)
        monkeypatch.setattr(networks, "LANDMARKER", checkpoint)

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def test_the_pose_model_is_downloaded_and_kept(pose_model, served, tmp_path):
    content = (pose_model / networks.LANDMARKER.file_name).read_bytes()
    served(pose_model, hashlib.sha256(content).hexdigest())
    assert not fz.check(VIDEO).problems
    assert [file.read_bytes() == content for file in tmp_path.rglob("*.task")] == [True]


@pytest.mark.parametrize("content", [None, b"<html>Log in to this network</html>"])
def test_without_the_model_the_error_names_both_remedies(served, tmp_path, content):
    if content:
        (tmp_path / networks.LANDMARKER.file_name).write_bytes(content)
    served(tmp_path)
    with pytest.raises(fz.PresetError, match=r"(?s)FUSIONZOO_MODELS.*--no-pretrained"):
        fz.MultimodalSequence(VIDEO)
    assert not list((tmp_path / "cache").rglob("*.task"))
    assert list(fz.MultimodalSequence(VIDEO, pretrained=False).spec.streams) == ["video"]


@pytest.mark.parametrize("name", ["dinov2-small.safetensors", "dinov2-small/model.safetensors"])
def test_the_users_folder_comes_before_any_download(tmp_path, monkeypatch, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
    monkeypatch.setenv("FUSIONZOO_MODELS", str(tmp_path))
    assert BACKBONES["dinov2_small"].checkpoint.fetch() == tmp_path / name


def test_a_wrong_folder_or_file_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSIONZOO_MODELS", str(tmp_path / "absent"))
    with pytest.raises(fz.PresetError, match="absent, which is not a folder"):
        fz.check(VIDEO)
    (tmp_path / networks.LANDMARKER.file_name).write_text("no model")
    monkeypatch.setenv("FUSIONZOO_MODELS", str(tmp_path))
    with pytest.raises(fz.PresetError, match="is not MediaPipe's pose model"):
        fz.check(VIDEO)
