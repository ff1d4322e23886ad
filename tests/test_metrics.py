import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

import fusionzoo as fz
from fusionzoo import metrics
from fusionzoo.evaluation.scores import clip_scores


@given(st.integers(0, 1000))
def test_scores_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth = np.vstack([np.eye(4), random.random((30, 4)) < 0.3]) > 0
    scores = (0.4 * truth + 0.6 * random.random(truth.shape)).round(1)  # with ties
    weights = np.vstack([np.ones(34), random.integers(1, 4, 34)])
    precisions = metrics.mean_average_precision(scores, truth, weights)
    for each, ours, f1 in zip(
        weights, precisions, metrics.macro_f1(scores > 0.5, truth, weights), strict=True
    ):
        assert ours == pytest.approx(
            reference.average_precision_score(truth, scores, sample_weight=each)
        )
        assert f1 == pytest.approx(
            reference.f1_score(truth, scores > 0.5, average="macro", sample_weight=each)
        )


def test_a_result_has_intervals_and_averages_over_splits():
    random, spec = np.random.default_rng(0), fz.Spec({"x": fz.Signal(1)}, 6, 4)
    labels = random.integers(6, size=200)
    splits = [random.random((200, 6)) + gain * np.eye(6)[labels] for gain in (0.2, 0.5)]
    results = [
        clip_scores(scores, np.eye(6)[labels], [""] * 200, spec, top_k=2) for scores in splits
    ]
    assert results[0]["top_k_accuracy"] == reference.top_k_accuracy_score(labels, splits[0], k=2)
    for name, (low, high) in results[0]["intervals"].items():
        assert low < results[0][name] < high < low + 0.2
    assert sum(results[0]["confusion"]["3"].values()) == (labels == 3).sum()
    mean = fz.mean_over_splits(results)
    assert mean["accuracy"] == pytest.approx((results[0]["accuracy"] + results[1]["accuracy"]) / 2)


@given(st.text("abc", max_size=7), st.text("abc", max_size=7))
def test_edit_distance_follows_its_definition(first, second):
    @functools.cache
    def slow(a, b):
        if not a or not b:
            return len(a + b)
        return min(slow(a[1:], b) + 1, slow(a, b[1:]) + 1, slow(a[1:], b[1:]) + (a[0] != b[0]))

    assert metrics.edit_distance(list(first), list(second)) == slow(first, second)


def test_a_found_segment_matches_once_and_only_with_its_label():
    truth = [(0, 2, "a"), (0, 2, "a"), (3, 5, "b"), (6, 8, "a")]
    assert metrics.matched_segments(truth, [(0.5, 2, "a"), (3, 5, "a"), (7.5, 8, "a")]) == 1
