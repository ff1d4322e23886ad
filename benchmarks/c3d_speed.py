"""Full-size C3D-Stitch beside the same network in PyTorch, on a batch of 2 clips of two streams.

    python benchmarks/c3d_speed.py

Each framework runs in a process of its own, in turns. A time is the best of the timed calls.
"""

import json
import resource
import subprocess
import sys
import time

import numpy as np

CLASSES, ROUNDS = 10, 2
BLOCKS = ((64, 1), (128, 1), (256, 2), (512, 2), (512, 2))


def best(call, repeats=3):
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def ours(precision, batch):
    import keras

    import fusionzoo as fz

    keras.config.set_dtype_policy("float32" if precision == "float32" else "mixed_bfloat16")
    spec = fz.Spec({"rgb": fz.Video(112), "depth": fz.Depth(112)}, CLASSES, 16)
    model = fz.build_c3d_stitch(spec, recipe="paper", weights=None)
    random = np.random.default_rng(0)
    inputs = {
        name: random.integers(2, 255, (batch, *spec.input_shape(name)), stream.dtype)
        for name, stream in spec.streams.items()
    }
    truth = np.eye(CLASSES, dtype="f4")[:batch]
    return lambda: model.predict_on_batch(inputs), lambda: model.train_on_batch(inputs, truth)


def pytorch(precision, batch, layout):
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
    clips = [torch.randn(batch, c, 16, 112, 112).contiguous(memory_format=layout) for c in (3, 1)]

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
        nn.functional.nll_loss(forward().log(), torch.arange(batch)).backward()
        optimizer.step()

    return predict, train


def measure(*arguments):
    done = subprocess.run([sys.executable, __file__, *arguments], capture_output=True, check=True)
    return np.array(json.loads(done.stdout))


def main():
    print("| Precision | Task | PyTorch | fusionzoo | Speed-up |\n|---|---|---|---|---|")
    for precision in ("float32", "bfloat16"):
        peers, own = [], []
        for _ in range(ROUNDS):
            peers += [measure(precision, "2", f) for f in ("contiguous_format", "channels_last_3d")]
            own.append(measure(precision, "2"))
        for task, peer, mine in zip(
            ("predict", "train"), np.min(peers, 0), np.min(own, 0), strict=False
        ):
            print(
                f"| {precision} | {task} | {peer:.2f} s | {mine:.2f} s | {peer / mine:.2f}x |",
                flush=True,
            )
    print(f"\nPeak memory when training a batch of 10: {measure('float32', '10')[2]:.1f} GiB")


if len(sys.argv) == 1:
    main()
else:
    precision, batch, *layout = sys.argv[1:]
    calls = (pytorch if layout else ours)(precision, int(batch), *layout)
    times = [best(call) for call in calls] if batch == "2" else [0, best(calls[1], 2)]
    print(json.dumps([*times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]))
