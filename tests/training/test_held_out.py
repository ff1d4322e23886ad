"""Rows count as held out only if no stage of the model's history has trained on them."""

import keras
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fusionzoo as fz
from fusionzoo.cli.main import main
from tests.helpers import FIXTURES, SMALL, separable, watch_rows

SPEC = fz.Spec({"a": fz.Features(8), "b": fz.Features(8)}, 3, 4)


def noise(seed=0, count=48):
    values = np.random.default_rng(seed).normal(size=(2, count, 4, 8))
    return {**separable(SPEC, count), "a": values[0], "b": values[1]}


def build():
    keras.utils.set_random_seed(0)
    return fz.build_gethr(SPEC, method="nontemporal", **SMALL)


def claims(model):
    """For each training, its best accuracy on held-out rows, or None."""
    found = [step["held_out_accuracy"] for step in model.notes["history"] if "epochs" in step]
    return [each and max(each.values()) for each in found]


def test_a_second_fit_holds_out_only_new_recordings_and_the_card_keeps_each_stage(tmp_path):
    model = build()
    fz.fit(model, noise(), epochs=40, verbose=False)
    assert fz.evaluate(model, noise())["accuracy"] > 0.8
    weights = model.combination_weights
    model = fz.load(fz.save(model, tmp_path / "first.keras"))
    fz.fit(fz.unfreeze(model), noise(), epochs=3, verbose=False)
    assert model.combination_weights == weights
    fz.fit(model, noise(seed=1), epochs=2, verbose=False)
    first, again, new = claims(model)
    assert again is None
    assert max(first, new) < 0.7
    card = (fz.save(model, tmp_path / "preset") / "README.md").read_text(encoding="utf-8")
    assert all(f", {epochs} epochs" in card for epochs in (40, 3, 2))


def test_val_rows_that_plain_fit_trained_on_weigh_nothing(caplog):
    model = build()
    model.fit(fz.MultimodalSequence(noise(), SPEC), verbose=0)
    fz.fit(model, {**noise(), "split": ["train"] * 36 + ["val"] * 12}, epochs=1, verbose=False)
    assert claims(model) == [None, None]
    assert model.combination_weights == {"a": 0.5, "b": 0.5}
    assert "had trained on the validation rows" in caplog.text


@pytest.mark.slow
def test_a_model_whose_past_is_unknown_claims_nothing():
    arrays = build()
    arrays.fit({name: noise()[name] for name in "ab"}, np.eye(3)[np.arange(48) % 3], verbose=0)
    earlier = fz.load(FIXTURES / "format2-preset", streams=["imu"])
    for model, rows in ((arrays, noise()), (earlier, separable(earlier.spec))):
        fz.fit(model, rows, epochs=1, verbose=False)
        assert claims(model)[-1] is None


def test_fine_tuning_knows_the_same_files_under_other_names(tmp_path):
    def train(folder, *options):
        (tmp_path / folder).mkdir()
        rows = noise()
        for name in "ab":
            for index, values in enumerate(rows[name]):
                np.save(tmp_path / folder / f"{folder}{name}{index}.npy", values)
            rows[name] = [f"{folder}{name}{index}.npy" for index in range(48)]
        pd.DataFrame(rows).to_csv(tmp_path / folder / "m.csv", index=False)
        words = ["train", tmp_path / folder / "m.csv", "--out", tmp_path / folder / "model"]
        result = CliRunner().invoke(main, list(map(str, [*words, "--epochs", 1, *options])))
        assert result.exit_code == 0, result.output
        return tmp_path / folder / "model"

    source = train("one", "--option", "method=nontemporal", "--option", "stem_filters=0")
    first, second = claims(fz.load(train("two", "--from", source)))
    assert first is not None
    assert second is None


def test_a_released_preset_knows_its_training_recordings(real_data, monkeypatch):
    table = fz.make_manifest("utd-mhad", real_data / "utd-mhad").query("split == 'train'")
    model, stages = fz.load("gethr.utd_skeleton_inertial"), watch_rows(monkeypatch)
    fz.fit(model, table[::4], epochs=1, verbose=False)
    assert len(stages) == 1
    assert claims(model)[-1] is None


@pytest.mark.slow
def test_the_papers_extractors_do_not_see_the_rows_that_weigh(monkeypatch):
    spec = fz.Spec({"rgb": fz.Video(16)}, 3, 2)
    options = {"weights": None, "backbone_width": 0.01, "fc7_units": 4, "units": 4}
    model = fz.build_gethr(spec, recipe="paper", backbone="alexnet", **options)
    stages = watch_rows(monkeypatch)
    fz.fit(model, separable(spec), epochs=1, verbose=False)
    assert [len(subjects) for subjects in stages] == [3, 3, 4, 4]
    assert stages[0] == stages[1]


@pytest.mark.parametrize("marked", [True, False])
def test_rows_given_for_validation_do_not_train_though_the_data_has_them(marked, monkeypatch):
    rows, stages = noise(), watch_rows(monkeypatch)
    if marked:
        rows["split"] = ["val" if subject == 3 else "train" for subject in rows["subject"]]
        val = fz.MultimodalSequence(rows, SPEC, subset="val")
    else:
        val = {name: np.array(column)[rows["subject"] == 3] for name, column in rows.items()}
    fz.fit(build(), fz.MultimodalSequence(rows, SPEC), val, epochs=1, verbose=False)
    assert stages == [{"0", "1", "2"}]
    with pytest.raises(fz.DataError, match="every training row is validation data too"):
        fz.fit(build(), val, val)
