"""The architectures in PyTorch's functional form, straight from their checkpoints' keys."""

import torch
from torch.nn import functional as f


def conv(s, key, x, stride=1, padding=None):
    weight = s[f"{key}.weight"]
    padding = weight.shape[-1] // 2 if padding is None else padding
    run = f.conv3d if weight.ndim == 5 else f.conv2d
    return run(x, weight, s.get(f"{key}.bias"), stride, padding, 1, x.shape[1] // weight.shape[1])


def norm(s, key, x):
    parts = (s[f"{key}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
    return f.batch_norm(x, *parts)


def linear(s, key, x):
    return f.linear(x.flatten(1), s[f"{key}.weight"].flatten(1), s[f"{key}.bias"])


def vgg16(s, x):
    for index in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28):
        x = conv(s, f"features.{index}", x).relu()
        x = f.max_pool2d(x, 2) if index in (2, 7, 14, 21, 28) else x
    x = linear(s, "pre_logits.fc2", linear(s, "pre_logits.fc1", x).relu()).relu()
    return linear(s, "head.fc", x)


def alexnet(s, x):
    x = f.max_pool2d(conv(s, "features.0", x, 4, 2).relu(), 3, 2)
    x = f.max_pool2d(conv(s, "features.3", x).relu(), 3, 2)
    for index in (6, 8, 10):
        x = conv(s, f"features.{index}", x).relu()
    return linear(s, "classifier.1", f.max_pool2d(x, 3, 2)).relu()


def resnet18(s, x):
    x = f.max_pool2d(norm(s, "bn1", conv(s, "conv1", x, 2)).relu(), 3, 2, 1)
    for key in (f"layer{level}.{block}" for level in range(1, 5) for block in range(2)):
        down = f"{key}.downsample.0.weight" in s
        y = norm(s, f"{key}.bn1", conv(s, f"{key}.conv1", x, 1 + down)).relu()
        if down:
            x = norm(s, f"{key}.downsample.1", conv(s, f"{key}.downsample.0", x, 2))
        x = (x + norm(s, f"{key}.bn2", conv(s, f"{key}.conv2", y))).relu()
    return linear(s, "fc", x.mean((2, 3)))


def mobilenetv3_small(s, x):
    def excite(key, x):
        if f"{key}.se.conv_reduce.weight" not in s:
            return x
        squeezed = conv(s, f"{key}.se.conv_reduce", x.mean((2, 3), keepdim=True)).relu()
        return x * f.hardsigmoid(conv(s, f"{key}.se.conv_expand", squeezed))

    x = f.hardswish(norm(s, "bn1", conv(s, "conv_stem", x, 2)))
    x = excite("blocks.0.0", norm(s, "blocks.0.0.bn1", conv(s, "blocks.0.0.conv_dw", x, 2)).relu())
    x = norm(s, "blocks.0.0.bn2", conv(s, "blocks.0.0.conv_pw", x))
    for place in ("1.0", "1.1", "2.0", "2.1", "2.2", "3.0", "3.1", "4.0", "4.1", "4.2"):
        key, act = f"blocks.{place}", f.relu if place < "2" else f.hardswish
        y = act(norm(s, f"{key}.bn1", conv(s, f"{key}.conv_pw", x)))
        y = conv(s, f"{key}.conv_dw", y, 2 if place in ("1.0", "2.0", "4.0") else 1)
        y = excite(key, act(norm(s, f"{key}.bn2", y)))
        y = norm(s, f"{key}.bn3", conv(s, f"{key}.conv_pwl", y))
        x = x + y if x.shape == y.shape else y
    x = f.hardswish(norm(s, "blocks.5.0.bn1", conv(s, "blocks.5.0.conv", x)))
    return linear(s, "classifier", f.hardswish(linear(s, "conv_head", x.mean((2, 3)))))


def c3d(s, x, convolutions):
    for index, key in enumerate(convolutions):
        x = conv(s, key, x).relu()
        if index in (0, 1, 3, 5, 7):
            x = f.max_pool3d(x, 2 if index else (1, 2, 2), padding=(0, 1, 1) if index == 7 else 0)
    return linear(s, "fc7", linear(s, "fc6", x).relu()).relu()


def random_state(shapes):
    generator, state = torch.Generator().manual_seed(0), {}
    for key, shape in shapes.items():
        weight = torch.randn(shape, generator=generator)
        state[f"{key}.weight"] = weight * (2 / weight[0].numel()) ** 0.5
        state[f"{key}.bias"] = 0.1 * torch.randn(shape[0], generator=generator)
    return state
