import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binom, norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.tree import DecisionTreeClassifier

from steelyard._evaluation.decisions.goals import RuleInputs
from steelyard._evaluation.decisions.outcomes import ConfusionMatrix
from steelyard._evaluation.stats.threshold_counts import ThresholdCounts
from steelyard._evaluation.validation.problem import Problem
from steelyard._evaluation.validation.splits import set_aside
from steelyard.decision import Budget, Costs, MinPrecision, MinRecall, ThresholdClassifier
from steelyard.exceptions import DataError, InvalidParameterError


def rule_for(goal, truth, scores):
    tally = ThresholdCounts.of(np.asarray(truth, dtype=bool), np.asarray(scores, dtype=float), None)
    return goal._rule(RuleInputs(np.array([0.5, 0.5]), 1, None, tally, unseen=True))


def draw(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = (rng.uniform(size=n_rows) < 0.1).astype(int)
    return (rng.normal(size=n_rows) + 2 * y)[:, None], y


@given(st.integers(50, 400), st.sampled_from([0.5, 0.8, 0.9]), st.sampled_from([0.8, 0.95, 0.99]))
def test_recall_uses_the_tightest_valid_order_statistic(n, recall, confidence):
    scores = np.append(np.arange(1, n + 1), 0)
    threshold = rule_for(MinRecall(recall, confidence), scores > 0, scores).threshold
    # With k positives below the cut, the promise fails if at most k lie in the lowest 1 - recall.
    most = max(k for k in range(n) if binom.cdf(k, n, 1 - recall) <= 1 - confidence)
    assert most + 0.999 < threshold < most + 1


def test_29_positives_promise_nine_tenths_and_28_do_not():
    assert rule_for(MinRecall(0.9), [0] + [1] * 29, range(30)).threshold == pytest.approx(1)
    with pytest.raises(DataError, match=r"at least 29 positive rows.*there are 28"):
        rule_for(MinRecall(0.9), [0] + [1] * 28, range(29))


@pytest.mark.parametrize("decimals", [0, 9])
def test_promises_hold_in_simulation_even_with_ties(decimals):
    recalls, precisions, step = [], [], 10.0**-decimals
    for seed in range(300):
        X, y = draw(2000, seed)
        goals = MinRecall(0.9), MinPrecision(0.5)
        cuts = (rule_for(goal, y, X[:, 0].round(decimals)).threshold for goal in goals)
        low, high = ((np.floor(cut / step) + 0.5) * step for cut in cuts)
        recalls.append(norm.sf(low - 2))
        precisions.append(1 / (1 + 9 * norm.sf(high) / norm.sf(high - 2)))
    assert np.mean(np.array(recalls) < 0.9) < 0.075
    assert np.mean(np.array(precisions) < 0.5) < 0.075
    assert decimals == 0 or (np.mean(recalls) < 0.95 and np.mean(precisions) < 0.62)


def test_precision_survives_mistakes_at_the_very_top_but_not_noise():
    truth = [0] * 3 + [1] * 200 + [0] * 1000
    assert rule_for(MinPrecision(0.8), truth, -np.arange(1203)).threshold < -200
    with pytest.raises(DataError, match=r"No threshold can promise.*closest"):
        rule_for(MinPrecision(0.8), [0, 1] * 500, range(1000))


@given(st.lists(st.integers(0, 4), min_size=2, max_size=200), st.floats(0.01, 0.99), st.booleans())
def test_a_budget_flags_the_top_rows_whatever_the_ties(values, share, exact):
    scores = np.column_stack([np.zeros(len(values)), values])
    rule = rule_for(Budget(share, exact=exact), np.arange(len(values)) % 2, values)
    flagged = rule.decide(scores) == 1
    assert flagged.sum() == int(share * len(values) + 1e-9)
    assert scores[flagged, 1].min(initial=9) >= scores[~flagged, 1].max(initial=0)


def test_a_budget_holds_for_a_stump_on_new_rows():
    model = ThresholdClassifier(DecisionTreeClassifier(max_depth=1), Budget(0.01), random_state=0)
    assert model.fit(*draw(10_000, 0)).predict(draw(20_000, 1)[0]).mean() == pytest.approx(
        0.01, 0.2
    )


def test_the_shipped_estimator_never_saw_the_rows_of_the_promise():
    X, y = draw(1200, 0)
    tree = DecisionTreeClassifier(max_depth=2)
    model = ThresholdClassifier(tree, MinRecall(0.9), random_state=0).fit(X, y)
    assert model.estimator_.tree_.n_node_samples[0] == pytest.approx(840, abs=2)
    timed = model.set_params(cv=TimeSeriesSplit(2)).fit(X, y)
    assert timed.estimator_.tree_.n_node_samples[0] == 800


@given(st.integers(0, 1000), st.booleans())
def test_rows_set_aside_share_no_group_with_the_rest(seed, timed):
    rng = np.random.RandomState(seed)
    codes, groups, time = rng.randint(8, size=600) // 7, *rng.randint(150, size=(2, 600))
    problem = Problem.read(codes[:, None], codes, groups=groups, time=time if timed else None)
    split = set_aside(problem, 0.3, rng)
    train, held = split.train, split.test
    assert not set(groups[train]) & set(groups[held])
    assert time[train].max() < time[held].min() if timed else codes[held].sum() >= 0.3 * codes.sum()


def test_costs_by_row():
    X, y = draw(500, 0)
    frame = pd.DataFrame({"x": X[:, 0], "amount": np.arange(500.0)})
    model = ThresholdClassifier(LogisticRegression(), Costs(review=9, miss="amount")).fit(frame, y)
    p = model.predict_proba(frame)[:, 1]
    assert np.array_equal(model.predict(frame), p * frame.amount > 9)
    by_array = model.with_goal(Costs(false_alarm=9, miss=frame.amount))
    assert np.array_equal(by_array.predict(frame), p * frame.amount > (1 - p) * 9)
    assert model.with_goal(Costs(review=1, miss=20)).threshold_ == pytest.approx(0.05)
    with pytest.raises(DataError, match="500 costs, but there are 5 rows"):
        by_array.predict(frame[:5])
    with pytest.raises(DataError, match="missing or negative in 1 of"):
        model.predict(frame.assign(amount=frame.amount - 1))


@pytest.mark.parametrize(
    "make",
    [
        lambda: MinRecall(1),
        lambda: MinPrecision(0.5, confidence=95),
        lambda: Budget(0),
        lambda: Costs(review=1, false_alarm=1, miss=5),
        lambda: Costs(review=5, miss=1),
        lambda: Costs(false_alarm=1, miss=[1, -1]),
        lambda: ThresholdClassifier(LogisticRegression(), Budget(0.1)).fit(
            [[0]] * 6, [0, 1, 2] * 2
        ),
    ],
)
def test_bad_goals(make):
    with pytest.raises(InvalidParameterError):
        make()


@pytest.mark.parametrize("stands_for", [10, 100])
def test_precision_holds_when_a_common_row_stands_for_many(stands_for):
    """Positives are N(2.5, 1) and the others N(0, 1), so each rule's true precision is known."""
    missed = kept = 0
    for seed in range(200):
        rng, truth = np.random.default_rng(seed), np.arange(6000) < 3000
        scores = rng.normal(size=6000) + 2.5 * truth
        tally = ThresholdCounts.of(truth, scores, np.where(truth, 1.0, stands_for))
        try:
            cut = (
                MinPrecision(0.5)._rule(RuleInputs(np.ones(2) / 2, 1, None, tally, True)).threshold
            )
        except DataError:
            continue
        kept += 1
        missed += norm.sf(cut - 2.5) < stands_for * norm.sf(cut)
    assert kept > 100
    assert missed <= 10


def test_no_false_alarm_in_a_thin_sample_does_not_show_a_high_precision():
    truth = np.arange(1050) < 50
    cells = ConfusionMatrix.of(truth * 1, truth * 1, np.where(truth, 1.0, 100), 2)
    exact = beta.ppf(0.025, 50, 1)
    assert cells.precision(1).low == pytest.approx(exact / (exact + 100 * (1 - exact)))
    with pytest.raises(DataError, match="counts as 100 positives"):
        MinPrecision(0.5)._rule(
            RuleInputs(
                np.ones(2) / 2,
                1,
                None,
                ThresholdCounts.of(truth, truth * 1.0, np.where(truth, 1, 100)),
                True,
            )
        )


def test_copies_within_groups_are_worth_one_row():
    X, y = draw(3000, 0)
    frozen = FrozenEstimator(LogisticRegression().fit(*draw(500, 1)))
    who = np.repeat(np.arange(len(y)), 8)
    for goal in (MinRecall(0.9), MinPrecision(0.5)):
        single = ThresholdClassifier(frozen, goal).fit(X, y)
        grouped = ThresholdClassifier(frozen, goal).fit(X[who], y[who], groups=who)
        assert np.mean(grouped.predict(X) != single.predict(X)) < 0.02


def test_enough_groups_are_set_aside_or_the_promise_is_refused():
    X, y = draw(3000, 0)
    model = ThresholdClassifier(LogisticRegression(), MinRecall(0.9), random_state=0)
    who = np.repeat(np.append(np.flatnonzero(y)[:60], np.flatnonzero(y == 0)[:200]), 10)
    assert model.fit(X[who], y[who], groups=who).predict(X)[y == 1].mean() > 0.9
    with pytest.raises(DataError, match=r"29 groups with a positive row.*40 in all"):
        model.fit(X[who[200:]], y[who[200:]], groups=who[200:])


def fading(first, last, n, fall):
    rng = np.random.default_rng(1)
    time, y = np.sort(rng.uniform(first, last, n)), rng.random(n) < 0.3
    return (rng.normal(size=n) + (2 + fall * (1 - time)) * y)[:, None], y.astype(int), time


@pytest.mark.parametrize("by_splitter", [False, True])
def test_a_falling_recall_is_promised_for_where_it_is_heading(by_splitter):
    (X, y, time), (later, truth, _) = fading(0, 1, 8000, 2.5), fading(1, 1.3, 20_000, 2.5)
    model = ThresholdClassifier(LogisticRegression(), MinRecall(0.8))
    if by_splitter:
        model.set_params(cv=TimeSeriesSplit(2)).fit(X, y)
    else:
        model.fit(X, y, time=time)
    assert 0.8 <= model.predict(later)[truth == 1].mean() < 0.95
    with pytest.raises(DataError, match="drift"):
        model.with_goal(MinRecall(0.99))


def test_steady_rows_in_time_order_lose_nothing():
    X, y, time = fading(0, 1, 3000, 0)
    model = ThresholdClassifier(FrozenEstimator(LogisticRegression().fit(X, y)), MinRecall(0.8))
    assert model.fit(X, y, time=time).threshold_ == model.fit(X, y).threshold_


def test_forward_folds_support_no_promise():
    X, y, time = fading(0, 1, 1000, 0)
    model = ThresholdClassifier(LogisticRegression(), "mcc").fit(X, y, time=time)
    with pytest.raises(DataError, match="Fit again with this goal"):
        model.with_goal(MinRecall(0.8))
    with pytest.raises(DataError, match="holdout"):
        model.set_params(goal=MinRecall(0.8), holdout=0).fit(X, y, time=time)
