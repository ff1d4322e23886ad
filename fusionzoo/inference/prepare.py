"""`fz.prepare`: files as a model's input arrays, without TensorFlow."""

import os
from typing import Any

import numpy as np

from fusionzoo.data.augment import View
from fusionzoo.data.loader import pad_and_join
from fusionzoo.inference.exported import exported_spec
from fusionzoo.inference.inputs import batches, manifest_of
from fusionzoo.spec import Spec


def prepare(spec: Any, data: Any) -> dict[str, np.ndarray]:
    """The arrays that a model or its export takes, as one batch.

        inputs = fz.prepare("serving/1", {"skeleton": "s.mat", "inertial": "i.mat"})

    `spec` is a `Spec`, a model or the path of an export. `data` is as for `fz.predict`.
    """
    if not isinstance(spec, Spec):
        spec = exported_spec(spec) if isinstance(spec, str | os.PathLike) else spec.spec
    return pad_and_join(
        [views[0] for views in batches(manifest_of(data, spec), spec, [View()])], spec
    )
