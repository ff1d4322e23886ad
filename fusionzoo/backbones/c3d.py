"""C3D (Tran et al., 2015): eight convolutions, five poolings and two dense layers."""

from fusionzoo.backbones import parts
from fusionzoo.backbones.checkpoints import State
from fusionzoo.backbones.registry import Preprocessing, built_in
from fusionzoo.downloads import Checkpoint
from fusionzoo.layers.base import Tensor

BLOCKS = ((64, "a"), (128, "a"), (256, "ab"), (512, "ab"), (512, "ab"))
SPORTS_1M = Checkpoint(
    "sports1m",
    "https://download.openmmlab.com/mmaction/recognition/c3d/c3d_sports1m_pretrain_20201016-dcc47ddc.pth",
    "dcc47ddc",
    "CC BY-NC 3.0",
)
OPENMMLAB = Preprocessing((104.0, 117.0, 128.0), (1.0, 1.0, 1.0))
C3D_PICKLE = Preprocessing((90.25, 97.66, 101.41), (1.0, 1.0, 1.0), bgr=True)


def _translate(state: State) -> tuple[State, Preprocessing]:
    """Both ports' keys as ours. They differ in what they expect, too."""
    renamed = {
        key.removeprefix("backbone.")
        .replace(".conv.", ".")
        .replace("conv1.", "conv1a.")
        .replace("conv2.", "conv2a.")
        .replace("fc", "dense"): value
        for key, value in state.items()
    }
    return renamed, C3D_PICKLE if "conv1.weight" in state else OPENMMLAB


@built_in(
    "c3d",
    per="clip",
    shape=(16, 112, 112, 3),
    stages=("pool1", "pool2", "pool3", "pool4", "pool5", "fc6", "fc7"),
    checkpoint=SPORTS_1M,
    translate=_translate,
    recomputed=("pool1",),
)
def c3d(x: Tensor, width: float, top: bool) -> Tensor:
    for block, (filters, letters) in enumerate(BLOCKS, 1):
        for letter in letters:
            if letter == "b":
                x = parts.activate(x, f"relu{block}a")
            x = parts.conv(x, f"conv{block}{letter}", parts.scaled(filters, width), 3)
        # The ReLU comes after the pooling: the result is the same, on far fewer values.
        size, padding = (1, 2, 2) if block == 1 else 2, (0, 1, 1) if block == 5 else 0
        x = parts.activate(parts.max_pool(x, f"max{block}", size, padding=padding), f"pool{block}")
    for index in (6, 7):
        x = parts.dropout(parts.dense(x, f"dense{index}", parts.scaled(4096, width)), f"fc{index}")
    return parts.dense(x, "dense8", 487, None) if top else x
