"""C3D-Stitch at full size, on two clips of two streams."""

import numpy as np

CLASSES, BATCH = 10, 2
BLOCKS = ((64, 1), (128, 1), (256, 2), (512, 2), (512, 2))


def ours(folder, precision):
    import fusionzoo as fz

    spec = fz.Spec({"rgb": fz.Video(112), "depth": fz.Depth(112)}, CLASSES, 16)
    policy = "float32" if precision == "float32" else "mixed_bfloat16"
    model = fz.build_c3d_stitch(spec, recipe="paper", weights=None, precision=policy)
    random = np.random.default_rng(0)
    inputs = {
        name: random.integers(2, 255, (BATCH, *spec.input_shape(name)), stream.dtype)
        for name, stream in spec.streams.items()
    }
    truth = np.eye(CLASSES, dtype="f4")[:BATCH]
    yield f"Predicting, {precision}", lambda: model.scores(inputs)
    yield f"A training step, {precision}", lambda: model.train_on_batch(inputs, truth)


def pytorch(folder, precision, layout):
    import torch
    from torch import nn

    def tower(channels):
        stages = []
        for block, (filters, count) in enumerate(BLOCKS):
            layers = []
            for _ in range(count):
                layers += [nn.Conv3d(channels, filters, 3, padding=1), nn.ReLU(inplace=True)]
                channels = filters
            pool = nn.MaxPool3d(2 if block else (1, 2, 2), padding=(0, 1, 1) if block == 4 else 0)
            stages.append(nn.Sequential(*layers, pool))
        for size in (8192, 4096):
            stages.append(
                nn.Sequential(nn.Flatten(), nn.Linear(size, 4096), nn.ReLU(), nn.Dropout())
            )
        return nn.ModuleList([*stages, nn.Linear(4096, CLASSES)])

    layout = getattr(torch, layout)
    towers = nn.ModuleList([tower(3), tower(1)]).to(memory_format=layout)
    shapes = [(filters, 1, 1, 1) for filters, _ in BLOCKS] + [(4096,)] * 2
    alphas = [nn.Parameter(torch.full((2, 2, *shape), 0.5)) for shape in shapes]
    groups = [{"params": towers.parameters()}, {"params": alphas, "lr": 0.01}]
    optimizer = torch.optim.SGD(groups, 1e-4, momentum=0.9, fused=True)
    clips = [torch.randn(BATCH, c, 16, 112, 112).contiguous(memory_format=layout) for c in (3, 1)]

    def forward():
        with torch.autocast("cpu", torch.bfloat16, enabled=precision != "float32"):
            maps = clips
            for index, alpha in enumerate(alphas):
                a, b = (stages[index](x) for stages, x in zip(towers, maps, strict=True))
                maps = [row[0] * a + row[1] * b for row in alpha.to(a.dtype)]
            return sum(t[-1](x).float().softmax(1) for t, x in zip(towers, maps, strict=True)) / 2

    def predict():
        towers.eval()
        with torch.inference_mode():
            forward()

    def train():
        towers.train()
        optimizer.zero_grad()
        nn.functional.nll_loss(forward().log(), torch.arange(BATCH)).backward()
        optimizer.step()

    yield f"Predicting, {precision}", predict
    yield f"A training step, {precision}", train


CONTENDERS = [
    contender
    for precision in ("float32", "bfloat16")
    for contender in [
        ("fusionzoo", ours, precision),
        ("PyTorch", pytorch, precision, "contiguous_format"),
        ("PyTorch", pytorch, precision, "channels_last_3d"),
    ]
]
