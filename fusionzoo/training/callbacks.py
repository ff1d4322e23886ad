"""The progress report of `fz.fit`."""

import math
import sys
import time
from typing import Any

import keras

from fusionzoo.errors import FusionZooError

REPORT_SECONDS = 5.0


class Progress(keras.callbacks.Callback):
    """A line on standard error every few seconds. Stops training whose loss is not a number."""

    def __init__(self, stage: str, epochs: int, verbose: bool) -> None:
        super().__init__()
        self.stage, self.epochs, self.verbose = stage, epochs, verbose
        self.reported = -math.inf

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not math.isfinite(logs["loss"]):
            raise FusionZooError(
                f"the loss became {logs['loss']} in epoch {epoch + 1}. Build or load the model "
                "again, and compile it with a lower learning rate."
            )
        due = time.monotonic() - self.reported >= REPORT_SECONDS or epoch + 1 == self.epochs
        if self.verbose and due:
            self.reported = time.monotonic()
            scores = "  ".join(f"{name} {value:.3f}" for name, value in logs.items())
            print(f"{self.stage}: epoch {epoch + 1}/{self.epochs}  {scores}", file=sys.stderr)
