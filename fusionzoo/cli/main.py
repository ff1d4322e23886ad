"""The `fusionzoo` command: a thin layer over the Python calls."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click

import fusionzoo as fz
from fusionzoo.cli import importing
from fusionzoo.cli import options as shared
from fusionzoo.cli.startup import native_notices_hidden, start_for, start_tensorflow
from fusionzoo.datasets import DATASETS
from fusionzoo.errors import DataError, FusionZooError, failing_as, raise_problems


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

    MODEL is a preset's name or folder, a .keras file, an https:// address or hf://owner/name.
    CSV is a manifest: a row for each sample, with a column of files for each stream, and a label.
    A FOLDER with a folder of recordings for each class does as well.
    """


@main.command()
@shared.path("--out", "DIR", "Keep the results in this new folder.")
def demo(out: Path | None) -> None:
    """Fine-tune and export a preset, on synthetic recordings."""
    start_tensorflow()
    from fusionzoo.cli.demo import run_demo

    run_demo(out)


@main.command("list")
@shared.as_json
def list_command(as_json: bool) -> None:
    """List the pretrained models."""
    presets = fz.list_presets()
    if as_json:
        click.echo(json.dumps(presets, indent=2))
        return
    for preset in presets:
        click.echo(f"{preset['name']}\n{click.wrap_text(preset['description'], 80, '  ', '  ')}")


@main.command()
@click.argument("dataset", type=click.Choice(DATASETS, case_sensitive=False), metavar="KIND")
@click.argument("root", type=Path, nargs=-1, required=True, metavar="FILE...|ROOT|CSV")
@shared.path("--out", "CSV", "The manifest to write.", required=True)
@shared.window("A row's length, or 0 for whole ones.  [default: 0, and 5 for mex]")
@importing.options
@click.option("--split", type=int, metavar="N", help="ucf101: the official split.  [default: 1]")
@shared.count("--top", "isogd: keep the N most frequent gestures.", metavar="N")
@shared.choice(
    "--levels", "class subject/class class/subject", "folders: what they stand for, outside first."
)
@shared.overwrite_file
def manifest(dataset: str, root: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Write the manifest of your own files, or of a public data set.

    \b
    table FILE...  long tables with a label on every line
    pattern ROOT   files whose names give label, subject, take and stream
    events CSV     recordings with a column of annotations
    folders ROOT   a folder for each class
    NAME ROOT      utd-mhad, mex, grid, ucf101, ccv, isogd or chalearn2013
    """
    table = fz.make_manifest(dataset, root, out, **options)
    click.echo(f"Wrote {len(table)} rows to {out}.", err=True)


@main.command()
@shared.path("--preview", "PNG", "Draw a few samples' aligned streams.")
@click.option("--sync", is_flag=True, help="Suggest offsets between streams, from their motion.")
@shared.data
@shared.overwrite_file
def check(csv: str, spec: Any, **options: Any) -> None:
    """Read every row, and report problems, counts and leaks between splits."""
    report = fz.check(csv, spec, **options)
    click.echo(report.summary())
    raise_problems(report.problems)


@main.command()
@shared.path("--out", "DIR", "The preset to write.", required=True)
@click.option(
    "--model",
    "builder",
    help="gethr (the default), c3d_stitch, c3d_midfusion, c3d_latefusion, c3d.",
)
@click.option("--from", "source", metavar="MODEL", help="Fine-tune this model.")
@shared.pairs("--rename", metavar="ITS=YOURS", help="With --from: pair a stream with a column.")
@shared.choice("--task", "single multi continuous", "continuous finds spans in whole recordings.")
@click.option("--recipe", help="default, paper, or the paper's ucf101, ccv or chalearn2013.")
@click.option("--backbone", help="A name from fz.list_backbones(), with its pretrained weights.")
@shared.count("--unfreeze", "Then train the backbone too, for this long.", metavar="EPOCHS")
@shared.choice("--class-weight", "balanced", "Let rare classes count as much as common ones.")
@shared.threshold("Store this as the least score of an event. Low suits data with no distractors.")
@click.option(
    "--ongoing/--gestures",
    default=None,
    help="What the clips show. A model of ongoing activities slides over long recordings.",
)
@shared.count("--batch-size", "Samples a step, over all workers.")
@click.option("--precision", help="mixed_bfloat16 or mixed_float16.")
@click.option("--resume", is_flag=True, help="Go on from the last epoch of this same command.")
@shared.training
@shared.data
@shared.overwrite
def train(**options: Any) -> None:
    """Train a model on every row that is not marked test.

    With TF_CONFIG set, each machine runs this same command, and the first writes the preset.
    """
    start_tensorflow()
    from fusionzoo.cli.train import train_and_save

    train_and_save(SimpleNamespace(**options))


@main.command()
@shared.labelling
@shared.path("--out", "DIR", "The preset to write.", required=True)
@shared.overwrite
def calibrate(model: str, csv: Path, out: Path, overwrite: bool) -> None:
    """Show an older model its training data, so that it scores other input low."""
    start_tensorflow()
    from fusionzoo.zoo.replacing import check_can_save

    check_can_save(out, overwrite)
    fz.save(fz.calibrate(fz.load(model), csv), out, overwrite=overwrite)
    click.echo(f"Saved the model to {out}.", err=True)


@main.command()
@shared.labelling
@shared.as_json
@shared.path("--report", "HTML", "Write a report too.")
@shared.count("--top-k", default=5)
@shared.clips
@click.option("--events", is_flag=True, help="Score a clip model on finding the rows' spans.")
@shared.least_score
@shared.window("Score windows of this length. With --events, a clip's usual length.")
@shared.units
@shared.leaks
@shared.overwrite_file
def evaluate(model: str, csv: Path, as_json: bool, **options: Any) -> None:
    """Score a model on the test rows, or on all rows if none is test."""
    start_for(model)
    result = fz.evaluate(model, csv, **options)
    if as_json:
        click.echo(json.dumps(result, indent=2))
        return
    for index, (title, value, interval) in enumerate(result.lines()):
        scope = "" if index else f" on {result.scope()}"
        click.echo(f"{title}  {value} (95% interval {interval}){scope}")
    if not result["samples"]:
        click.echo("No row is of a class that the model has, so there is no accuracy.")
    for subject, accuracy in result.get("per_subject", {}).items():
        click.echo(f"subject {subject}: {accuracy:.1%}")


@main.command()
@click.argument("results", nargs=-1, required=True, type=Path)
def mean(results: tuple[Path, ...]) -> None:
    """Average the results of `evaluate --json` over several splits."""
    with failing_as(DataError, "a result cannot be read", "Write each with evaluate --json."):
        loaded = [json.loads(path.read_bytes()) for path in results]
    click.echo(json.dumps(fz.mean_over_splits(loaded), indent=2))


def _inputs(model: str, data: tuple[str, ...]) -> Iterator[Path]:
    from fusionzoo.manifest.csv_file import files_of
    from fusionzoo.manifest.reading import read_manifest
    from fusionzoo.zoo.catalog import path_of

    yield path_of(model)
    for given in data:
        yield from (Path(each).expanduser() for each in (given, given.partition("=")[2]) if each)
        with contextlib.suppress(DataError):  # the command itself says why
            yield from files_of(read_manifest(given, lenient=True)) if len(data) == 1 else ()


def _answer(
    call: str, sort: str, model: str, data: Any, out: Path | None, overwrite: bool, **options: Any
) -> None:
    from fusionzoo.manifest.csv_file import to_csv, write_csv
    from fusionzoo.outputs import Output

    if output := out and Output(out, sort, overwrite):
        output.check(_inputs(model, data))
    start_for(model)
    table = getattr(fz, call)(model, data, **options)
    if output:
        write_csv(table, output)
    else:
        click.echo(to_csv(table), nl=False)


@main.command()
@shared.answering
@click.option("--notes", is_flag=True, help="Add a column that says why a row is odd.")
@shared.clips
@shared.units
def predict(**options: Any) -> None:
    """Label each file, or each row of a manifest. MODEL may be an export too."""
    _answer("predict", "table of predictions", **options)


@main.command()
@shared.answering
@shared.least_score
@shared.window("For a clip model: a clip's usual length.")
@shared.units
def detect(**options: Any) -> None:
    """Find the events in each file, or in each row's recording. MODEL may be an export too."""
    _answer("detect", "table of events", **options)


@main.command()
@shared.path("--out", "DIR", "The folder for the report.", required=True)
@shared.count("--folds", "1 is a single hold-out.", default=4)
@click.option("--c3d/--no-c3d", default=True, help="Train C3D models too, on any pictures.")
@shared.training
@shared.data
@shared.overwrite
def compare(csv: str, out: Path, **options: Any) -> None:
    """Cross-validate each stream alone and each fusion method, and write a report."""
    start_tensorflow()
    ranking = fz.compare(csv, out, **options)
    click.echo(ranking.drop(columns="streams").round(3).to_string(index=False))
    click.echo(f"The report is {out / 'report.html'}.", err=True)


@main.command()
@shared.pairs(
    "--try",
    "space",
    metavar="NAME=[A,B]",
    help="Values to try for an option. By default, layer sizes and depths.",
    as_json=True,
)
@shared.count("--trials", default=8)
@shared.count("--folds", default=1)
@shared.training
@shared.data
def search(csv: str, space: dict[str, Any], **options: Any) -> None:
    """Rank GeThR-Nets of several sizes on validation rows."""
    start_tensorflow()
    ranking = fz.search(csv, space or None, **options)
    click.echo(ranking.drop(columns="options").round(4).to_string(index=False))


@main.command()
@click.argument("model")
@click.argument("path", type=Path)
@shared.choice(
    "--format",
    "saved_model litert onnx",
    "By default, as PATH ends: .tflite, .onnx, or else a SavedModel.",
)
@click.option("--quantize", is_flag=True, help="Store LiteRT weights in 8 bits.")
@shared.overwrite
def export(model: str, path: Path, **options: Any) -> None:
    """Write a model that runs without fusionzoo."""
    start_tensorflow()
    loaded = fz.load(model)
    # The converters report their own progress, on both outputs.
    with native_notices_hidden(), contextlib.redirect_stdout(None):
        fz.export(loaded, path, **options)
    click.echo(f"Exported to {path}. Its answers match the model's.", err=True)
