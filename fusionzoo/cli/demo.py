"""`fusionzoo demo`: the whole path from a preset to an export, with no network."""

import tempfile
from pathlib import Path

import click
import keras

import fusionzoo as fz
from fusionzoo.datasets.synthetic import write_recordings
from fusionzoo.errors import OutputError
from fusionzoo.files import clear_leftovers

PRESET = "gethr.utd_skeleton_inertial"
EPOCHS = 20


def run_demo(out: Path | None) -> None:
    if out is None:
        with tempfile.TemporaryDirectory() as scratch:
            _run(Path(scratch))
        click.echo("Nothing was kept. To look at the files, run: fusionzoo demo --out DIR")
        return
    out = out.expanduser()
    clear_leftovers(out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise OutputError(f"{out} is not empty. Give a new or empty folder.")
    _run(out)
    click.echo(f"The recordings, the preset and the export are in {out}.")


def _run(folder: Path) -> None:
    keras.utils.set_random_seed(0)
    manifest = write_recordings(folder / "recordings")
    data = fz.MultimodalSequence(manifest)
    click.echo(
        f"1. Generated synthetic recordings of {', '.join(data.spec.classes)}. They show the "
        "workflow, and say nothing of accuracy on real people."
    )
    model = fz.load(PRESET, classes=data.spec.classes)
    click.echo(f"2. Loaded {PRESET}, with new heads.")
    fz.fit(model, data, epochs=EPOCHS)
    fz.save(model, folder / "preset")
    click.echo(f"3. Fine-tuned it on {len(data.rows)} recordings, and saved it.")
    result = fz.evaluate(model, manifest)
    click.echo(
        f"4. Accuracy on {result['samples']} recordings of {len(result['per_subject'])} held-out "
        f"subjects: {result['accuracy']:.1%}"
    )
    served = fz.export(model, folder / "serving" / "1")
    click.echo("5. Exported a SavedModel, and checked it against the model.")
    table = fz.predict(served, fz.MultimodalSequence(manifest, model.spec, subset="test"))
    click.echo(f"6. Predictions from the export:\n{table[::3].to_string(index=False)}")
