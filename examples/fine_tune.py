"""Fine-tune a preset with plain Keras, then export it.

    python examples/fine_tune.py OUT [MANIFEST]

The manifest needs the preset's streams, `skeleton` and `inertial`. Without one, synthetic
recordings are generated.
"""

import sys
from pathlib import Path

import fusionzoo as fz
from fusionzoo.datasets.synthetic import write_recordings

out = Path(sys.argv[1])
manifest = sys.argv[2] if len(sys.argv) > 2 else write_recordings(out / "recordings")

classes = fz.MultimodalSequence(manifest).spec.classes
model = fz.load("gethr.utd_skeleton_inertial", classes=classes)
train, val = fz.MultimodalSequence(manifest, model.spec).split(by="subject")
model.fit(train, validation_data=val, epochs=20, verbose=2)

print(f"accuracy: {fz.evaluate(model, manifest)['accuracy']:.1%}")
fz.save(model, out / "preset")
fz.export(model, out / "serving" / "1")
