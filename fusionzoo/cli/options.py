"""Options that several commands share."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

type Command = Callable[..., None]
type Decorator = Callable[[Command], Command]


def count(name: str, help: str | None = None, most: int | None = None, **rest: Any) -> Decorator:
    return click.option(name, type=click.IntRange(1, most), help=help, show_default=True, **rest)


def path(name: str, metavar: str, help: str, required: bool = False) -> Decorator:
    return click.option(name, type=Path, metavar=metavar, help=help, required=required)


def pairs(*names: str, metavar: str, help: str, as_json: bool = False) -> Decorator:
    parse = _parse_values if as_json else _parse_pairs
    return click.option(*names, multiple=True, metavar=metavar, callback=parse, help=help)


def choice(name: str, choices: str, help: str) -> Decorator:
    return click.option(name, type=click.Choice(choices.split()), help=help)


def threshold(help: str) -> Decorator:
    return click.option("--threshold", type=click.FloatRange(0, 1, max_open=True), help=help)


def window(help: str) -> Decorator:
    return click.option("--window", type=float, metavar="SECONDS", help=help)


def _parse_pairs(context: Any, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f"{value!r} is not of the form {option.metavar}.")
    return {name.strip(): text.strip() for name, text in (each.split("=", 1) for each in values)}


def _parse_values(context: Any, option: click.Parameter, values: tuple[str, ...]) -> dict[str, Any]:
    """Each value as JSON, or else as the word that it is."""
    parsed: dict[str, Any] = dict(_parse_pairs(context, option, values))
    for key, text in parsed.items():
        try:
            parsed[key] = json.loads(text)
        except ValueError as error:
            if text.startswith(("{", "[")):
                raise click.BadParameter(f"{key} is not valid JSON ({error}).") from None
            parsed[key] = None if text == "None" else text
    return parsed


def _parse_spec(context: Any, option: click.Parameter, text: str | None) -> dict[str, Any] | None:
    from fusionzoo.manifest.infer import read_overrides

    return read_overrides(text) if text else None


def together(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda own, add: add(own), options[::-1], command)


overwrite = click.option("--overwrite", is_flag=True, help="Replace an earlier result.")
overwrite_file = click.option(
    "--overwrite", is_flag=True, help="Replace the file even if it is edited, or from elsewhere."
)
leaks = click.option(
    "--allow-leaks", is_flag=True, help="Only warn of data on both sides, and of telltale streams."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
clips = count("--clips", "Views of each clip to average.", most=100, default=1)
units = click.option(
    "--check-units/--no-check-units",
    default=True,
    help="Refuse streams that seem to be in other units.",
)
labelling = together(click.argument("model"), click.argument("csv", type=Path))
answering = together(
    click.argument("model"),
    click.argument("data", nargs=-1, required=True, metavar="CSV|FILE...|STREAM=FILE..."),
    path("--out", "CSV", "By default, standard output."),
    click.option("--probabilities", is_flag=True, help="Add a column for each class."),
    overwrite_file,
)
least_score = threshold("The least score of an event.")
data = together(
    click.argument("csv", metavar="CSV|FOLDER"),
    click.option(
        "--streams", metavar="A,B", help="The streams to use. By default, all. -pose drops that."
    ),
    click.option(
        "--pretrained/--no-pretrained",
        default=True,
        help="Body pose and pretrained encoders for video and sound, downloaded on first use.",
    ),
    window("Cut each row into windows of this length."),
    pairs("--kind", "kinds", metavar="STREAM=KIND", help="A stream's kind, if inferred wrongly."),
    click.option(
        "--spec",
        metavar="JSON",
        callback=_parse_spec,
        help="Part of a spec, or its file: size, crop, ...",
    ),
)
training = together(
    pairs(
        "--option",
        "options",
        metavar="NAME=VALUE",
        help="A builder's option, such as depth=2.",
        as_json=True,
    ),
    count("--epochs", "By default, what suits the data's size."),
    click.option("--seed", default=0, type=click.IntRange(0, 2**32 - 1), show_default=True),
    leaks,
)
