"""The `fusionzoo` command: a thin layer over the Python calls."""

import json
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import fusionzoo as fz
from fusionzoo.cli.startup import start_tensorflow
from fusionzoo.datasets.catalog import DATASETS
from fusionzoo.errors import FusionZooError, OutputError, raise_problems

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an earlier result.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
clips_option = click.option(
    "--clips", default=1, type=click.IntRange(1, 100), help="Views of each clip to average."
)


def _parse_pairs(context: Any, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f"{value!r} is not of the form {option.metavar}.")
    return {
        left.strip(): right.strip() for left, right in (value.split("=", 1) for value in values)
    }


def data_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--spec", metavar="JSON", help="Part of a spec, or its file: size, crop, ..."),
        click.option(
            "--kind",
            "kinds",
            multiple=True,
            metavar="STREAM=KIND",
            callback=_parse_pairs,
            help="A stream's kind, where the inferred one is wrong.",
        ),
        click.option("--streams", metavar="A,B", help="The streams to use. By default, all."),
    ):
        command = option(command)
    return command


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (FusionZooError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(fz.__version__)
def main() -> None:
    """Train, evaluate and export models that fuse several sensors over time.

    MODEL is a preset's name, a preset folder or a .keras file. CSV is a manifest: a row for each
    sample, with a column of files for each stream, and a label.
    """


@main.command()
@click.option("--out", type=Path, metavar="DIR", help="Keep the results in this new folder.")
def demo(out: Path | None) -> None:
    """Fine-tune and export a preset, on synthetic recordings."""
    start_tensorflow()
    from fusionzoo.cli.demo import run_demo

    run_demo(out)


@main.command("list")
@json_option
def list_command(as_json: bool) -> None:
    """List the pretrained models."""
    presets = fz.list_presets()
    if as_json:
        click.echo(json.dumps(presets, indent=2))
        return
    for preset in presets:
        click.echo(f"{preset['name']}\n{click.wrap_text(preset['description'], 80, '  ', '  ')}")


@main.command()
@click.argument("dataset", type=click.Choice(DATASETS, case_sensitive=False))
@click.argument("root", type=Path)
@click.option("--out", type=Path, metavar="CSV", required=True, help="The manifest to write.")
@click.option("--split", type=int, metavar="N", help="ucf101: the official split.  [default: 1]")
@click.option(
    "--window",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="mex: a row's length, or 0 for whole recordings.  [default: 5]",
)
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="isogd: keep the N most frequent gestures."
)
def manifest(dataset: str, root: Path, out: Path, **options: Any) -> None:
    """Write the manifest of a public data set, or of your own class folders."""
    table = fz.make_manifest(dataset, root, out, **options)
    click.echo(f"Wrote {len(table)} rows to {out}.", err=True)


@main.command()
@click.argument("csv")
@click.option("--preview", type=Path, metavar="PNG", help="Draw a few samples' aligned streams.")
@click.option("--sync", is_flag=True, help="Suggest offsets between streams, from their motion.")
@data_options
def check(csv: str, spec: str | None, **options: Any) -> None:
    """Read every row, and report problems, counts and leaks between splits."""
    from fusionzoo.data.infer import read_overrides

    report = fz.check(csv, read_overrides(spec) if spec else None, **options)
    click.echo(report.summary())
    raise_problems(report.problems)


@main.command()
@click.argument("csv")
@click.option("--out", type=Path, metavar="DIR", required=True, help="The preset to write.")
@click.option(
    "--model",
    "builder",
    help="gethr (the default), c3d_stitch, c3d_midfusion, c3d_latefusion or c3d.",
)
@click.option("--from", "source", metavar="MODEL", help="Fine-tune this model.")
@click.option(
    "--rename",
    multiple=True,
    metavar="ITS=YOURS",
    callback=_parse_pairs,
    help="With --from: pair one of its streams with a column.",
)
@click.option("--backbone", help="A name from fz.list_backbones(), with its pretrained weights.")
@click.option("--recipe", help="default or paper.")
@click.option("--epochs", type=click.IntRange(1), help="By default, what suits the data's size.")
@click.option("--seed", default=0, type=click.IntRange(0, 2**32 - 1), show_default=True)
@data_options
@overwrite_option
def train(csv: str, out: Path, source: str | None, overwrite: bool, **options: Any) -> None:
    """Train a model on every row that is not marked test."""
    start_tensorflow()
    from fusionzoo.cli.train import train_model
    from fusionzoo.zoo.save import check_can_save

    check_can_save(out, overwrite)
    model = train_model(csv, source, **options)
    # Names alone: a card may be shared, and a full path tells of its owner's machine.
    given = [Path(word).name if Path(word[:200]).is_absolute() else word for word in sys.argv[1:]]
    model.blueprint.notes["command"] = shlex.join(["fusionzoo", *given])
    fz.save(model, out, overwrite=overwrite)
    click.echo(f"Saved the model to {out}.", err=True)


@main.command()
@click.argument("model")
@click.argument("csv")
@json_option
@clips_option
def evaluate(model: str, csv: str, as_json: bool, clips: int) -> None:
    """Score a model on the test rows, or on all rows if none is test."""
    start_tensorflow()
    result = fz.evaluate(model, csv, clips=clips)
    if as_json:
        click.echo(json.dumps(result, indent=2))
        return
    low, high = result["interval"]
    rows = "test rows" if result["split"] == "test" else "rows (none is marked test)"
    click.echo(
        f"accuracy  {result['accuracy']:.1%} (95% interval {low:.1%} to {high:.1%}) "
        f"on {result['samples']} {rows}\nmacro F1  {result['macro_f1']:.1%}"
    )
    if "mean_average_precision" in result:
        click.echo(f"mAP       {result['mean_average_precision']:.1%}")
    for subject, accuracy in result["per_subject"].items():
        click.echo(f"subject {subject}: {accuracy:.1%}")


@main.command()
@click.argument("model")
@click.argument("csv", type=Path)
@click.option("--out", type=Path, metavar="CSV", help="By default, standard output.")
@click.option("--probabilities", is_flag=True, help="Add a column for each class.")
@clips_option
def predict(model: str, csv: Path, out: Path | None, **options: Any) -> None:
    """Label every row. MODEL may be an export too."""
    from fusionzoo.data.manifest_file import to_csv, write_csv

    if out and out.exists() and csv.exists() and out.samefile(csv):
        raise OutputError(f"--out would replace the manifest {csv}. Give another name.")
    start_tensorflow()
    table = fz.predict(model, csv, **options)
    if out:
        write_csv(table, out)
    else:
        click.echo(to_csv(table), nl=False)


@main.command()
@click.argument("model")
@click.argument("path", type=Path)
@click.option("--format", default="saved_model", type=click.Choice(["saved_model"]))
@overwrite_option
def export(model: str, path: Path, format: str, overwrite: bool) -> None:
    """Write a SavedModel that runs without fusionzoo."""
    start_tensorflow()
    fz.export(model, path, format, overwrite=overwrite)
    click.echo(f"Exported to {path}. Its answers match the model's.", err=True)
