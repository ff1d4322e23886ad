"""Tells a command's own unedited output, which it may replace, from every other file.

A CSV file has no room for a checksum, so a digest of each output is noted in the user's state
folder, apart from the cache that they may clear. It is also put in an extended attribute of the
file, for a home that is read-only or does not last. If both are lost, a rerun asks to overwrite.
"""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from fusionzoo.errors import OutputError
from fusionzoo.files import PathLike, check_file, is_stream, new_file, sha256_of

MOST_RECORDS = 10_000
ATTRIBUTE = "user.fusionzoo"


def _records() -> Path:
    given = os.environ.get("FUSIONZOO_STATE")
    return Path(given or platformdirs.user_state_dir("fusionzoo")).expanduser() / "outputs"


def _mark(path: Path, sort: str) -> str:
    return hashlib.sha256(f"{sort} {sha256_of(path)}".encode()).hexdigest()


def record(path: Path, sort: str) -> None:
    """Note that this content was written as a `sort`. Failing to is no reason to fail a command."""
    mark = _mark(path, sort)
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, ATTRIBUTE, mark.encode())
    with suppress(OSError, RuntimeError):  # the latter where there is no home
        (folder := _records()).mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / f"{mark}.written").touch()
        if len(known := list(folder.glob("*.written"))) > MOST_RECORDS:
            known.sort(key=lambda each: each.stat().st_mtime_ns, reverse=True)
            for old in known[MOST_RECORDS * 9 // 10 :]:
                old.unlink()


def is_recorded(path: Path, sort: str) -> bool:
    with suppress(OSError, RuntimeError):
        mark = _mark(path, sort)
        if sys.platform == "linux":
            with suppress(OSError):
                if os.getxattr(path, ATTRIBUTE) == mark.encode():
                    return True
        return (_records() / f"{mark}.written").exists()
    return False


@dataclass(frozen=True)
class Output:
    """A file to write, such as a "report". It replaces only an unedited one, unless `overwrite`."""

    path: PathLike
    sort: str
    overwrite: bool = False

    def check(self, inputs: Iterable[Path] = ()) -> None:
        """Refuse now what `writing` would refuse after the work, and any of the `inputs`."""
        self.check_not_among(inputs)
        path = Path(self.path).expanduser()
        if check_file(path) and not self.overwrite and not is_recorded(path, self.sort):
            raise OutputError(
                f"{path} exists, and is not known as an unedited {self.sort} from fusionzoo. "
                "Give a new name, or replace it with overwrite=True (--overwrite)."
            )

    def check_not_among(self, inputs: Iterable[Path]) -> None:
        """An input may be a folder, whose files count too, but for an earlier output."""
        path = Path(self.path).expanduser()
        if not path.is_file() or is_stream(path):
            return
        places = [path] if is_recorded(path, self.sort) else [path, *path.resolve().parents]
        guarded = {_identity(place) for place in places} - {None}
        if any(_identity(each) in guarded for each in inputs):
            raise OutputError(
                f"writing {path} would replace the manifest, a recording or the model that is "
                "being read. Give another name."
            )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a path whose file takes this one's place if the block succeeds."""
        path = Path(self.path).expanduser()
        with new_file(path) as draft:
            yield draft
            if not is_stream(path):
                if not path.is_file() or sha256_of(path) != sha256_of(draft):
                    self.check()  # it may have been edited during the work
                record(draft, self.sort)


def _identity(path: Path) -> tuple[int, int] | None:
    """The same through any link or spelling."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
