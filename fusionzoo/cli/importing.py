"""The options of `fusionzoo manifest table`, `pattern` and `events`."""

import click

from fusionzoo.cli.options import Decorator, choice, together
from fusionzoo.layout import DATE_ORDERS, TIME_UNITS


def _text(name: str, metavar: str, help: str) -> Decorator:
    return click.option(name, metavar=metavar, help=help)


def _number(name: str, metavar: str, help: str) -> Decorator:
    return click.option(name, type=float, metavar=metavar, help=help)


options = together(
    _number("--test", "SHARE", "Of the subjects, to mark as test.  [default: 0.2]"),
    _text("--test-subjects", "A,B", "The subjects to mark as test."),
    _number("--rate", "HZ", "Samples a second of files with no clock. events: of counted frames."),
    _text("--label", "COLUMN", "table: the labels, by the column's name or its number from 1."),
    _text("--subject", "COLUMN", "table: the subjects. file or folder takes their names instead."),
    _text("--take", "COLUMN,...", "table: what tells one subject's recordings apart."),
    _text("--unlabelled", "A,B", "table: labels that mean none.  [default: null, nan]"),
    _text("--stream", "NAME", "table: the stream's name.  [default: signal]"),
    _text("--ignore", "COLUMN,...", "table: other columns that are no channels."),
    _text("--clock", "COLUMN", "table: the times, or false to go by --rate."),
    choice("--time-unit", " ".join(TIME_UNITS), "table: the clock's unit."),
    choice("--date-order", " ".join(DATE_ORDERS), "table: how its dates are written."),
    click.option("--first-line", type=int, metavar="N", help="table: that of the first sample."),
    _text("--pattern", "TEXT", "pattern: such as '{subject}-{label}-{take}_{stream}.csv'."),
    _text("--streams", "A,B", "pattern: the streams to keep."),
    _text("--tiers", "A,B", "events: the tiers to take."),
    _number("--points", "SECONDS", "events: the length to give those of one moment."),
)
