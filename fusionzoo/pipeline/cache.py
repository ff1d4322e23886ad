"""The disk cache of prepared recordings.

An entry appears by a rename and carries a checksum, so a kill, a full disk or a second process
can cost a decode but never give a wrong array.
"""

import functools
import hashlib
import json
import os
import threading
import time
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fusionzoo.errors import FusionZooError, failing_as, log
from fusionzoo.files import cache_folder

# Raise this whenever a reader or the preparation gives other values than before.
PREPARATION_VERSION = 6
DEFAULT_GIGABYTES = 10.0
BLOCK_BYTES = 4096
ABANDONED_SECONDS = 600


def checksummed(*parts: Any) -> list[Any]:
    return [*parts, functools.reduce(lambda crc, part: zlib.crc32(part, crc), parts, 0).to_bytes(4)]


def is_intact(content: bytes) -> bool:
    return len(content) > 4 and checksummed(memoryview(content)[:-4])[-1] == content[-4:]


class DiskCache:
    """Arrays by key, within a size limit. Those unused for longest go first.

    Nothing is kept under the key None, or with a limit of 0.
    """

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self._room = 0  # bytes that may be written before the folder is measured again
        self._failed = False
        self._lock = threading.Lock()

    @classmethod
    def from_environment(cls) -> DiskCache:
        with failing_as(FusionZooError, "FUSIONZOO_CACHE_GB cannot be used", "Give a number."):
            limit = int(float(os.environ.get("FUSIONZOO_CACHE_GB") or DEFAULT_GIGABYTES) * 2**30)
        return cls(cache_folder() / "prepared", max(limit, 0))

    def __reduce__(self) -> tuple[type, tuple[Path, int]]:
        return DiskCache, (self.folder, self.limit)

    def _path(self, key: object) -> Path:
        digest = hashlib.sha256(ascii((PREPARATION_VERSION, key)).encode()).hexdigest()
        return self.folder / f"{digest[:40]}.entry"

    def get(self, key: object) -> np.ndarray | None:
        if key is None or not self.limit:
            return None
        path, content = self._path(key), b""
        with suppress(OSError):
            content = path.read_bytes()
            os.utime(path)
        if not is_intact(content):
            return None
        start = content.index(b"\n") + 1
        shape, dtype = json.loads(content[:start])
        return np.ndarray(shape, dtype, content, start)

    def recall(self, key: object, compute: Callable[[], Any]) -> Any:
        """What `compute` gives, which JSON must hold."""
        if (known := self.get(key)) is None:
            self.put(key, known := np.frombuffer(json.dumps(compute()).encode(), np.uint8))
        return json.loads(known.tobytes())

    def put(self, key: object, array: np.ndarray) -> None:
        if key is None or not self.limit:
            return
        array = np.ascontiguousarray(array)
        # Padded, so that `get` returns an aligned view of the bytes that it checked.
        header = json.dumps([array.shape, array.dtype.str]).ljust(127).encode() + b"\n"
        draft = self.folder / f"{uuid.uuid4().hex}.draft"
        try:
            if self._reserve(array.nbytes + BLOCK_BYTES):
                with draft.open("wb") as file:
                    file.writelines(checksummed(header, array.data))
                draft.replace(self._path(key))
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            self._room = 0
            if not self._failed:
                cause = f"{self.folder} cannot be written: {error.strerror}"
                log.warning("Recordings will be decoded again, as %s", cause)
            self._failed = True

    def _reserve(self, size: int) -> bool:
        if size > self.limit // 2:
            return False
        with self._lock:
            if size > self._room:
                # A tenth at a time, so that other processes' entries are noticed soon enough.
                self._room = max(size, self.limit // 10)
                self._evict_to(self.limit - self._room)
            self._room -= size
        return True

    def _evict_to(self, size: int) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # recordings are private
        entries = []
        for entry in os.scandir(self.folder):
            with suppress(FileNotFoundError):
                status = entry.stat()
                is_old = time.time() - status.st_mtime > ABANDONED_SECONDS
                if entry.name.endswith(".entry"):
                    entries.append((status.st_mtime, status.st_size + BLOCK_BYTES, entry.path))
                elif entry.name.endswith(".draft") and is_old:
                    Path(entry.path).unlink()
        total = sum(weight for _, weight, _ in entries)
        for _, weight, path in sorted(entries):
            if total <= size:
                break
            Path(path).unlink(missing_ok=True)
            total -= weight


NO_CACHE = DiskCache(Path(), 0)
