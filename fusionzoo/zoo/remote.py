"""Presets from `https://` and `hf://`, kept in a cache so that they load offline afterwards."""

import hashlib
import io
import re
import shutil
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from fusionzoo.errors import PresetError, failing_as
from fusionzoo.files import PathLike, cache_folder, cached, sha256_of
from fusionzoo.zoo import archive
from fusionzoo.zoo.catalog import CONFIG_FILE, WEIGHTS_FILE

TIMEOUT_SECONDS = 30
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def local_copy(name: PathLike, sha256: str | None) -> Path:
    """The folder or file that `name` stands for."""
    text = str(name)
    if text.lower().startswith(("https://", "http://")):
        address, _, fragment = text.partition("#sha256=")
        return cached(partial(_unpacked, address, (sha256 or fragment).strip().lower() or None))
    path = Path(name).expanduser()
    if archive.is_archive(path):
        digest = sha256.strip().lower() if sha256 else sha256_of(path)
        return cached(partial(_unpacked, path, digest))
    if sha256:
        raise PresetError(
            "sha256= is for an archive. Pin a repository with hf://owner/name@commit."
        )
    if text.startswith("hf://"):
        return cached(partial(_from_hugging_face, text), "HF_HOME")
    return path


def _unpacked(source: str | Path, sha256: str | None, cache: Path | None) -> Path:
    from filelock import FileLock

    if isinstance(source, str):
        _check_address(source)
    key = hashlib.sha256(ascii(sha256 or source).encode()).hexdigest()[:32]
    folder = (cache or cache_folder()) / "presets" / key
    if archive.is_whole(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    # One name for the draft, under a lock, so that a killed download leaves nothing for long.
    draft = folder.with_suffix(".partial")
    with FileLock(folder.with_suffix(".lock")):
        if archive.is_whole(folder):  # another process fetched it meanwhile
            return folder
        shutil.rmtree(draft, ignore_errors=True)
        (draft / "preset").mkdir(parents=True)
        try:
            packed = source if isinstance(source, Path) else _download(source, draft / "archive")
            shown = without_secrets(source)
            if sha256 and (found := sha256_of(packed)) != sha256:
                raise PresetError(f"{shown} has the SHA-256 {found}, not {sha256}. Fetch it again.")
            archive.unpack(packed, draft / "preset", shown)
            shutil.rmtree(folder, ignore_errors=True)
            (draft / "preset").rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder


def without_secrets(source: str | Path) -> str:
    """An address without its password or query, either of which may be a secret."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", source) if isinstance(source, str) else str(source)


def _check_address(address: str) -> None:
    parts = urlsplit(address)
    if parts.scheme != "https" and parts.hostname not in LOOPBACK:
        raise PresetError(
            f"{without_secrets(address)} could be altered on its way. Give an https:// address."
        )


class _Bounded(io.BufferedWriter):
    def write(self, block: Any) -> int:
        _check_size(self.tell() + len(block))
        return super().write(block)


def _check_size(size: int) -> None:
    if size > archive.MAX_BYTES:
        raise PresetError(f"the download is past the limit of {archive.MAX_BYTES // 2**30} GiB.")


def _check_response(response: Any, **_: Any) -> None:
    if response.is_redirect:
        _check_address(urljoin(response.url, response.headers["location"]))
    _check_size(int(response.headers.get("content-length", 0)))


def _download(address: str, path: Path) -> Path:
    import pooch

    options = {"timeout": TIMEOUT_SECONDS, "hooks": {"response": _check_response}}
    fetch = pooch.HTTPDownloader(progressbar=True, chunk_size=2**16, **options)
    try:
        with _Bounded(io.FileIO(path, "w")) as file:
            fetch(address, file, None)
    except OSError as error:  # so are the HTTP client's
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
        raise PresetError(
            f"{without_secrets(address)} could not be downloaded whole ({cause}). "
            "Check the address, and try again."
        ) from None
    return path


def _from_hugging_face(name: str, cache: Path | None) -> Path:
    from huggingface_hub import hf_hub_download

    repository, _, revision = name.removeprefix("hf://").strip("/").partition("@")
    remedy = "Check that it is a fusionzoo preset, and that you may read it."
    for again in (False, True):
        fetch = partial(hf_hub_download, repository, cache_dir=cache, force_download=again)
        with failing_as(PresetError, f"{name} could not be downloaded", remedy):
            folder = Path(fetch(CONFIG_FILE, revision=revision or None)).parent
            archive.check_format(folder)
            # The folder is named after its commit, so both files are of one version.
            fetch(WEIGHTS_FILE, revision=folder.name)
        if archive.is_whole(folder):
            return folder
    raise PresetError(f"{name} is damaged: its weights differ from their SHA-256.")
