"""Train the encoder for worn motion sensors.

    python examples/train_motion_encoder.py MOTION_FOLDER OUT.safetensors [UPDATES]

It sees one triple at a time, of an accelerometer or a gyroscope, turned any way and with either
sign. It learns three things at once: each set's activities, which depend on the manner of a
movement; to tell a clip's near copy from the other clips, which depends on its direction and
course; and which clips of the two sensors belong together.
"""

import sys
from pathlib import Path

import keras
import numpy as np
import safetensors.numpy
from keras import ops
from scipy.spatial.transform import Rotation

from fusionzoo.backbones.checkpoints import state_of
from fusionzoo.backbones.motion import STEPS, stages_of
from fusionzoo.kinds import Variation

# The sets whose terms allow it, and how often each is drawn.
SETS = {"wisdm": 0.46, "dsads": 0.3, "motionsense": 0.07, "tug": 0.11, "spar": 0.06}
RATE, SECONDS = 25, (1.2, 12.0)
CLIPS, UPDATES, TEMPERATURE = 48, 14000, 0.1
NEAR_TURN = 0.2  # radians between two copies of a clip


def read_segments(folder):
    """Those with both sensors, their class numbers and chances, and each class's set."""
    segments, labels, chances, owners = [], [], [], []
    for index, (name, share) in enumerate(SETS.items()):
        stored = dict(np.load(Path(folder, f"{name}.npz")))
        kept = stored["has_gyro"] & (stored["length"] >= SECONDS[0] * RATE)
        starts, lengths = stored["start"][kept], stored["length"][kept]
        names, numbers = np.unique(stored["label"][kept], return_inverse=True)
        segments += [stored["values"][at : at + n] for at, n in zip(starts, lengths, strict=True)]
        labels += (numbers + len(owners)).tolist()
        chances += (share * lengths / lengths.sum()).tolist()
        owners += [index] * len(names)
    return segments, np.array(labels), np.array(chances) / sum(chances), np.array(owners)


def near_copies(clips, turns, random):
    """(clips, steps, 2, 3), each warped in time, scaled and turned a little."""
    variation, copies = Variation(len(clips), random), []
    for clip, places in zip(clips, variation.places(4 * STEPS) / (4 * STEPS - 1), strict=True):
        places = places * (len(clip) - 1)
        low = places.astype(int).clip(max=len(clip) - 2)
        copies.append(clip[low] + (places - low)[:, None] * (clip[low + 1] - clip[low]))
    values = np.reshape(copies, (len(clips), STEPS, 4, 2, 3)).mean(2)
    mean = values.mean(1, keepdims=True)
    gains = random.normal(0, 0.15, (len(clips), 1, 1, 1)) + random.normal(0, 0.1, mean.shape)
    values = mean + (values - mean) * np.exp(gains)
    return values @ (variation.rotations(NEAR_TURN) @ turns)[:, None]


def batches(segments, labels, chances, random):
    """Each holds two copies of the accelerometer's clips, and then two of the gyroscope's."""
    while True:
        chosen, clips = random.choice(len(segments), CLIPS, p=chances), []
        for segment in (segments[at] for at in chosen):
            length = min(len(segment), round(RATE * np.exp(random.uniform(*np.log(SECONDS)))))
            start = random.integers(len(segment) - length + 1)
            clips.append(segment[start : start + length].astype(np.float32))
        turns = Rotation.random(CLIPS, random).as_matrix()
        copies = np.stack([near_copies(clips, turns, random) for _ in range(2)])
        # Apple's sign, the other wrist, and devices that take gravity out.
        copies *= random.choice((-1, 1), (CLIPS, 1, 2, 1))
        copies -= copies.mean(2, keepdims=True) * (random.random((CLIPS, 1, 1, 1)) < 0.1)
        triples = np.moveaxis(copies, 3, 0).reshape(-1, STEPS, 3).astype(np.float32)
        own = np.tile(labels[chosen], 4)
        yield triples, {"activity": own, "copy": own, "sensor": own}


def matching(one, other):
    """The loss of telling which rows of the two belong together."""
    one, other = (ops.normalize(each) for each in (one, other))
    odds, truth = ops.matmul(one, ops.transpose(other)) / TEMPERATURE, ops.arange(CLIPS)
    both = (
        ops.sparse_categorical_crossentropy(truth, x, True) for x in (odds, ops.transpose(odds))
    )
    return ops.mean(sum(both)) / 2


def pairs_loss(*pairs):
    def loss(_, embeddings):
        parts = ops.split(embeddings, 4)
        return sum(matching(parts[one], parts[other]) for one, other in pairs) / len(pairs)

    return loss


def activity_loss(owners):
    """Among the classes of a clip's own set, since sets share activities."""
    barred = np.where(owners[:, None] == owners, 0, -1e4).astype(np.float32)

    def loss(labels, odds):
        labels = ops.cast(ops.reshape(labels, (-1,)), "int32")
        return ops.sparse_categorical_crossentropy(labels, odds + ops.take(barred, labels, 0), True)

    return loss


def head(values, units):
    return keras.layers.Dense(units)(keras.layers.Dense(256, "relu")(values))


def train(folder, updates):
    keras.utils.set_random_seed(0)
    *segments, owners = read_segments(folder)
    triple = keras.Input((STEPS, 3))
    tokens = stages_of(triple)[-1]
    overall = keras.layers.GlobalAveragePooling1D()(tokens)
    course = keras.layers.Flatten()(keras.layers.AveragePooling1D(2)(tokens))
    heads = {"activity": head(overall, len(owners)), "copy": head(course, 96)}
    model = keras.Model(triple, heads | {"sensor": head(course, 96)})
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, updates, warmup_target=3e-3, warmup_steps=updates // 30
    )
    losses = {"copy": pairs_loss((0, 1), (2, 3)), "sensor": pairs_loss((0, 3), (1, 2))}
    model.compile(
        keras.optimizers.AdamW(rate, weight_decay=0.05),
        losses | {"activity": activity_loss(owners)},
        {"activity": 1.0, "copy": 0.5, "sensor": 0.5},
        jit_compile=True,
    )
    data = batches(*segments, np.random.default_rng(0))
    model.fit(data, epochs=20, steps_per_epoch=updates // 20, shuffle=False, verbose=2)
    return keras.Model(triple, tokens)


if __name__ == "__main__":
    encoder = train(sys.argv[1], int(sys.argv[3]) if sys.argv[3:] else UPDATES)
    safetensors.numpy.save_file(state_of(encoder), sys.argv[2])
