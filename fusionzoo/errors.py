"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
import importlib
import logging
import numbers
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

MAX_PROBLEMS_SHOWN = 100

log = logging.getLogger("fusionzoo")


class FusionZooError(ValueError):
    """Base of every error whose message names a cause and a remedy."""


class SpecError(FusionZooError):
    """A spec, or an option of a builder, is not valid."""


class DataError(FusionZooError):
    """A manifest or a recording cannot be used."""


class PresetError(FusionZooError):
    """A stored model is absent, damaged or too new."""


class OutputError(FusionZooError):
    """A result cannot be written where, or as, it was asked for."""


def raise_problems(problems: Sequence[str]) -> None:
    """Raise one `DataError` that lists every problem, if there are any."""
    if len(problems) == 1:
        raise DataError(problems[0])
    if problems:
        lines = [f"{len(problems)} problems:", *problems[:MAX_PROBLEMS_SHOWN]]
        if len(problems) > MAX_PROBLEMS_SHOWN:
            lines.append(f"and {len(problems) - MAX_PROBLEMS_SHOWN} more.")
        raise DataError("\n  ".join(lines))


def some(names: Sequence[object], shown: int = 5) -> str:
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(map(str, names[:shown])) + more


def unknown(what: str, value: object, choices: Iterable[str]) -> str:
    """Word the message for a name that is not among `choices`."""
    names = list(choices)
    close = difflib.get_close_matches(str(value), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return f"unknown {what} {value!r}.{hint} Use one of: {listed}."


def refuse_unknown(
    what: str, choices: Collection[Any], *names: object, error: type[FusionZooError] = SpecError
) -> None:
    for name in names:
        if name not in choices:
            raise error(unknown(what, name, choices))


def whole(name: str, value: Any, most: int = 10**7) -> int:
    """Return `value` as an int, or refuse it unless it is from 1 to `most`."""
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (is_whole and 0 < int(value) <= most):
        raise SpecError(f"{name} must be a whole number from 1 to {most}, not {value!r}.")
    return int(value)


def below(name: str, value: Any, limit: float) -> float:
    """Return `value` as a float, or refuse it unless it is from 0 to below `limit`."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < limit:
        raise SpecError(f"{name} must be at least 0 and below {limit}, not {value!r}.")
    return float(value)


def require(module: str, extra: str) -> Any:
    """A library that installs only with one of the package's extras."""
    remedy = f'From the repository: pip install ".[{extra}]"'
    with failing_as(PresetError, f"this needs the {extra} extra", remedy):
        return importlib.import_module(module)


@contextmanager
def failing_as(error: type[FusionZooError], what: str, remedy: str) -> Iterator[None]:
    """For libraries that have many error types of their own, or private ones."""
    try:
        yield
    except error:
        raise
    except Exception as cause:
        raise error(f"{what} ({str(cause)[:300]}). {remedy}") from cause
