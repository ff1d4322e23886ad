"""Builds a model in mixed precision, and leaves Keras's own setting as it was."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras

from fusionzoo.errors import SpecError, unknown

PRECISIONS = ("float32", "mixed_bfloat16", "mixed_float16")


@contextmanager
def layers_in(precision: str | None) -> Iterator[None]:
    """Keras keeps its policy for each thread, so no other thread sees this one."""
    if precision not in (None, *PRECISIONS):
        raise SpecError(unknown("precision", precision, PRECISIONS))
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision or before)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
