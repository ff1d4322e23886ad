import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fusionzoo as fz
from fusionzoo.kinds.common.base import Kind
from fusionzoo.pipeline.cache import DiskCache
from tests.media import numbered, write_video

WRITER = """
import sys, numpy as np
from pathlib import Path
from fusionzoo.pipeline.cache import DiskCache
cache = DiskCache(Path(sys.argv[1]), 8_000_000)
for turn in range(int(sys.argv[2])):
    key = turn % 30
    found = cache.get(key)
    assert found is None or (found.shape == (100_000,) and (found == key).all())
    cache.put(key, np.full(100_000, key, np.float32))
    print(turn, flush=True)
"""


def writer(folder, turns):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER, folder, str(turns)], stdout=subprocess.PIPE
    )


def size_of(folder):
    return sum(entry.stat().st_size for entry in folder.iterdir())


def test_a_recording_is_opened_once_for_all_its_windows_and_later_passes(tmp_path, monkeypatch):
    path, opened = write_video(tmp_path / "v.mp4", numbered(100)), []
    real = Kind.open
    monkeypatch.setattr(Kind, "open", lambda *given: opened.append(1) or real(*given))
    table, spec = (
        {"v": [path] * 3, "start": [0, 1, 2], "end": [1, 2, 3]},
        fz.Spec({"v": fz.Video(64)}, 2, 16),
    )
    first = fz.MultimodalSequence(table, spec)[0][0]["v"]
    assert np.array_equal(fz.MultimodalSequence(table, spec)[0][0]["v"], first)
    assert fz.MultimodalSequence(table, spec, augment=True)[0][0]["v"].shape == first.shape
    assert len(opened) == 1
    fz.MultimodalSequence(table, spec.replace(steps=8)).preload()
    assert len(opened) == 2


def test_a_changed_file_is_never_stale_even_with_its_old_size_and_date(tmp_path):
    np.save(path := tmp_path / "a.npy", np.zeros((8, 2)))
    data, before = fz.MultimodalSequence({"a": [path]}), path.stat()
    for value in range(5):
        np.save(path, np.full((8, 2), float(value)))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert (data[0][0]["a"] == value).all()


def test_a_changed_frame_in_a_folder_is_noticed(tmp_path):
    from PIL import Image

    for value in (50, 200):
        Image.new("L", (8, 8), value).save(tmp_path / "1.png")
        data = fz.MultimodalSequence({"video": [tmp_path]}, pretrained=False)
        assert (data[0][0]["video"] == value).all()


def test_the_size_is_bounded_and_what_is_used_stays(tmp_path):
    cache = DiskCache(tmp_path, 1_000_000)
    (tmp_path / "mine.txt").write_text("kept")
    for key in range(60):
        cache.put(key, np.zeros(50_000, np.uint8))
        os.utime(cache._path(key), (key, key))
        assert cache.get(0) is not None
        assert size_of(tmp_path) <= 1_000_000
    assert cache.get(1) is None
    assert (tmp_path / "mine.txt").exists()


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:200] + b"\x01" + b[201:], lambda b: b""]
)
def test_a_damaged_entry_is_a_miss(tmp_path, damage):
    cache = DiskCache(tmp_path, 10**6)
    cache.put("key", np.zeros(100))
    [entry] = tmp_path.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.get("key") is None


def test_a_full_disk_leaves_nothing_and_stops_nothing(tmp_path, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    np.save(tmp_path / "a.npy", np.ones((8, 2)))
    monkeypatch.setenv("FUSIONZOO_CACHE", str(tmp_path))
    monkeypatch.setattr(Path, "replace", full)
    assert (fz.MultimodalSequence({"a": [tmp_path / "a.npy"]})[0][0]["a"] == 1).all()
    assert not list((tmp_path / "prepared").iterdir())
    assert caplog.text.count("No space left") == 1


def test_two_processes_and_a_kill_never_see_a_partial_entry(tmp_path):
    with writer(tmp_path, 10**6) as killed, writer(tmp_path, 300) as other:
        for _ in range(100):
            assert killed.stdout.readline()
        killed.kill()
        other.communicate()
    assert other.returncode == 0
    found = {key: DiskCache(tmp_path, 8_000_000).get(key) for key in range(30)}
    assert any(array is not None for array in found.values())
    assert all(array is None or (array == key).all() for key, array in found.items())
    assert size_of(tmp_path) < 9_000_000
