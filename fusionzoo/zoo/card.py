"""The model card that `fz.save` writes."""

import re

from fusionzoo.models import FusionModel
from fusionzoo.provenance import Command, Rebuilt, Source, Step


def _code(text: str) -> str:
    """A user's text as Markdown code, so that it is never read as markup."""
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _range(model: FusionModel, stream: str) -> str:
    known = model.calibration.ranges.get(stream)
    return f"{min(known.low):.4g} to {max(known.high):.4g}" if known and known.low else ""


def _told(step: Step) -> str:
    match step:
        case Source(name):
            return f"Started from {_code(name)}, whose terms apply too."
        case Rebuilt(layers):
            return f"Adapted to a new spec, with {len(layers)} new layers."
        case Command(line):
            return f"Saved by {_code(line)}"
    if step.samples and not step.epochs:
        return f"Learned new classes from {step.samples} samples."
    epochs = f"{step.epochs} epoch{'s' * (step.epochs != 1)}"
    if step.samples is None:
        return f"Trained for {epochs} on data that fusionzoo did not read."
    leaks = "".join(f" **Leakage: {leak}.**" for leak in step.leaks)
    subjects = f" of {step.subjects} subjects" if step.subjects else ""
    return f"Trained on {step.samples} samples{subjects}, {epochs}, seed {step.seed}.{leaks}"


def _of_scores(model: FusionModel) -> str:
    if not model.reference:
        return (
            "Its scores are plain probabilities, and may be high for input that it does not know."
        )
    clips, told = model.calibration.clips, "It scores input low that is unlike its training data."
    if clips and clips.ongoing:
        return f"{told} It slides over recordings that are longer than its clips."
    return f"{told} A sample is one whole gesture." if clips else told


def model_card(model: FusionModel, name: str) -> str:
    spec, blueprint = model.spec, model.blueprint
    lines = [
        f"---\nlibrary_name: fusionzoo\ntags: [keras, multimodal, {blueprint.builder}]\n---\n",
        f"# {_code(name)}\n",
        f"A {blueprint.builder} model ({blueprint.options['recipe']} recipe, "
        f"{model.count_params():,} parameters) that tells {len(spec.classes)} classes apart from "
        f"{', '.join(spec.streams)}.\n",
        "```python\nimport fusionzoo as fz\n\n"
        'model = fz.load("hf://<owner>/<name>")  # or this folder\n'
        f'fz.{"detect" if spec.task == "continuous" else "predict"}(model, "manifest.csv")\n```\n',
        "| Input | Kind | Shape of one sample | Units | Values in training |",
        "|---|---|---|---|---|",
        *(
            f"| {key} | {kind.kind} | {spec.input_shape(key)} | "
            f"{_code(kind.units).replace('|', '/') if kind.units else ''} | {_range(model, key)} |"
            for key, kind in spec.streams.items()
        ),
        *(
            f"\nChannels of {key}, in order: {', '.join(map(_code, kind.names[:100]))}"
            for key, kind in spec.streams.items()
            if kind.names
        ),
        *(
            f"\n{key} is derived from the column {kind.source}."
            for key, kind in spec.streams.items()
            if kind.source
        ),
        *(
            f"\n{key} goes through the pretrained {blueprint.options['features'][key]}, whose "
            "terms apply too."
            for key in spec.streams
            if key in blueprint.public_backbones or model.part(key, "encoder")
        ),
        f"\nClasses: {', '.join(map(_code, spec.classes))}\n",
        f"{_of_scores(model)}\n",
        "## Training\n",
    ]
    steps, measured = blueprint.provenance.steps, blueprint.provenance.last_measured()
    for number, step in enumerate(steps, 1):
        held = " The held-out rows below are this stage's." if step is measured else ""
        lines.append(f"{number}. {_told(step)}{held}")
    accuracies = (measured and measured.held_out_accuracy) or {}
    lines.append("\n| Component | Weight | Accuracy on held-out rows |\n|---|---|---|")
    for component, weight in model.combination_weights.items():
        accuracy = f"{accuracies[component]:.1%}" if component in accuracies else "not measured"
        lines.append(f"| {component} | {weight:.2f} | {accuracy} |")
    lines.append(
        "\nBefore you share this model, add its data's source, credit and terms, its limits, and "
        "its scores from `fusionzoo evaluate`.\n"
    )
    return "\n".join(lines)
