import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, fbeta_score, matthews_corrcoef
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from steelyard.decision import Costs, FBeta, ThresholdClassifier
from steelyard.exceptions import DataError, InvalidParameterError, SteelyardWarning
from steelyard.metrics import binary_confusion, geometric_mean_score, threshold_curve
from tests.decision.helpers import Echo, blobs, either_routing, routed


def probabilities(sizes, seed=0):
    """Noisy probabilities that lean to the true class and to the large ones."""
    rng = np.random.RandomState(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    odds = sizes * np.exp(rng.normal(size=(len(y), len(sizes))) + 1.5 * np.eye(len(sizes))[y])
    return odds / odds.sum(axis=1, keepdims=True), y


def test_prior_flags_above_the_rare_share_and_leaves_probabilities_alone():
    X, y = blobs()
    labels = np.array(["ok", "fraud"])[y]
    model = ThresholdClassifier(GaussianNB()).fit(X, labels)
    own = GaussianNB().fit(X, labels).predict_proba(X)
    assert (model.pos_label_, model.threshold_, model.n_splits_) == ("fraud", 15 / 105, 0)
    assert_array_equal(model.predict_proba(X), own)
    assert_array_equal(model.predict(X), np.where(own[:, 0] > 15 / 105, "fraud", "ok"))


def test_prior_among_many_divides_by_the_weighted_prior():
    P, y = probabilities([50, 20, 6])
    weights = np.linspace(1, 3, len(y))
    model = ThresholdClassifier(Echo()).fit(P, y, sample_weight=weights)
    assert_array_equal(model.predict(P), (P / np.bincount(y, weights)).argmax(axis=1))
    assert model.threshold_ is model.pos_label_ is None


@pytest.mark.parametrize(
    ("sizes", "costs", "matrix"),
    [
        ([50, 9], Costs(false_alarm=2, miss=9), [[0, 2], [9, 0]]),
        ([9, 50], Costs(false_alarm=2, miss=9), [[0, 9], [2, 0]]),
        ([50, 9], None, [[-1, 2], [9, 3]]),
        ([9, 50], None, [[1, 20], [3, 0]]),
        ([50, 20, 6], None, [[0, 1, 2], [5, -1, 1], [30, 9, 0]]),
    ],
)
def test_costs_pick_the_least_expected_cost(sizes, costs, matrix):
    P, y = probabilities(sizes)
    model = ThresholdClassifier(Echo(), costs or Costs(matrix=matrix)).fit(P, y)
    expected = [min(range(len(sizes)), key=lambda j: p @ np.array(matrix)[:, j]) for p in P]
    assert_array_equal(model.predict(P), expected)
    assert len(set(expected)) == len(sizes)


def test_a_named_class_is_taken_against_the_rest():
    P, y = probabilities([50, 6, 20])
    model = ThresholdClassifier(Echo(), Costs(false_alarm=1, miss=9), pos_label=1).fit(P, y)
    assert_array_equal(model.predict(P), np.where(P[:, 1] > 0.1, 1, 2 * (P[:, 2] > P[:, 0])))


@pytest.mark.parametrize(
    ("goal", "measure"),
    [
        ("mcc", matthews_corrcoef),
        ("g-mean", geometric_mean_score),
        ("f1", lambda *pair, **options: fbeta_score(*pair, beta=1, **options)),
        (FBeta(3), lambda *pair, **options: fbeta_score(*pair, beta=3, **options)),
    ],
)
def test_searched_threshold_is_the_best_on_out_of_fold_scores(goal, measure):
    X, y = blobs((40, 10))
    weights, cv = np.linspace(1, 9, len(y)), StratifiedKFold(3)
    model = ThresholdClassifier(GaussianNB(), goal, cv=cv).fit(X, y, sample_weight=weights)
    scores = cross_val_predict(
        GaussianNB(), X, y, cv=cv, method="predict_proba", params={"sample_weight": weights}
    )[:, 1]
    values = [
        measure(y, scores > cut, sample_weight=weights) for cut in [model.threshold_, *scores]
    ]
    assert values[0] == pytest.approx(max(values))


@pytest.mark.parametrize("sizes", [(90, 15), (15, 90)])
def test_decision_values_serve_whichever_class_is_rare(sizes):
    X, y = blobs(sizes, gap=2)
    model = ThresholdClassifier(LinearSVC(), "g_mean", random_state=0).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert balanced_accuracy_score(y, model.predict(X)) > 0.85


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from(["mcc", "f1", "g_mean"]), st.booleans())
def test_among_many_no_single_offset_can_be_bettered(seed, goal, tied):
    P, y = probabilities([25, 10, 5], seed)
    P = P.round(1) if tied else P
    weights = np.random.RandomState(seed).uniform(1, 3, len(y))
    model = ThresholdClassifier(FrozenEstimator(Echo().fit(P, y)), goal)
    model.fit(P, y, sample_weight=weights)

    def value(guess):
        counts = [binary_confusion(y, guess, pos_label=k, sample_weight=weights) for k in range(3)]
        return np.mean([getattr(each, goal) for each in counts])

    shifted = np.log(np.maximum(P, 1e-15)) + model.offsets_
    rivals = [P, P / np.bincount(y, weights)]
    rivals += [shifted + step * one for one in np.eye(3) for step in np.linspace(-3, 3, 20)]
    assert value(model.predict(P)) >= max(value(each.argmax(axis=1)) for each in rivals) - 1e-9


def test_goal_changes_without_a_fit_and_leaves_the_original_alone(monkeypatch):
    X, y = blobs()
    first = ThresholdClassifier(GaussianNB(), "mcc", random_state=0).fit(X, y)
    before, goals = first.threshold_, ["g_mean", FBeta(4), "prior", Costs(false_alarm=1, miss=3)]
    fresh = [clone(first).set_params(goal=goal).fit(X, y) for goal in goals]
    monkeypatch.setattr(GaussianNB, "fit", lambda *_: pytest.fail("refitted"))
    for goal, expected in zip(goals, fresh, strict=True):
        changed = pickle.loads(pickle.dumps(first)).with_goal("prior").with_goal(goal)
        assert (changed.goal, changed.threshold_) == (goal, expected.threshold_)
        assert_array_equal(first.with_goal(goal).predict(X), expected.predict(X))
    assert (first.goal, first.threshold_) == ("mcc", before)
    with pytest.raises(InvalidParameterError, match="held-out scores"):
        fresh[2].with_goal("mcc")
    with pytest.raises(NotFittedError):
        clone(first).with_goal("mcc")


@either_routing
@pytest.mark.filterwarnings("error")
def test_frozen_estimator_is_tuned_on_the_rows_given(routing):
    fitted = make_pipeline(StandardScaler(), GaussianNB()).fit(*blobs())
    X, y = blobs((30, 1), seed=1)
    with routed(routing):
        model = ThresholdClassifier(FrozenEstimator(fitted)).fit(X, y, sample_weight=1.0 + y)
    expected = threshold_curve(y, fitted.predict_proba(X)[:, 1], sample_weight=1.0 + y)
    assert model.with_goal("f1").threshold_ == expected.best_threshold("f1")
    with pytest.raises(DataError, match="classes"):
        model.fit(X, y + 1)


class GroupChecker(Echo):
    """Column 0 is the group and column 1 the weight; no group may be both fitted and scored."""

    def predict_proba(self, X):
        assert_array_equal(self.groups_, self.X_[:, 0])
        assert_array_equal(self.weights_, self.X_[:, 1])
        assert not set(X[:, 0]) & set(self.groups_)
        return np.c_[1 - X[:, 2], X[:, 2]]


@either_routing
@pytest.mark.parametrize("cv", [5, GroupKFold(3)])
@pytest.mark.parametrize("wrap", [lambda last: last, make_pipeline])
def test_weights_and_groups_follow_their_rows_into_the_folds(routing, cv, wrap):
    P, y = probabilities([60, 20])
    groups, weights = np.arange(80) % 10, np.linspace(1, 2, 80)
    with routed(routing):
        model = ThresholdClassifier(wrap(GroupChecker()), "mcc", cv=cv, random_state=0)
        model.fit(np.c_[groups, weights, P[:, 1]], y, sample_weight=weights, groups=groups)
    assert model.threshold_ == threshold_curve(y, P[:, 1], sample_weight=weights).best_threshold()


def test_routing_honours_requests_refusals_and_aliases():
    P, y = probabilities([30, 10])
    weights = np.linspace(1, 2, 40)
    with routed():
        inner = Echo().set_fit_request(sample_weight="other", groups=False, note=True)
        model = ThresholdClassifier(inner, "f1")
        model.fit(P, y, sample_weight=weights, groups=np.arange(40), other=2 * weights, note="hi")
    assert_array_equal(model.estimator_.weights_, 2 * weights)
    assert (model.estimator_.groups_, model.estimator_.note_) == (None, "hi")


def test_a_routed_search_hands_over_groups_unasked():
    P, y = probabilities([30, 10])
    with routed():
        grid = GridSearchCV(ThresholdClassifier(Echo()), {"goal": ["prior", "mcc"]}, cv=2)
        grid.fit(P, y, groups=np.arange(40))
    assert_array_equal(grid.best_estimator_.estimator_.groups_, np.arange(40))


def test_an_inner_search_gets_groups_for_its_splitter():
    X, y = blobs()
    inner = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=GroupKFold(2))
    model = ThresholdClassifier(inner).fit(X, y, groups=np.arange(105) % 4, sample_weight=1.0 + y)
    assert_array_equal(model.estimator_.best_estimator_.class_count_, [90, 30])


def test_weights_that_the_estimator_cannot_take_still_shape_the_rule():
    X, y = blobs()
    with pytest.warns(SteelyardWarning, match="KNeighborsClassifier takes no sample_weight"):
        model = ThresholdClassifier(KNeighborsClassifier()).fit(X, y, sample_weight=1.0 + y)
    assert model.threshold_ == 0.25


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, sparse.coo_array, list])
def test_the_container_does_not_change_the_threshold(container):
    X, y = blobs()
    model = ThresholdClassifier(LogisticRegression(), "mcc", cv=2, random_state=0)
    table = X.tolist() if container is list else container(X)
    assert_allclose(clone(model).fit(table, y).threshold_, model.fit(X, y).threshold_, rtol=1e-6)


def test_a_precomputed_kernel_is_split_both_ways():
    X, y = blobs()
    kernel, linear = (
        ThresholdClassifier(SVC(kernel=name), "f1", random_state=0).fit(table, y)
        for name, table in [("precomputed", X @ X.T), ("linear", X)]
    )
    assert kernel.threshold_ == pytest.approx(linear.threshold_)


def test_folds_need_not_cover_every_row():
    P, y = probabilities([60, 20])
    model = ThresholdClassifier(Echo(), "mcc", cv=TimeSeriesSplit(3)).fit(P, y)
    assert model.threshold_ == threshold_curve(y[20:], P[20:, 1]).best_threshold()


def test_a_small_class_gets_fewer_folds():
    P, y = probabilities([40, 3])
    model = ThresholdClassifier(Echo(), "mcc", random_state=0)
    assert model.fit(P, y).n_splits_ == 3
    groups = np.arange(43) % 8
    groups[y == 1] = [0, 0, 1]
    assert model.fit(P, y, groups=groups).n_splits_ == 2


@pytest.mark.parametrize(
    ("y", "options", "arguments", "message"),
    [
        ([0] * 8, {}, {}, "has 1 class"),
        ([0, 1] * 4, {}, {"sample_weight": [0, 1] * 4}, "only one class with any weight"),
        ([0] * 7 + [1], {}, {}, "class 1 has only 1 row"),
        ([0] * 6 + [1] * 2, {}, {"groups": list("aabbccdd")}, "class 1 has only 1 group"),
        ([0] * 6 + [1] * 2, {"cv": KFold(2)}, {}, "one fold lack class 1"),
        ([0, 1] * 4, {"cv": iter([])}, {}, "no folds"),
        (["ok", "fraud"] * 4, {"pos_label": "frauds"}, {}, "Did you mean 'fraud'"),
        (np.linspace(0, 1, 8), {}, {}, "continuous"),
        ([0, None] * 4, {}, {}, "missing labels"),
    ],
)
def test_unusable_data_names_its_cause(y, options, arguments, message):
    with pytest.raises(DataError, match=message):
        ThresholdClassifier(Echo(), "mcc", **options).fit(np.ones((8, 2)), y, **arguments)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ThresholdClassifier(Echo(), "auc"), "'goal'"),
        (ThresholdClassifier(Echo(), cv=1), "'cv'"),
        (ThresholdClassifier(Echo), "'estimator'"),
        (ThresholdClassifier(LinearSVC()), "LinearSVC has no predict_proba"),
        (ThresholdClassifier(OutputCodeClassifier(Echo()), "f1"), "neither"),
        (ThresholdClassifier(Echo(), Costs(false_alarm=1, miss=2)), "pos_label"),
        (ThresholdClassifier(Echo(), Costs(matrix=1 - np.eye(2))), "2 × 2, but y has 3"),
    ],
)
def test_unusable_arguments_name_their_cause(model, message):
    with pytest.raises(InvalidParameterError, match=message):
        model.fit(*probabilities([9, 6, 5]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either"),
        ({"miss": 1, "matrix": [[0, 1], [1, 0]]}, "either"),
        ({"miss": 1}, "false_alarm"),
        ({"false_alarm": 1, "miss": -1}, "miss"),
        ({"matrix": [[0, 1], [1]]}, "square"),
        ({"matrix": [[0, np.inf], [1, 0]]}, "finite"),
        ({"matrix": np.eye(2)}, "negate"),
    ],
)
def test_bad_costs_are_refused_at_once(options, message):
    with pytest.raises(InvalidParameterError, match=message):
        Costs(**options)
