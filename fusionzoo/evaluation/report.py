"""The HTML reports of `compare` and `evaluate`: one file, with no script and nothing to fetch."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from fusionzoo.evaluation import plots
from fusionzoo.evaluation.cost import measure
from fusionzoo.evaluation.scores import SCORE_COLUMNS, TITLES, Result
from fusionzoo.inference.exported import Predictor
from fusionzoo.markup import Markup, element, paragraph, table
from fusionzoo.outputs import Output

MOST_CLASSES = 60
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem; font-size: 1.15rem }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; text-align: right; border-bottom: 1px solid #dde2ea;
  white-space: nowrap }
th:first-child, td:first-child, .words td, .words th { text-align: left }
svg { max-width: 100%; height: auto }
code { overflow-wrap: anywhere }
.range { display: block; position: relative; width: 9rem; height: .7rem; background: #eef1f6 }
.range i { position: absolute; height: 100%; background: #9db9e8 }
.range b { position: absolute; height: 100%; width: 2px; background: #1c2430 }
.matrix { font-size: 11px }
.matrix td, .matrix th { padding: 0; border: 1px solid #eef1f6; text-align: center }
.matrix td:first-child { padding: 0 .5rem; text-align: right }
.matrix th span { writing-mode: vertical-rl; rotate: 180deg; font-weight: 400; padding: .3rem 0 }
.matrix th { vertical-align: bottom }
.matrix td span { display: block; min-width: 1.9em; line-height: 1.9em }
"""
type Results = Mapping[str, Result]


def _page(title: str, *content: Markup) -> str:
    head = Markup(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        '<link rel="icon" href="data:,">'
    )
    head = element("head", head, element("title", title), element("style", Markup(STYLE)))
    body = element("body", element("h1", title), *content)
    return "<!doctype html>\n" + element("html", head, body, lang="en")


def _section(title: str, note: str, *content: Markup) -> Markup:
    return element("section", element("h2", title), paragraph(note), *content)


def _tabled(title: str, note: str, header: list[Any], rows: list[Any], **style: str) -> Markup:
    """Nothing, if there are no rows."""
    return _section(title, note, table(header, rows, **style)) if rows else Markup()


def comparison_page(results: Results, key: str, curves: Mapping[str, Any], folds: int) -> str:
    name, best = next(iter(results.items()))
    command = element("code", f"fusionzoo train CSV --out DIR {best['command']}")
    method = (
        f"The {TITLES[key]} on {best['samples']} held-out rows, in {folds} fold{'s' * (folds > 1)} "
        "that keep subjects apart, or recordings if there is one subject. The intervals treat rows "
        "as independent. Latency is for one prepared sample, on the machine that wrote this."
    )
    figure = plots.inline(plots.learning_curves(curves))
    return _page(
        "Does fusion help?",
        paragraph(_verdict(results, key)),
        _leaks(best),
        paragraph(
            "To train the best on all rows, add your --spec, --kind and --window to: ", command
        ),
        _section("Ranking", method, _ranking(results, key)),
        *_details(results, f" of {name}"),
        _section("Learning curves", "Dashed in training, and solid on the held-out rows.", figure),
    )


def write_evaluation(output: Output, result: Result, model: Predictor) -> None:
    scores = _tabled("Scores", f"On {result.scope()}.", SCORE_COLUMNS, result.lines())
    content = _of_events(result) if result.timelines else _of_clips(result, model)
    with output.writing() as draft:
        draft.write_text(
            _page("Evaluation", _leaks(result), scores, _unknowns(result), *content),
            encoding="utf-8",
        )


def _leaks(result: Result) -> Markup:
    items = (element("li", f"{leak}.") for leak in result["leaks"])
    note = "Found in the data. Unless it was set right, each makes the scores look too good."
    return _section("Leaks", note, element("ul", *items)) if result["leaks"] else Markup()


def _unknowns(result: Result) -> Markup:
    return _section("Unknown classes", told) if (told := result.unknowns()) else Markup()


def _of_events(result: Result) -> list[Markup]:
    count, figure = len(result.timelines), plots.inline(plots.plot_timeline(result))
    rows = [(name, f"{value:.3f}") for name, value in result["edit_distance_per_subject"].items()]
    return [
        _section("Timeline", f"{min(count, plots.MOST_RECORDINGS)} of {count} recordings.", figure),
        _tabled("Each subject", "Edits for each true event.", ["Subject", "Edit distance"], rows),
    ]


def _of_clips(result: Result, model: Predictor) -> list[Markup]:
    cost, weights = measure(model), getattr(model, "combination_weights", {})
    size = f"{cost['parameters']:,} parameters, and " if cost["parameters"] else ""
    speed = paragraph(f"The model takes {size}{cost['latency_ms']:.1f} ms for one prepared sample.")
    return [speed, *_details({"This model": Result(result, weights=weights)}, "")]


def _verdict(results: Results, key: str) -> str:
    fused, alone = (
        next(((n, r) for n, r in results.items() if (len(r["streams"]) > 1) == many), None)
        for many in (True, False)
    )
    if fused is None or alone is None:
        return "There is only one stream, so nothing is fused. These are the ways to model it."
    gain = fused[1][key] - alone[1][key]
    if gain <= 0:
        answer = "Not here."
    elif fused[1]["intervals"][key][0] > alone[1]["intervals"][key][1]:
        answer = "Yes."
    else:
        answer = "Perhaps: the intervals overlap."
    return (
        f"{answer} The best fusion, {fused[0]}, scores {fused[1][key]:.1%}. "
        f"The best single stream, {alone[0]}, scores {alone[1][key]:.1%}."
    )


def _ranking(results: Results, key: str) -> Markup:
    least = min(result["intervals"][key][0] for result in results.values())
    rows = []
    for name, result in results.items():
        low, high = result["intervals"][key]
        left, middle, right = (np.array([low, result[key], high]) - least) / max(1 - least, 1e-9)
        interval = element("i", style=f"left:{left:.1%};width:{right - left:.1%}")
        bar = element("span", interval, element("b", style=f"left:{middle:.1%}"), class_="range")
        scores = f"{result[key]:.1%}", f"{low:.1%} to {high:.1%}", bar, f"{result['macro_f1']:.1%}"
        rows.append((name, *scores, f"{result['parameters']:,}", f"{result['latency_ms']:.1f} ms"))
    header = ["Method", TITLES[key], "95% interval", "", "macro F1", "Parameters", "Latency"]
    return table(header, rows)


def _details(results: Results, of_best: str) -> list[Markup]:
    best, losses, weights, subjects = next(iter(results.values())), [], [], []
    streams = list({name: 0 for result in results.values() for name in result.get("without", ())})
    for name, result in results.items():
        if result.get("without"):
            losses.append([name, f"{result['accuracy']:.1%}", *(_loss(result, s) for s in streams)])
        if len(shares := result["weights"]) > 1:
            weights.append([name, ", ".join(f"{part} {shares[part]:.2f}" for part in shares)])
        if result["per_subject"]:
            subjects.append([name, *(f"{share:.1%}" for share in result["per_subject"].values())])
    header = ["Method", "All streams", *(f"Without {stream}" for stream in streams)]
    lost = "Accuracy with one stream missing, and its change in points."
    shared = "Each component's share of the answer."
    return [
        _tabled("The cost of losing a sensor", lost, header, losses),
        _tabled("Combination weights", shared, ["Method", "Weights"], weights, class_="words"),
        _tabled("Each subject", "Accuracy.", ["Method", *best["per_subject"]], subjects),
        _confusion(best["confusion"], f"Confusion matrix{of_best}"),
    ]


def _loss(result: Result, stream: str) -> str:
    left = result["without"].get(stream)
    return "" if left is None else f"{left:.1%} ({100 * (left - result['accuracy']):+.1f})"


def _confusion(confusion: Mapping[str, Mapping[str, int]], title: str) -> Markup:
    errors = Counter[str]()
    for true, given in confusion.items():
        errors[true] += sum(count for name, count in given.items() if name != true)
        errors.update({name: count for name, count in given.items() if name != true})
    kept = {name for name, _ in errors.most_common(MOST_CLASSES)}
    names = [name for name in dict.fromkeys([*confusion, *errors]) if name in kept]
    rows = []
    for true in (name for name in names if name in confusion):
        total, cells = max(1, sum(confusion[true].values())), []
        for name in names:
            count = confusion[true].get(name, 0)
            colour = "70,130,220" if name == true else "225,70,50"
            shade = f"background:rgba({colour},{0.2 + 0.5 * count / total:.2f})"
            cells.append(element("span", count, style=shade) if count else "")
        rows.append([true, *cells])
    note = "True classes down, and answers across."
    if len(errors) > MOST_CLASSES:
        note += f" Only the {MOST_CLASSES} classes with the most errors are shown."
    return _tabled(title, note, ["", *(element("span", n) for n in names)], rows, class_="matrix")
