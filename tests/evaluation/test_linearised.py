import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from steelyard._evaluation.stats.discrimination import ClassScores


def roc_auc(*rows):
    return ClassScores(*rows).roc_auc


def average_precision(*rows):
    return ClassScores(*rows).average_precision


@pytest.mark.parametrize(
    ("figure", "oracle"), [(roc_auc, roc_auc_score), (average_precision, average_precision_score)]
)
def test_errors_are_the_derivatives_by_the_log_weights(figure, oracle):
    rng = np.random.default_rng(0)
    truth, weights = rng.random(40) < 0.3, rng.uniform(0.5, 2, 40)
    scores = (truth + rng.normal(size=40)).round(1)
    found, value = figure(truth, scores, weights), oracle(truth, scores, sample_weight=weights)
    nudged = [oracle(truth, scores, sample_weight=weights * (1 + 1e-6 * row)) for row in np.eye(40)]
    assert found.value == pytest.approx(value)
    assert found.errors == pytest.approx((np.array(nudged) - value) / 1e-6, abs=1e-6)


@pytest.mark.parametrize("figure", [roc_auc, average_precision])
def test_intervals_cover_the_truth_with_few_cases(figure):
    rng = np.random.default_rng(0)

    def drawn(n_rows):
        truth = np.arange(n_rows) < n_rows / 25
        return figure(truth, 1.5 * truth + rng.normal(size=n_rows), np.ones(n_rows))

    true = drawn(300_000).value
    spans = [drawn(500).as_share(20) for _ in range(300)]
    assert np.mean([span.low <= true <= span.high for span in spans]) > 0.92
