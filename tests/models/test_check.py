import weakref

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, chi2_contingency

from steelyard._models.drift import distance
from steelyard.decision import Budget, Costs, MinRecall
from steelyard.exceptions import DataError
from tests.classifier.tables import normal_rows, quick


def table(n_rows, seed, **options):
    X, y = normal_rows(n_rows, seed, **options)
    days = pd.Timestamp(2020 + seed, 1, 1) + pd.to_timedelta(np.arange(n_rows) % 300, "D")
    shop = np.where(X[:, 2] > 0, "web", "store")
    return pd.DataFrame({"signal": X[:, 0], "noise": X[:, 1], "shop": shop, "day": days}), y


@pytest.fixture(scope="module")
def model():
    return quick(MinRecall(0.8), drop=["day"]).fit(*table(4000, 0))


@pytest.mark.parametrize("n_rows", [1, 30, 5000])
def test_rows_like_the_training_rows_pass(model, n_rows):
    assert [model.check(*table(n_rows, seed)).problems for seed in range(1, 6)] == [()] * 5


def test_later_dates_are_no_drift():
    found = quick().fit(*table(2000, 0)).check(table(2000, 1)[0])
    assert not any(column.drifted for column in found.columns)


@pytest.mark.parametrize(
    ("change", "column", "words"),
    [
        (lambda X: X.assign(noise=X.noise + 1), "noise", "PSI"),
        (
            lambda X: X.assign(noise=X.noise.where(X.index % 3 > 0)),
            "noise",
            "33% of its rows are m",
        ),
        (lambda X: X.assign(shop=X.shop.replace("web", "app")), "shop", "unknown category"),
    ],
)
def test_names_the_column_that_drifted(model, change, column, words):
    found = model.check(change(table(3000, 1)[0]))
    assert [c.name for c in found.columns if c.drifted] == [column]
    assert (found.ok, found.scores.drifted, found.goal.status) == (False, False, "unknown")
    assert words in found.problems[0]


def test_finds_drift_in_the_scores_and_a_budget_overrun(model):
    X, _ = table(3000, 1)
    found = model.with_goal(Budget(0.05)).check(X.assign(signal=X.signal + 1))
    assert (found.scores.drifted, found.goal.status) == (True, "missed")


def test_finds_a_change_of_prevalence(model):
    found = model.check(*table(5000, 1, rate=0.04))
    assert found.prevalence["1"]["changed"]
    assert found.goal.status == "met"


@pytest.mark.parametrize("goal", [MinRecall(0.8), "mcc", Costs(false_alarm=1, miss=10)])
def test_labels_show_a_missed_goal_that_no_column_does(model, goal):
    X, y = table(3000, 1)
    found = model.with_goal(goal).check(X, np.roll(y, 1))
    assert (found.goal.status, len(found.problems)) == ("missed", 1)


def test_intervals_are_exact_and_skip_rows_without_labels(model):
    X, y = table(1000, 1)
    found = model.check(X, [None] * 400 + y[400:].tolist())
    hits = model.predict(X)[400:][y[400:] == 1]
    exact, recall = binomtest(hits.sum(), len(hits)).proportion_ci(), found.goal.measures["recall"]
    assert (recall.low, recall.high, found.labelled_rows) == pytest.approx((*exact, 600))
    with pytest.raises(DataError, match="labels include 2"):
        model.check(X, y + 1)


def test_distance_is_the_textbook_index_and_test():
    before, now = np.array([5000.0, 3000, 2000]), np.array([4900.0, 3000, 2100])
    index = ((now - before) / 1e4 * np.log(now / before)).sum()
    assert distance(before, now) == pytest.approx((index, chi2_contingency([before, now])[1]), 1e-3)


def test_a_scored_table_is_freed_without_a_collection():
    X, y = normal_rows(300)
    table = weakref.ref(quick().fit(X, y)._model.schema.read(X))
    assert table() is None
