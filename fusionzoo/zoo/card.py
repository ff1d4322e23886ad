"""The model card that `fz.save` writes."""

import re

from fusionzoo.models import FusionModel


def _code(text: str) -> str:
    """A user's text as Markdown code, so that it is never read as markup."""
    text = " ".join(text.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _range(model: FusionModel, stream: str) -> str:
    known = model.notes.get("ranges", {}).get(stream, {})
    return f"{min(known['low']):.4g} to {max(known['high']):.4g}" if "low" in known else ""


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
        f"\nClasses: {', '.join(map(_code, spec.classes))}\n",
        "## Training\n",
    ]
    if "source" in blueprint.notes:
        lines.append(f"Started from {_code(blueprint.notes['source'])}, whose terms apply too.\n")
    training = blueprint.notes.get("training")
    if training:
        subjects = f" of {training['subjects']} subjects" if training["subjects"] else ""
        lines.append(
            f"{training['samples']} samples{subjects}, {training['epochs']} epochs, "
            f"seed {training['seed']}.\n"
        )
    if "command" in blueprint.notes:
        lines.append(f"Trained by {_code(blueprint.notes['command'])}\n")
    accuracies = (training or {}).get("held_out_accuracy") or {}
    lines.append("| Component | Weight | Accuracy on held-out rows |\n|---|---|---|")
    for component, weight in model.combination_weights.items():
        accuracy = f"{accuracies[component]:.1%}" if component in accuracies else "not measured"
        lines.append(f"| {component} | {weight:.2f} | {accuracy} |")
    lines.append(
        "\nBefore you share this model, add its data's source, credit and terms, its limits, and "
        "its scores from `fusionzoo evaluate`.\n"
    )
    return "\n".join(lines)
