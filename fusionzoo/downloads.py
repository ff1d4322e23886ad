"""Model files: from the package, the user's own folder, the cache, or their makers' address."""

import os
from dataclasses import dataclass
from pathlib import Path

from fusionzoo.errors import PresetError, failing_as
from fusionzoo.files import cache_folder, cached, sha256_of, shipped_folder

HUB, HUB_FILE = "hf://", "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """`source` is `hf://owner/name` or an https address. `sha256` may be only the hash's start."""

    name: str
    source: str
    sha256: str
    licence: str

    @property
    def file_name(self) -> str:
        """In the folder that FUSIONZOO_MODELS names. The hub gives all files one name."""
        return self.source.rpartition("/")[2] + ".safetensors" * self.source.startswith(HUB)

    def fetch(self) -> Path:
        """A file in the user's own folder is taken as it is, and a download only by its hash."""
        if own := self._own_copy():
            return own
        remedy = (
            f"Check the network, or download it yourself, as {self.file_name}, into a folder that "
            "FUSIONZOO_MODELS names. To train without it, give --no-pretrained (pretrained=False), "
            "or weights=None to a backbone that you chose."
        )
        with failing_as(PresetError, f"{self.source} could not be downloaded", remedy):
            variable = "HF_HOME" if self.source.startswith(HUB) else "FUSIONZOO_CACHE"
            path = cached(self._download, variable)
        if not sha256_of(path).startswith(self.sha256):
            raise PresetError(
                f"{path.resolve()} is damaged: its SHA-256 differs. Delete it, and try again."
            )
        return path

    def _own_copy(self) -> Path | None:
        if not (given := os.environ.get("FUSIONZOO_MODELS")):
            return None
        if not (folder := Path(given).expanduser()).is_dir():
            raise PresetError(f"FUSIONZOO_MODELS is {given}, which is not a folder. Correct it.")
        file = folder / self.file_name
        return next(filter(Path.is_file, (file, file.with_suffix("") / HUB_FILE)), None)

    def _download(self, cache: Path | None) -> Path:
        if self.source.startswith(HUB):
            from huggingface_hub import hf_hub_download

            return Path(hf_hub_download(self.source.removeprefix(HUB), HUB_FILE, cache_dir=cache))
        import pooch

        # Given a whole hash, pooch never keeps a wrong file, such as a network's login page.
        whole = self.sha256 if len(self.sha256) == 64 else None
        folder = (cache or cache_folder()) / "backbones"
        return Path(pooch.retrieve(self.source, whole, self.file_name, folder, progressbar=True))


class Shipped(Checkpoint):
    """Its `source` is a path among the weights that install with the package."""

    def fetch(self) -> Path:
        path = shipped_folder() / self.source
        if not path.is_file() or sha256_of(path) != self.sha256:
            raise PresetError(f"{path} is missing or damaged. Reinstall fusionzoo.")
        return path
