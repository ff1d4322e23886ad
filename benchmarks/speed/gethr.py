"""GeThR-Net at the paper's UCF-101 sizes: two streams of 30 x 1,024 features."""

import numpy as np

BATCH, STEPS, FEATURES, CLASSES, UNITS, FUSION, JOINT, DROPOUT = (
    32,
    30,
    1024,
    101,
    576,
    768,
    448,
    0.3,
)
INPUTS = {
    name: np.random.default_rng(0).normal(size=(BATCH, STEPS, FEATURES)).astype("f4")
    for name in "ab"
}
ONE, TRUTH = (
    {name: values[:1] for name, values in INPUTS.items()},
    np.eye(CLASSES, dtype="f4")[:BATCH],
)
TASKS = "Predicting one sample", "Predicting 32", "A training step of 32"


def ours(folder):
    import fusionzoo as fz

    spec = fz.Spec({name: fz.Features(FEATURES) for name in INPUTS}, CLASSES, STEPS)
    model = fz.build_gethr(spec, recipe="paper")
    calls = (
        lambda: model.predict_on_batch(ONE),
        lambda: model.predict_on_batch(INPUTS),
        lambda: model.train_on_batch(INPUTS, TRUTH),
    )
    return zip(TASKS, calls, strict=True)


def stock_keras(folder):
    import keras
    from keras import layers

    inputs = {name: keras.Input((STEPS, FEATURES), name=name) for name in INPUTS}
    hidden = [
        layers.LSTM(UNITS, return_sequences=True)(layers.Dropout(DROPOUT)(x))
        for x in inputs.values()
    ]
    fused = layers.Dense(FUSION, "sigmoid")(layers.Dropout(DROPOUT)(layers.Concatenate()(hidden)))
    scores = [
        layers.Dense(CLASSES, "softmax")(layers.Dropout(DROPOUT)(x))
        for x in (layers.LSTM(JOINT)(fused), *inputs.values())
    ]
    model = keras.Model(
        inputs, [scores[0], *(layers.GlobalAveragePooling1D()(x) for x in scores[1:])]
    )
    model.compile(keras.optimizers.Adam(2e-4), ["categorical_crossentropy"] * 3)
    calls = (
        lambda: model.predict_on_batch(ONE),
        lambda: model.predict_on_batch(INPUTS),
        lambda: model.train_on_batch(INPUTS, [TRUTH] * 3),
    )
    return zip(TASKS, calls, strict=True)


def pytorch(folder):
    import torch
    from torch import nn

    first = nn.ModuleList(nn.LSTM(FEATURES, UNITS, batch_first=True) for _ in INPUTS)
    heads = nn.ModuleList(nn.Linear(size, CLASSES) for size in (JOINT, FEATURES, FEATURES))
    fusion, joint, drop = (
        nn.Linear(2 * UNITS, FUSION),
        nn.LSTM(FUSION, JOINT, batch_first=True),
        nn.Dropout(DROPOUT),
    )
    model = nn.ModuleList([first, heads, fusion, joint, drop])
    optimizer = torch.optim.Adam(model.parameters(), 2e-4, fused=True)

    def forward(inputs):
        streams = [torch.from_numpy(values) for values in inputs.values()]
        hidden = torch.cat([lstm(drop(x))[0] for lstm, x in zip(first, streams, strict=True)], -1)
        last = joint(fusion(drop(hidden)).sigmoid())[0][:, -1:]
        return [
            head(drop(x)).softmax(-1).mean(1)
            for head, x in zip(heads, (last, *streams), strict=True)
        ]

    def predict(inputs):
        model.eval()
        with torch.inference_mode():
            sum(forward(inputs))

    def train():
        model.train()
        optimizer.zero_grad()
        sum(
            nn.functional.nll_loss(x.log(), torch.arange(BATCH)) for x in forward(INPUTS)
        ).backward()
        optimizer.step()

    return zip(TASKS, (lambda: predict(ONE), lambda: predict(INPUTS), train), strict=True)


CONTENDERS = [("fusionzoo", ours), ("PyTorch", pytorch), ("stock Keras", stock_keras)]
