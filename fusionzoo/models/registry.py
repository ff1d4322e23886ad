"""Builders by name, for presets, the command line and the contract tests."""

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import keras

from fusionzoo.errors import SpecError, refuse_unknown
from fusionzoo.models.recipe import Recipe
from fusionzoo.spec import Spec

PRECISIONS = ("float32", "mixed_bfloat16", "mixed_float16")

type Options = dict[str, Any]


@dataclass(frozen=True)
class Builder:
    """`carried(options, old spec, new spec, origins)` gives a model's options for another spec.
    `origins` has the old name of each stream that stays, by its new one. `renewed(options, spec)`
    adds what a stored model lacks and can gain when its classes are new.
    """

    build: Callable[..., Any]
    recipes: Mapping[str, Recipe]
    carried: Callable[[Options, Spec, Spec, dict[str, str]], Options]
    renewed: Callable[[Options, Spec], Options]


BUILDERS: dict[str, Builder] = {}


@contextmanager
def layers_in(precision: str | None) -> Iterator[None]:
    """Keras keeps its policy for each thread, so no other thread sees this one."""
    refuse_unknown("precision", PRECISIONS, precision or "float32")
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision or before)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def register_builder[Build: Callable[..., Any]](
    name: str, recipes: Any, carried: Any, renewed: Any = lambda options, spec: options
) -> Callable[[Build], Build]:
    """Every builder gains the option `precision`, and a clear error for an unknown option."""

    def register(build: Build) -> Build:
        @functools.wraps(build)
        def building(spec: Any, *, precision: str | None = None, **options: Any) -> Any:
            try:
                with layers_in(precision):
                    return build(spec, **options)
            except TypeError as error:
                if "unexpected keyword" not in str(error):
                    raise
                option = str(error).split("argument ")[-1]
                raise SpecError(f"{name} has no option {option}.") from None

        BUILDERS[name] = Builder(building, recipes, carried, renewed)
        return cast(Build, building)

    return register


def builder_named(name: str) -> Builder:
    refuse_unknown("model", BUILDERS, name)
    return BUILDERS[name]
