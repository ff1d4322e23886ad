"""`fz.plot_stitches`: how much the streams of a C3D-Stitch take from each other."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fusionzoo.errors import SpecError
from fusionzoo.files import PathLike, new_file
from fusionzoo.inference.exported import open_model
from fusionzoo.layers import CrossStitch


def plot_stitches(model: Any, path: PathLike | None = None) -> Figure:
    """A panel for each stream: the weights of what it receives, by stage, over the channels.

    fz.plot_stitches("c3d_stitch.utd_rgbd", "stitches.png")
    """
    model = open_model(model)
    units = [layer for layer in getattr(model, "layers", ()) if isinstance(layer, CrossStitch)]
    if not units:
        raise SpecError("this model has no cross-stitch units. Give a c3d_stitch model.")
    names, stages = list(model.spec.streams), [unit.name.partition("-")[2] for unit in units]
    low, middle, high = np.stack(
        [np.percentile(u.alpha.numpy(), (10, 50, 90), axis=-1) for u in units], -1
    )
    figure = Figure(figsize=(4.5 * len(names), 3.6), layout="constrained")
    axes = figure.subplots(1, len(names), sharey=True)
    for to, axis in enumerate(axes):
        for source, name in enumerate(names):
            axis.plot(stages, middle[to, source], marker="o", label=f"from {name}")
            axis.fill_between(stages, low[to, source], high[to, source], alpha=0.2)
        axis.axhline(0, color="grey", linewidth=0.5)
        axis.set(title=f"into {names[to]}", xlabel="after stage")
    axes[0].set_ylabel("weight (median, 10% to 90% of channels)")
    axes[0].legend()
    if path is not None:
        with new_file(path) as draft:
            figure.savefig(draft, dpi=110)
    return figure
