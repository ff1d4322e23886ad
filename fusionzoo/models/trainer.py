"""Two repairs to Keras's `fit` on TensorFlow: it traces once, and it runs across machines."""

from typing import Any

import keras


class Trainer(keras.Model):
    def _make_function(self, step: Any) -> Any:
        """Keras traces a step three times, at seconds each: again because the first trace made the
        metrics' variables, and again for a second batch size.
        """
        import tensorflow as tf

        stock, graphs = super()._make_function(step), dict[str, Any]()
        is_special = self.run_eagerly or self.jit_compile or self.steps_per_execution > 1
        if is_special or self._distribute_strategy is not None:
            return stock

        def run(iterator: Any) -> Any:
            batch = next(iter(iterator))
            if not isinstance(batch, tuple) or not all(
                isinstance(each, tf.Tensor) for each in tf.nest.flatten(batch)
            ):
                return stock([batch])
            signature = tf.nest.map_structure(self._opened, batch)
            if not graphs:
                self._make_variables(batch)
            if (key := repr(signature)) not in graphs:
                graphs[key] = tf.function(step, input_signature=[signature], autograph=False)
            return graphs[key](batch)

        return run

    def _opened(self, tensor: Any) -> Any:
        """A tensor's spec, with any batch size, and any length if the model takes any."""
        import tensorflow as tf

        count = 2 if self.inputs[0].shape[1] is None and tensor.shape.rank > 2 else 1
        return tf.TensorSpec((*[None] * count, *tensor.shape[count:]), tensor.dtype)

    def _make_variables(self, batch: tuple[Any, ...]) -> None:
        if len(batch) > 1:
            shape = (*batch[1].shape[: len(self.output.shape) - 1], self.output.shape[-1])
            self.compute_metrics(batch[0], batch[1], keras.ops.zeros(shape))
            self.reset_metrics()
        if self.optimizer is not None and not self.optimizer.built:
            self.optimizer.build(self.trainable_variables)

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
