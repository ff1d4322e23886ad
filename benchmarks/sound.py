"""The defaults on ESC-10's five folds, from all rows and from five a class.

python benchmarks/sound.py DATA/esc10/manifest.csv
"""

import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd

import fusionzoo as fz

table = pd.read_csv(sys.argv[1]).drop(columns="split")
table["audio"] = [str(Path(sys.argv[1]).absolute().parent / name) for name in table.audio]
for shots in (None, 5):
    shares = []
    for fold, held in table.groupby("fold"):
        keras.utils.set_random_seed(fold)
        train = table.drop(held.index).sample(frac=1, random_state=fold)
        data = fz.MultimodalSequence(train.groupby("label").head(shots or len(train)))
        fz.fit(model := fz.build_gethr(data.spec), data, verbose=False)
        shares.append(fz.evaluate(model, held)["accuracy"])
    print(f"{shots or 'all'} a class: {np.mean(shares):.1%}", np.round(shares, 3), flush=True)
