"""The learning-rate schedule and the progress report of `fz.fit`."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import keras

from fusionzoo.errors import FusionZooError

REPORT_SECONDS = 5.0


class Schedule(keras.callbacks.Callback):
    """Scales the compiled learning rate at each batch. `restore` puts it back."""

    def __init__(
        self, optimizer: Any, share: Callable[[float, int], float], batches: int, epochs: int
    ) -> None:
        super().__init__()
        self.share, self.batches, self.updates, self.epoch = share, batches, batches * epochs, 0
        # An optimiser that has a schedule of its own has no rate variable, and is left alone.
        rates = [part.learning_rate for part in getattr(optimizer, "optimizers", [optimizer])]
        self.rates = [
            (rate, float(rate.numpy())) for rate in rates if isinstance(rate, keras.Variable)
        ]

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epoch = epoch

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        share = self.share((self.epoch * self.batches + batch + 0.5) / self.updates, self.epoch)
        for variable, compiled in self.rates:
            variable.assign(compiled * share)

    def restore(self) -> None:
        for variable, compiled in self.rates:
            variable.assign(compiled)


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


class OnBehalf(keras.callbacks.CallbackList):
    """A user's callbacks, which see the whole model while a part of it trains."""

    def __init__(self, callbacks: Sequence[Any], whole: Any) -> None:
        super().__init__(list(callbacks), model=whole)
        self.whole, whole.stop_training = whole, False

    def set_model(self, model: Any) -> None:
        self.training_model = model
        if not hasattr(self, "whole"):
            super().set_model(model)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        super().on_epoch_end(epoch, logs)
        self.training_model.stop_training |= self.whole.stop_training

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        super().on_train_batch_end(batch, logs)
        self.training_model.stop_training |= self.whole.stop_training
