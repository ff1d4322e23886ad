"""Builders by name, for presets, the command line and the contract tests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from fusionzoo.errors import SpecError, unknown
from fusionzoo.recipes.training import Training

Build = TypeVar("Build", bound=Callable[..., Any])


@dataclass(frozen=True)
class Builder:
    build: Callable[..., Any]
    recipes: Mapping[str, Training]


BUILDERS: dict[str, Builder] = {}


def register_builder(name: str, recipes: Mapping[str, Training]) -> Callable[[Build], Build]:
    def register(build: Build) -> Build:
        BUILDERS[name] = Builder(build, recipes)
        return build

    return register


def builder_named(name: str) -> Builder:
    if name not in BUILDERS:
        raise SpecError(unknown("model", name, BUILDERS))
    return BUILDERS[name]
