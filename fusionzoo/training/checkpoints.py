"""Checkpoints after each epoch, from which training that was killed goes on.

A checkpoint appears by a rename and carries a checksum. Its name holds a digest of the run's
settings and recordings, so another run neither resumes from it nor removes it.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from fusionzoo.errors import PresetError, log
from fusionzoo.files import PathLike, clear_leftovers, new_file
from fusionzoo.pipeline.cache import checksummed, is_intact

SUFFIX = ".checkpoint"
KEPT = 2


@dataclass
class Saved:
    stage: int
    epoch: int
    notes: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def restore(self, variables: Sequence[Any]) -> None:
        for index, variable in enumerate(variables):
            variable.assign(self.arrays[str(index)])


class Checkpoints:
    def __init__(self, folder: PathLike, settings: Any) -> None:
        self.folder = Path(folder).expanduser()
        self.run = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
        self._written: list[Path] = []

    def _own(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self.run}-*{SUFFIX}"))

    def latest(self) -> Saved | None:
        for path in reversed(self._own()):
            content = path.read_bytes()
            if is_intact(content):
                arrays = safetensors.numpy.load(content[:-4])
                self._written = [own for own in self._own() if own <= path]
                return Saved(**json.loads(arrays.pop("place").tobytes()), arrays=arrays)
            log.warning("%s is damaged, so an earlier checkpoint is used.", path)
        if not self._own() and any(self.folder.glob(f"*{SUFFIX}")):
            raise PresetError(
                f"the checkpoints in {self.folder} are of a run with other data or options. Resume "
                "with the same ones, or start anew without resume."
            )
        return None

    def write(self, stage: int, epoch: int, notes: Any, variables: Sequence[Any]) -> None:
        arrays = {str(at): np.array(each.numpy(), order="C") for at, each in enumerate(variables)}
        place = json.dumps({"stage": stage, "epoch": epoch, "notes": notes})
        arrays["place"] = np.frombuffer(place.encode(), np.uint8)
        path = self.folder / f"{self.run}-{stage:02}-{epoch:07}{SUFFIX}"
        with new_file(path) as draft, draft.open("wb") as file:
            file.writelines(checksummed(safetensors.numpy.save(arrays)))
        self._written = [*(own for own in self._written if own != path), path]
        while len(self._written) > KEPT:
            self._written.pop(0).unlink(missing_ok=True)


def discard(folder: Path, run: str) -> None:
    """Remove a finished run's checkpoints, and their folder if no others are in it."""
    for path in folder.glob(f"{run}-*{SUFFIX}"):
        path.unlink(missing_ok=True)
    clear_leftovers(folder)
    with suppress(OSError):
        folder.rmdir()
