"""What Keras's `fit` lacks to run under `MultiWorkerMirroredStrategy`."""

from typing import Any

import keras


class AcrossMachines(keras.Model):
    def _spans_machines(self) -> bool:
        strategy = getattr(self, "distribute_strategy", None)
        if strategy is None or strategy.num_replicas_in_sync == 1:
            return False
        return bool(strategy.num_replicas_in_sync > len(strategy.extended.worker_devices))

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        """Keras would average a first batch over the replicas. One replica's has the shapes."""
        if iterator is not None and self.distribute_strategy.num_replicas_in_sync > 1:
            *_, batches = next(iter(iterator))
            iterator, data_batch = (
                None,
                self.distribute_strategy.experimental_local_results(next(batches))[0],
            )
        super()._maybe_symbolic_build(iterator, data_batch)

    def compute_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Between machines, Keras averages each metric along an axis, so it needs one."""
        metrics: dict[str, Any] = super().compute_metrics(*args, **kwargs)
        if self._spans_machines():
            return {name: keras.ops.expand_dims(value, 0) for name, value in metrics.items()}
        return metrics
