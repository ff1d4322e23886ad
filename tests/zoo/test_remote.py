"""Presets from a loopback server that these tests run."""

import hashlib
import io
import json
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import pytest

import fusionzoo as fz
from fusionzoo.zoo.remote import local_copy
from tests.helpers import run_python

PRESET = Path(__file__).parents[1] / "fixtures/format1-paper-preset"
FILES = {path.name: path.read_bytes() for path in PRESET.iterdir()}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        body = self.server.files.get(self.path.rpartition("/")[2])
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", len(body or b""))
        self.send_header("ETag", hashlib.sha256(body or b"").hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return body or b""

    def do_GET(self):
        body, fault = self.do_HEAD(), self.server.fault
        self.server.downloads += 1
        if fault == "flip":
            body = body[:200] + bytes([body[200] ^ 1]) + body[201:]
        self.wfile.write(body[: len(body) // 2] if fault in ("cut", "stall") else body)
        if fault == "stall":
            self.server.stalled.set()
            self.rfile.read(1)  # until the client has gone

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSIONZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.fault, server.downloads = {**FILES, "p.zip": zipped(FILES)}, None, 0
        server.stalled, server.root = threading.Event(), f"http://127.0.0.1:{server.server_port}"
        server.address = f"{server.root}/p.zip"
        server.copies = lambda: [
            path for path in (tmp_path / "cache/presets").iterdir() if path.is_dir()
        ]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_eight_loads_share_one_download_and_then_work_offline(server):
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: local_copy(server.address, None), range(8)))
    assert (server.downloads, server.copies()) == (1, list(folders))
    server.files = {}
    assert fz.load(server.address).spec == fz.load(PRESET).spec


@pytest.mark.parametrize(
    ("fault", "message"), [("cut", "downloaded whole"), ("flip", "not a whole")]
)
def test_a_bad_download_leaves_nothing_and_the_next_one_works(server, fault, message):
    server.fault = fault
    with pytest.raises(fz.PresetError, match=message):
        fz.load(server.address)
    assert server.copies() == []
    server.fault = None
    weights = local_copy(server.address, None) / "weights.safetensors"
    weights.write_bytes(b"damaged in the cache")
    assert fz.load(server.address).compiled


def test_a_killed_download_is_cleared_by_the_next(server):
    server.fault = "stall"
    code = "import sys; from fusionzoo.zoo.remote import local_copy; local_copy(sys.argv[1], None)"
    with subprocess.Popen([sys.executable, "-c", code, server.address]) as process:
        assert server.stalled.wait(120)
        process.kill()
    server.fault = None
    folder = local_copy(server.address, None)
    assert server.copies() == [folder]


def test_an_unusable_cache_stops_no_archive_or_download(server, tmp_path, monkeypatch, caplog):
    from fusionzoo.downloads import Checkpoint

    (tmp_path / "p.zip").write_bytes(server.files["p.zip"])
    monkeypatch.setenv("FUSIONZOO_CACHE", str(tmp_path / "p.zip/cache"))
    for source in (server.address, tmp_path / "p.zip"):
        assert (local_copy(source, None) / "preset.json").read_bytes() == FILES["preset.json"]
    assert Checkpoint("a", server.address, "", "").fetch().read_bytes() == server.files["p.zip"]
    assert "Set FUSIONZOO_CACHE" in caplog.text


def test_a_read_only_cache_still_gives_what_it_holds(server, monkeypatch, caplog):
    folder = local_copy(server.address, None)
    monkeypatch.setattr(Path, "mkdir", mock.Mock(side_effect=PermissionError))
    assert (local_copy(server.address, None), server.downloads) == (folder, 1)
    assert not caplog.text


def test_hashes_absent_files_and_newer_formats(server):
    digest = hashlib.sha256(server.files["p.zip"]).hexdigest()
    assert local_copy(f"{server.address}#sha256={digest}", None).is_dir()
    with pytest.raises(fz.PresetError, match=f"has the SHA-256 {digest}"):
        fz.load(server.address, sha256="0" * 64)
    with pytest.raises(fz.PresetError, match=r"absent\.zip could not .*HTTP 404"):
        fz.load(f"{server.root}/absent.zip?token=secret")
    server.files["new.zip"] = zipped({"preset.json": json.dumps({"format": 99})})
    with pytest.raises(fz.PresetError, match="format 99"):
        fz.load(f"{server.root}/new.zip")


def test_an_archive_writes_only_a_preset_into_its_own_folder(server, tmp_path):
    server.files["p.zip"] = zipped({**FILES, "../../../escaped": b"x"})
    with pytest.raises(fz.PresetError, match="outside path"):
        fz.load(server.address)
    link = tarfile.TarInfo("preset.json")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "escaped")
    with tarfile.open(tmp_path / "link.tar.gz", "w:gz") as archive:
        archive.addfile(link)
    with pytest.raises(fz.PresetError, match="a link"):
        fz.load(tmp_path / "link.tar.gz")
    assert not list(tmp_path.rglob("escaped"))
    packed = shutil.make_archive(tmp_path / "good", "gztar", PRESET.parent, PRESET.name)
    assert fz.load(fz.save(fz.load(packed), tmp_path / "again.zip")).spec == fz.load(PRESET).spec


def test_a_preset_cannot_name_a_file_of_weights_to_read(tmp_path):
    folder = Path(shutil.copytree(PRESET.with_name("format1-stitch-preset"), tmp_path / "p"))
    config = json.loads((folder / "preset.json").read_text())
    config["options"]["weights"] = str(tmp_path / "absent.pth")
    (folder / "preset.json").write_text(json.dumps(config))
    assert fz.load(folder).compiled


@pytest.mark.slow
def test_a_hugging_face_repository_loads_and_then_works_offline(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", server.root)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hf/hub"))
    code = """
import fusionzoo as fz, huggingface_hub.constants as constants
print(fz.load("hf://someone/model").name)
constants.HF_HUB_OFFLINE = True
print(fz.load("hf://someone/model").name)
"""
    assert run_python(code).split() == ["gethr", "gethr"]
