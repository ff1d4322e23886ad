import keras
import numpy as np
import pytest

import fusionzoo as fz
from tests.helpers import SMALL, separable, watch_rows

SPEC = fz.Spec({"good": fz.Signal(4), "noise": fz.Signal(2)}, 3, 4)


def table(count=96):
    noise = np.random.default_rng(1).normal(size=(count, 4, 2))
    return {**separable(SPEC, count), "noise": noise}


def build(spec=SPEC):
    keras.utils.set_random_seed(0)
    return fz.build_gethr(spec, **SMALL)


def test_weights_come_from_held_out_subjects_and_then_every_row_trains(monkeypatch):
    model = build()
    stages = watch_rows(monkeypatch)
    history = fz.fit(model, table(), epochs=30, verbose=False)
    assert [len(subjects) for subjects in stages] == [3, 4]
    assert len(history.history["loss"]) == 30
    weights = model.combination_weights
    assert sum(weights.values()) == pytest.approx(1)
    assert 0.05 < weights["noise"] < weights["good"]
    assert float(model.optimizer.learning_rate) == pytest.approx(3e-3)
    assert fz.evaluate(model, table())["accuracy"] > 0.95


def test_val_rows_never_train_and_test_rows_are_never_read(monkeypatch):
    rows = table(48)
    rows["split"] = [("train", "train", "val", "test")[subject] for subject in rows["subject"]]
    rows["good"] = [
        {"train": values, "val": values + 1000, "test": "absent.npy"}[split]
        for values, split in zip(rows["good"], rows["split"], strict=True)
    ]
    model = build()
    stages = watch_rows(monkeypatch)
    assert "val_accuracy" in fz.fit(model, rows, epochs=2, verbose=False).history
    assert stages == [{"0", "1"}]
    assert np.abs(model.get_layer("good-standardize").mean).max() < 10


@pytest.mark.slow
def test_one_seed_gives_one_model():
    models = []
    for _ in range(2):
        models.append(build())
        fz.fit(models[-1], table(24), epochs=2, verbose=False)
    for first, second in zip(*(model.get_weights() for model in models), strict=True):
        assert np.allclose(first, second, atol=1e-5)


def test_several_labels_a_sample(tmp_path):
    flags = np.random.default_rng(0).random((64, 3)) < 0.5
    values = 3 * flags[:, None] + np.random.default_rng(1).normal(0, 0.3, (64, 4, 3))
    labels = ["|".join(np.array(list("abc"))[row]) for row in flags]
    data = fz.MultimodalSequence(
        {"x": values, "label": labels}, {"steps": 4}, kinds={"x": "features"}
    )
    model = build(data.spec)
    fz.fit(model, data, epochs=60, verbose=False)
    assert fz.evaluate(model, data)["mean_average_precision"] > 0.99
    assert fz.predict(model, data).label.tolist() == labels
    assert fz.predict(fz.export(model, tmp_path / "1"), data).label.tolist() == labels


def test_data_that_cannot_train_is_refused():
    rows = table(12)
    with pytest.raises(fz.DataError, match="needs labels"):
        fz.fit(build(), {"good": rows["good"], "noise": rows["noise"]})
    with pytest.raises(fz.DataError, match="noise is missing in every"):
        fz.fit(build(), {**rows, "noise": [None] * 12})
    with pytest.raises(fz.DataError, match="test rows"):
        fz.fit(
            build(), fz.MultimodalSequence({**rows, "split": ["test"] * 12}, SPEC, subset="test")
        )


def test_a_bad_file_stops_plain_fit_with_our_own_error():
    rows = table(48)
    rows["good"] = [*rows["good"][:-1], np.ones((4, 9))]
    with pytest.raises(fz.DataError, match="row 47, good: it has 9 channels"):
        build().fit(fz.MultimodalSequence(rows, SPEC), verbose=0)


def test_class_weights_move_an_undecidable_case():
    spec = fz.Spec({"x": fz.Features(2)}, ["common", "rare"], 2)
    rows = {"x": np.ones((32, 2, 2)), "label": ["common"] * 28 + ["rare"] * 4}
    for weights, low, high in ((None, 0.05, 0.25), ("balanced", 0.4, 0.6), ({"rare": 50}, 0.7, 1)):
        model = fz.build_gethr(spec, method="nontemporal", stem_filters=0)
        model.compile(keras.optimizers.Adam(0.15), "categorical_crossentropy")
        fz.fit(
            model,
            fz.MultimodalSequence(rows, spec, batch_size=32),
            epochs=30,
            class_weight=weights,
            verbose=False,
        )
        assert low < fz.predict(model, rows, probabilities=True).p_rare[0] < high
    with pytest.raises(fz.SpecError, match="Did you mean 'rare'"):
        fz.fit(model, rows, class_weight={"rar": 2})
