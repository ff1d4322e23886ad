"""Each component of GeThR-Net in the paper's recipe, on UTD-MHAD or on some of UCF-101.

    python benchmarks/paper_recipe.py paper UTD_MHAD_FOLDER
    python benchmarks/paper_recipe.py ucf101 UCF_MANIFEST

`paper` runs at full size on the skeleton and the inertial sensor. `ucf101` runs at the size below,
on a manifest of `video`, `label`, `subject` and `split`. The test rows are scored once, at the end.
"""

import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd

import fusionzoo as fz
from fusionzoo.backbones.registry import Preprocessing

# What one core can train of `ucf101`. The other sizes and the rates stay the paper's.
CLASSES = ["BabyCrawling", "JumpingJack", "PullUps", "Punch"]
SIDE, STEPS, EPOCHS, BATCH = 64, 6, 6, 8
PICTURES = {"size": SIDE, "resize": [73, 97]}


def small_vgg16(side=SIDE):
    """ImageNet's VGG-16 for small frames, which `vgg16` would enlarge to 224 x 224."""
    *convolutions, flatten, fc6, relu = fz.build_backbone("vgg16").layers[-1].layers[1:]
    zoom, cells, (kernel, bias) = 224 / side, side // 32, fc6.get_weights()
    # fc6 answers, and learns about as fast, as if the last maps were enlarged to 7 x 7.
    share = np.eye(cells, dtype="f4").repeat(7, 0).reshape(7, cells, cells).mean(1)
    kernel = np.einsum("ia,jb,ijk->abk", share, share, kernel.reshape(7, 7, -1), optimize=True)
    scale, dense = keras.layers.Rescaling(zoom), keras.layers.Dense(len(bias))
    values = inputs = keras.Input((side, side, 3))
    for layer in (*convolutions, scale, flatten, dense, relu):
        values = layer(values)
    dense.set_weights([kernel.reshape(-1, len(bias)) / zoom, bias])
    return keras.Model(inputs, values)


def paper(folder):
    table = fz.make_manifest("utd-mhad", folder)
    data = fz.MultimodalSequence(table, streams="skeleton,inertial")
    model = fz.build_gethr(data.spec, recipe="paper")
    fz.fit(model, data, seed=0)
    return model, table


def ucf101(manifest):
    table = pd.read_csv(manifest).query("label in @CLASSES").copy()
    table["video"] = table["flow"] = [str(Path(manifest).parent / each) for each in table.video]
    # The last quarter of each class's training groups only weighs the components.
    place = table[table.split == "train"].groupby("label").subject.rank("dense", pct=True)
    table.loc[place.index[place > 0.75], "split"] = "val"
    spec = {"steps": STEPS, "streams": {"video": PICTURES, "flow": PICTURES}}
    data = fz.paper_data("ucf101", table, spec=spec, batch_size=BATCH)
    network, pixels = small_vgg16(), Preprocessing()
    fz.register_backbone("small", network, mean=pixels.mean, std=pixels.std)
    # Flow is in pixels, so it gets back the size that it has in the paper's frames.
    fz.register_backbone("small_flow", network, std=np.mean(pixels.std) * SIDE / 224)
    features = {"video": "small", "flow": "small_flow"}
    model = fz.build_gethr(data.spec, recipe="ucf101", features=features)
    fz.fit(model, data, epochs=EPOCHS, seed=0)
    return model, table


def report(model, table):
    test, right = fz.MultimodalSequence(table, model.spec, subset="test"), {}
    for inputs, truth in (test[index] for index in range(len(test))):
        scores = {**model.component_scores(inputs), "Combined": model.scores(inputs)}
        for name, own in scores.items():
            right.setdefault(name, []).extend(own.argmax(1) == truth.argmax(1))
    weights, chance = model.combination_weights, 1 / len(model.spec.classes)
    print("| Component | Accuracy | Right | Chance | Weight |\n|---|---|---|---|---|")
    for name, hits in right.items():
        score = f"{np.mean(hits):.1%} | {sum(hits)} of {len(hits)}"
        print(f"| {name} | {score} | {chance:.1%} | {weights.get(name, 1):.2f} |")


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    report(*{"paper": paper, "ucf101": ucf101}[sys.argv[1]](sys.argv[2]))
