"""Writes that either finish or leave the destination as it was."""

import atexit
import errno
import functools
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs

from fusionzoo.errors import OutputError, PresetError, log

type PathLike = str | os.PathLike[str]
# Which files in a folder are as an earlier run left them, by their paths within it.
type Own = Callable[[Path], Collection[str]]

CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
# A scratch folder's contents. The claim names the destination, and is written under the lock.
DRAFT, EARLIER, LOCK, CLAIM = "new", "earlier", "fusionzoo.lock", "fusionzoo.claim"
OPEN_STREAM = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")
UNWRITABLE = {errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOLCK}
UNWRITABLE |= {errno.ENOTDIR, errno.EEXIST, errno.ENOENT}  # a file or a broken link in the way


def shipped_folder() -> Path:
    """A wheel holds the weights inside the package, and a checkout beside it."""
    package = Path(__file__).resolve().parent
    return package / "weights" if (package / "weights").is_dir() else package.parent / "weights"


def cache_folder() -> Path:
    given = os.environ.get("FUSIONZOO_CACHE")
    return Path(given or platformdirs.user_cache_dir("fusionzoo")).expanduser()


def cached[T](fetch: Callable[[Path | None], T], variable: str = "FUSIONZOO_CACHE") -> T:
    """`fetch(None)` uses the cache. If that cannot be written, it is given a temporary folder."""
    try:
        return fetch(None)
    except (OSError, PresetError) as error:
        if (cause := _disk_fault(error)) is None:
            raise
    remedy = f"Set {variable} to a writable folder with room."
    try:
        found = fetch(_spare_cache())
    except (OSError, PresetError) as error:
        if _disk_fault(error) is None:
            raise
        raise PresetError(f"the cache cannot be written ({cause}). {remedy}") from error
    log.warning("The cache cannot be written (%s), so nothing is kept in it. %s", cause, remedy)
    return found


def _disk_fault(error: Exception) -> OSError | None:
    for each in (error, error.__context__):
        if isinstance(each, PermissionError) or (
            isinstance(each, OSError) and each.errno in UNWRITABLE
        ):
            return each
    return None


@functools.cache
def _spare_cache() -> Path:
    folder = tempfile.mkdtemp(prefix="fusionzoo-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device, or whatever the shell opened as /dev/stdout."""
    is_special = path.exists() and not path.is_file() and not path.is_dir()
    return is_special or bool(OPEN_STREAM.fullmatch(path.as_posix()))


def _check_writable(folder: Path) -> None:
    nearest = next(part for part in (folder, *folder.absolute().parents) if part.exists())
    if not nearest.is_dir():
        raise OutputError(f"{nearest} is a file. Give the path of a new folder.")
    if not os.access(nearest, os.W_OK):
        raise OutputError(f"{nearest} is not writable. Choose another folder.")


def check_file(path: Path) -> bool:
    """Refuse a place where no file can be written. Returns whether anything there would be lost."""
    if is_stream(path):
        return False
    if path.is_dir():
        raise OutputError(f"{path} is a folder. Give the path of a file.")
    _check_writable(path.resolve().parent)
    return path.exists() and path.stat().st_size > 0


def check_replaceable(
    path: PathLike, what: str, is_own: Callable[[Path], bool], overwrite: bool
) -> None:
    """Refuse a file unless it is new, or an earlier `what` that may be replaced."""
    path = Path(path).expanduser()
    if not check_file(path):
        return
    if not is_own(path):
        raise OutputError(f"{path} exists, and is not an earlier {what}. Give a new name.")
    if not overwrite:
        raise OutputError(f"{path} exists. Give a new name, or pass overwrite=True (--overwrite).")


def check_destination(path: PathLike, own: Own, overwrite: bool) -> None:
    """Refuse a folder unless it is new, empty, or an earlier result that may be replaced."""
    path = Path(path).expanduser()
    _check_writable(path)
    if path.resolve() == Path.cwd():
        raise OutputError(f"{path} is the working folder. Give the path of a new folder.")
    # First, since a killed write may have moved the earlier result aside.
    clear_leftovers(path.resolve().parent)
    clear_leftovers(path)
    if not path.exists() or all(entry.name in CLUTTER for entry in path.iterdir()):
        return
    if foreign := next(_foreign(path, own(path)), None):
        raise OutputError(
            f"{path} holds other files or edited ones, such as {foreign!r}. Move them, or give a "
            "new or empty folder."
        )
    if not overwrite:
        raise OutputError(
            f"{path} already holds an earlier result. Give a new folder, or replace it with "
            "overwrite=True (--overwrite)."
        )


def _foreign(folder: Path, own: Collection[str], within: str = "") -> Iterator[str]:
    for entry in sorted(folder.iterdir()):
        name = within + entry.name
        if entry.is_dir() and any(each.startswith(f"{name}/") for each in own):
            yield from _foreign(entry, own, f"{name}/")
        elif entry.is_dir() or (name not in own and entry.name not in CLUTTER):
            yield name


def clear_leftovers(folder: Path) -> None:
    """Clear the scratch folders of killed writes. A live process holds the lock on its own."""
    for claim in list(folder.glob(f".partial-*/{CLAIM}")):
        from filelock import FileLock

        with suppress(OSError):  # as is the lock's timeout
            # The claim is gone if its process has just finished, but locking remakes the folder.
            with FileLock(claim.with_name(LOCK), timeout=0), suppress(FileNotFoundError):
                _empty(claim.parent, folder / Path(os.fsdecode(claim.read_bytes())).name)
            shutil.rmtree(claim.parent)


def _empty(scratch: Path, target: Path) -> None:
    """Raises, and deletes nothing, if an earlier result cannot be put back."""
    if (scratch / EARLIER).exists() and (scratch / DRAFT).exists():  # between the two renames
        (scratch / EARLIER).rename(target)
    # Before the claim goes, so that a kill in the meantime leaves nothing large for good.
    for name in (EARLIER, DRAFT):
        shutil.rmtree(scratch / name, ignore_errors=True)


@contextmanager
def _draft_beside(target: Path) -> Iterator[Path]:
    """An empty folder beside `target`, because a rename is atomic only within one file system."""
    from filelock import FileLock

    target.parent.mkdir(parents=True, exist_ok=True)
    clear_leftovers(target.parent)
    scratch, held = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent)), ExitStack()
    try:
        # Where there are no locks, the folder stays unclaimed, and no other process touches it.
        with suppress(OSError):
            held.enter_context(FileLock(scratch / LOCK, timeout=0))
            (scratch / CLAIM).write_bytes(os.fsencode(target.name))
        (scratch / DRAFT).mkdir()
        yield scratch / DRAFT
    finally:
        with held:
            _empty(scratch, target)
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def new_folder(path: PathLike, own: Own, overwrite: bool) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` if the block succeeds."""
    check_destination(path, own, overwrite)
    target = Path(path).expanduser().resolve()
    with _draft_beside(target) as draft:
        yield draft
        # Another process may have written there in the meantime.
        check_destination(path, own, overwrite)
        if target.exists():
            target.rename(draft.with_name(EARLIER))
        draft.rename(target)


@contextmanager
def new_file(path: PathLike) -> Iterator[Path]:
    """Yield a path whose file takes the place of `path` if the block succeeds."""
    target = Path(path).expanduser()
    check_file(target)
    if not is_stream(target):
        target = target.resolve()
        with _draft_beside(target) as draft:
            yield draft / target.name
            (draft / target.name).replace(target)
    elif not target.is_file():  # a rename would ruin it
        yield target
    else:  # opening it anew would empty a file that the shell appends to
        with tempfile.TemporaryDirectory() as scratch, target.open("ab") as stream:
            yield Path(scratch, target.name)
            stream.write(Path(scratch, target.name).read_bytes())
