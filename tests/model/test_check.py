import re
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from steelyard._evaluation.stats.recalibration import calibration_fault
from steelyard.decision import Budget, Costs, MinPrecision, MinRecall
from steelyard.exceptions import DataError, SteelyardWarning
from tests.classifier.tables import normal_rows, quick

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")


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
    assert (found.goal.status, found.ranking.status) == ("missed", "chance")


def test_intervals_are_exact_and_skip_rows_without_labels(model):
    X, y = table(1000, 1)
    found = model.check(X, [None] * 400 + y[400:].tolist())
    hits = model.predict(X)[400:][y[400:] == 1]
    exact, recall = binomtest(hits.sum(), len(hits)).proportion_ci(), found.goal.measures["recall"]
    assert (recall.low, recall.high, found.labelled_rows) == pytest.approx((*exact, 600))


@pytest.mark.parametrize("goal", [Budget(0.05), Budget(0.05, exact=True), MinRecall(0.97), "prior"])
def test_a_dead_model_gets_no_comfort_whatever_the_goal(model, goal):
    X, y = table(3000, 1)
    found = model.with_goal(goal).check(X, np.roll(y, 1))
    assert (found.ok, found.ranking.status) == (False, "chance")
    assert (
        "too extreme" in found.recalibration[0].fault or "average" in found.recalibration[0].fault
    )
    assert not re.search("still met|Keep using|holds", str(found))


def test_a_model_of_noise_gets_none_either():
    (X, y), (new, new_y) = table(3000, 0), table(3000, 1)
    model = quick(Budget(0.05)).fit(X[["noise"]], y)
    assert "no better than chance" in model.check(new).verdict
    assert model.check(new, new_y).ranking.status == "chance"


def test_without_labels_nothing_says_to_keep_the_model(model):
    found = model.with_goal(Budget(0.05)).check(table(3000, 1)[0])
    assert (found.ok, found.ranking.status, found.recalibration) == (True, "unknown", ())
    assert not re.search("still met|Keep using", str(found))


def test_a_weaker_ranking_is_found_under_a_budget(model):
    X, y = table(5000, 1)
    blurred = 0.6 * X.signal + np.random.default_rng(0).normal(0.08, 0.93, len(X))
    found = model.with_goal(Budget(0.05)).check(X.assign(signal=blurred), y)
    assert (found.ranking.status, found.goal.status) == ("worse", "met")
    assert not any(column.drifted for column in found.columns)


def test_the_figures_are_those_of_scikit_learn(model):
    X, y = table(2000, 1)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    found, p = model.check(X, y, weights), model.predict_proba(X)[:, 1]
    line = LogisticRegression(C=1e9, tol=1e-8).fit(logit(p)[:, None], y, weights)
    figures = [*found.ranking.measures.values(), found.recalibration[0].slope]
    oracles = [f(y, p, sample_weight=weights) for f in (roc_auc_score, average_precision_score)]
    assert [f.value for f in figures] == pytest.approx([*oracles, line.coef_.item()], abs=1e-3)
    assert all(f.low < f.value < f.high for f in figures)
    assert (found.ranking.status, found.advice[:4]) == ("held", "Keep")


@pytest.mark.parametrize(
    "goal", [MinRecall(0.8), MinPrecision(0.5), "mcc", Costs(false_alarm=1, miss=9)]
)
@pytest.mark.parametrize("n_cases", [0, 3])
def test_too_few_cases_cannot_tell(model, goal, n_cases):
    found = model.with_goal(goal).check(table(25, 1)[0], np.arange(25) < n_cases)
    assert (found.ok, found.goal.status, found.ranking.status) == (True, "unknown", "unknown")
    assert "cannot tell" in found.verdict


def test_one_surprise_among_certain_rows_is_no_fault():
    truth = np.arange(3000) < 180
    probabilities = np.where(truth & (np.arange(3000) > 0), 1 - 1e-4, 1e-5)
    assert calibration_fault(truth, probabilities, None) is None


def test_a_new_class_counts_as_the_rest_and_is_named(model):
    X, y = table(2000, 1)
    found = model.check(X, np.where((y == 0) & (X.index < 50), 7, y))
    assert found.new_classes == {"7": (y[:50] == 0).sum()}
    assert (found.ok, found.goal) == (True, model.check(X, y).goal)
    assert "'7'" in str(found)
    with pytest.raises(DataError, match="labels are mostly '5', '6'"):
        model.check(X, y + 5)


def test_among_many_classes_a_new_one_is_a_problem():
    model, (X, y) = quick().fit(*normal_rows(2000, n_classes=3)), normal_rows(2000, 1, n_classes=3)
    assert (model.check(X, y).ranking.status, len(model.check(X, y).recalibration)) == ("held", 3)
    found = model.check(X, np.where(np.arange(2000) < 40, 3, y))
    assert (found.new_classes, found.labelled_rows, len(found.problems)) == ({"3": 40}, 1960, 1)


def test_a_stray_class_that_the_fit_merged_is_never_refused():
    X, y = table(600, 0)
    X = X.assign(card=X.index % 20)
    labels = np.where(X.index % 300 == 5, "typo", np.where(y, "fraud", "fine"))
    model = quick(pos_label="fraud", entities=["card"], label_delay=0).fit(X, labels, time="day")
    assert model.check(X, labels).new_classes == {"typo": 2}
    assert "The rule catches" in model.to_html(X=X, y=labels, time="day")
    later = X.assign(day=X.day + pd.Timedelta(days=300))[:200]
    with pytest.warns(SteelyardWarning, match="In 2 of the history's 600 rows"):
        found = model.predict_proba(later, (X, labels))
    merged = np.where(labels == "typo", "fine", labels)
    assert np.array_equal(found, model.predict_proba(later, (X, merged)))


def test_a_scored_table_is_freed_without_a_collection():
    X, y = normal_rows(300)
    table = weakref.ref(quick().fit(X, y)._model.schema.read(X))
    assert table() is None


@pytest.mark.parametrize("picked", ["alerts", "alerts and a few", "top fifth", "cases"])
def test_labels_that_were_picked_by_score_cannot_tell(picked, model):
    X, y = table(5000, 1)
    flagged, scores = model.predict(X) == 1, model.predict_proba(X)[:, 1]
    reviewed = {
        "alerts": flagged,
        "alerts and a few": flagged | (X.index % 20 == 0),
        "top fifth": scores > np.quantile(scores, 0.8),
        "cases": y == 1,
    }[picked]
    found = model.check(X, np.where(reviewed, y, np.nan))
    assert (found.ok, found.labels_picked) == (True, True)
    assert (found.goal.status, found.ranking.status, found.metrics) == ("unknown", "unknown", {})
    assert "cannot tell" in found.verdict
    if picked.startswith("alerts"):
        assert found.goal.measures["precision"].value == pytest.approx(y[flagged].mean())


def test_random_labels_are_judged_and_so_are_alerts_that_went_wrong(model):
    X, y = table(5000, 1)
    found = model.check(X, np.where(X.index % 3 == 0, y, np.nan))
    assert (found.labels_picked, found.ranking.status) == (False, "held")
    wrong = model.check(X, np.where(model.predict(X) == 1, X.index % 100 == 0, np.nan))
    assert wrong.problems[0].startswith("The precision has fallen")


@pytest.mark.parametrize(("share", "changed"), [(0, True), (0.02, False), (0.1, True)])
def test_a_change_in_the_few_rows_that_raise_alerts_is_seen(share, changed):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"listed": rng.random(3000) < 0.02, "age": rng.normal(size=3000)})
    model = quick().fit(X, rng.random(3000) < np.where(X["listed"], 0.8, 0.001))
    found = model.check(X.assign(listed=rng.random(3000) < share))
    assert (found.alerts["changed"], found.ok) == (changed, not changed)


def test_a_model_with_history_passes_every_week_of_steady_rows():
    rng, n_rows = np.random.default_rng(2), 12_000
    day, terminal = np.sort(rng.uniform(0, 56, n_rows)), rng.integers(0, 250, n_rows)
    amount, start = rng.lognormal(3.5, 0.7, n_rows), rng.uniform(-28, 800, 250)[terminal]
    y = (((day > start) & (day < start + 28)) | (amount > 250)).astype(int)
    at = pd.Timestamp("2025") + pd.to_timedelta(day, "D").round("s")
    X, old = pd.DataFrame({"at": at, "terminal": terminal, "amount": amount}), day < 28
    model = quick(entities=["terminal"], label_delay="7d").fit(X[old], y[old], time="at")
    for week in range(4, 8):
        rows = day // 7 == week
        assert model.check(X[rows], y[rows], history=(X, y)).problems == ()
    # Without labels of their own, the later rows have an ever staler history.
    assert model.check(X[~old], history=(X[old], y[old])).problems == ()
