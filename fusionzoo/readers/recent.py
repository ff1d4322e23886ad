"""Keeps what was read last in memory, for files that many rows share."""

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

# File times advance in ticks. A file changed twice within one would look unchanged.
FILE_TIME_TICK = 0.02
# However large they are, since threads reach the end of one file and the next together.
FEWEST_KEPT, MOST_KEPT = 2, 512


def versions(paths: Iterable[Path]) -> tuple[tuple[str, int, int, int], ...]:
    """What changes when one of the files does."""
    statuses = ((str(path), path.stat()) for path in paths)
    marks = tuple((name, own.st_size, own.st_mtime_ns, own.st_ctime_ns) for name, own in statuses)
    if 0 <= time.time() - max(changed for *_, changed in marks) / 1e9 < FILE_TIME_TICK:
        time.sleep(FILE_TIME_TICK)
    return marks


class Recent[Value]:
    """The latest values, up to about `limit` bytes. Threads that want the same one read it once."""

    def __init__(self, limit: int, size_of: Callable[[Value], int]) -> None:
        self._limit, self._size_of = limit, size_of
        self._kept: dict[Hashable, tuple[Value, int]] = {}
        self._unlock()
        if hasattr(os, "register_at_fork"):  # a worker must not wait for its parent's threads
            os.register_at_fork(after_in_child=self._unlock)

    def _unlock(self) -> None:
        self._lock = threading.Lock()
        self._readers = [threading.Lock() for _ in range(64)]

    def get(self, key: Hashable, read: Callable[[], Value]) -> Value:
        with self._readers[hash(key) % len(self._readers)]:
            if (entry := self._kept.get(key)) is None:
                entry = (value := read()), self._size_of(value)
            with self._lock:
                self._kept.pop(key, None)
                self._kept[key] = entry
                while len(self._kept) > FEWEST_KEPT and self._is_full():
                    del self._kept[next(iter(self._kept))]
        return entry[0]

    def _is_full(self) -> bool:
        sizes = [size for _, size in self._kept.values()]
        return len(sizes) > MOST_KEPT or sum(sizes) > self._limit
