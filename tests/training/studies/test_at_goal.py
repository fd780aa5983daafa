import numpy as np
import pytest

from steelyard import compare
from steelyard.decision import Budget, Costs, MinPrecision, MinRecall
from tests.classifier.tables import normal_rows, true_probability

X, y = normal_rows(4000)
QUICK = {"methods": ["threshold", "rus"], "model": "logistic", "repeats": 1, "n_jobs": 1}


def test_rebalanced_scores_are_calibrated_before_costs_apply():
    amount = np.exp(2 + X[:, 1])
    study = compare(X, y, goal=Costs(review=2, miss=amount), random_state=0, **QUICK)
    least = np.where(true_probability(X) * amount > 2, 2, y * amount).mean()
    assert (study.metric, study["threshold"].difference.finding) == ("cost", "same")
    assert [r.goal["cost"].mean for r in study] == pytest.approx([least] * 3, rel=0.06)
    assert "At the goal" in study.to_html()


@pytest.mark.parametrize(
    ("goal", "metric", "fixed", "low", "high"),
    [
        (MinRecall(0.9), "precision_at_recall", "recall", 0.9, 0.97),
        (MinPrecision(0.5), "recall_at_precision", "precision", 0.5, 0.75),
        (Budget(0.05), "recall_in_budget", "alert_rate", 0.04, 0.06),
        ("f1", "average_precision", "f1", 0.5, 0.7),
    ],
)
def test_the_verdict_is_on_what_the_goal_leaves_free(goal, metric, fixed, low, high):
    study = compare(X, y, goal=goal, tune=False, random_state=0, **QUICK)
    assert study.metric == metric
    assert [r.goal[fixed].mean for r in study if not low < r.goal[fixed].mean < high] == []


def test_a_promise_without_enough_rows_is_noted():
    study = compare(X[:300], y[:300], goal=MinRecall(0.99), metric="roc_auc", **QUICK)
    assert (study.metric, study["none"].goal["alert_rate"].mean) == ("roc_auc", 1)
    assert "every row was flagged" in study["none"].notes[-1]
    assert "flags nearly every row (100%)" in study.advice
