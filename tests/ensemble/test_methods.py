import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.svm import LinearSVC

from steelyard import FunctionSampler, ensemble
from steelyard.ensemble._self_paced import draw_by_hardness
from steelyard.ensemble._stumps import boost_stumps
from steelyard.ensemble._votes import probabilities
from steelyard.over_sampling import SMOTE
from tests.tables import blobs, counts


@pytest.mark.parametrize("sizes", [(110, 40), (90, 35, 25)])
@pytest.mark.parametrize("weighted", [False, True])
def test_fast_stump_boosting_is_scikit_learns_adaboost(sizes, weighted):
    X, y = blobs(sizes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if weighted else None
    want = AdaBoostClassifier(n_estimators=25, learning_rate=0.7).fit(X, y, weights)
    got = boost_stumps(AdaBoostClassifier(n_estimators=25, learning_rate=0.7), X, y, weights)
    fresh, _ = blobs(sizes, seed=1)
    assert_allclose(got.estimator_weights_, want.estimator_weights_)
    assert_allclose(got.feature_importances_, want.feature_importances_)
    assert_allclose(got.predict_proba(fresh), want.predict_proba(fresh))
    assert_allclose(probabilities(got, fresh, len(sizes)), want.predict_proba(fresh))


def weak_votes(booster, X):
    pairs = zip(booster.estimators_, booster.estimator_weights_, strict=False)
    return sum(say * (2 * learner.predict(X) - 1) for learner, say in pairs)


def test_the_papers_vote_sums_all_weak_learners():
    X, y = blobs()
    model = ensemble.EasyEnsembleClassifier(3, vote="paper", random_state=0).fit(X, y)
    summed = sum(weak_votes(member[-1], X) for member in model.estimators_)
    assert_allclose(model.decision_function(X), summed)
    assert_array_equal(model.predict(X), summed > 0)
    average = np.mean([member.predict_proba(X) for member in model.estimators_], axis=0)
    assert_allclose(model.set_params(vote="average").predict_proba(X), average)


def test_partition_uses_every_row_in_balanced_subsets():
    X, y = blobs((103, 47, 10))
    model = ensemble.EasyEnsembleClassifier(2, LogisticRegression(), partition=True).fit(X, y)
    assert [counts(y[rows]) for rows in model.estimators_samples_] == [{0: 10, 1: 10, 2: 10}] * 11
    assert len(np.unique(np.concatenate(model.estimators_samples_))) == len(y)


def test_cascade_follows_the_paper():
    X, y = blobs((800, 100))
    model = ensemble.BalanceCascadeClassifier(4, random_state=0).fit(X, y)
    assert model.pool_sizes_.tolist() == [800, 400, 200, 100]
    first, cut = weak_votes(model.estimators_[0], X), -model.thresholds_[0, 0]
    assert np.mean(first[y == 0] > cut) <= 0.5 <= np.mean(first[y == 0] >= cut - 1e-9)
    for rows in model.estimators_samples_[1:]:
        assert counts(y[rows]) == {0: 100, 1: 100}
        assert (first[rows[y[rows] == 0]] >= cut - 1e-9).all()
    summed = sum(weak_votes(stage, X) for stage in model.estimators_)
    assert_allclose(model.decision_function(X), summed)


@pytest.mark.parametrize("estimator", [None, LogisticRegression(), LinearSVC()])
def test_cascade_learns_three_classes_with_any_estimator(estimator):
    X, y = blobs((300, 80, 30), gap=3)
    fresh, truth = blobs((100, 100, 100), seed=1, gap=3)
    model = ensemble.BalanceCascadeClassifier(4, estimator, random_state=0).fit(X, y)
    assert roc_auc_score(truth, model.predict_proba(fresh), multi_class="ovr") > 0.95


def test_self_paced_bins_even_out_hardness_then_counts():
    hardness = np.repeat([0.1, 0.2, 0.4], 1000)
    rng = np.random.RandomState(0)
    early = hardness[draw_by_hardness(hardness, 70, 4, 0.0, rng)]
    late = hardness[draw_by_hardness(hardness, 90, 4, 1e6, rng)]
    assert counts(early) == {0.1: 40, 0.2: 20, 0.4: 10}
    assert counts(late) == {0.1: 30, 0.2: 30, 0.4: 30}
    assert len(set(draw_by_hardness(hardness[995:], 1500, 4, 1e6, rng))) == 1500


def test_bagging_with_an_over_sampler_gives_final_sizes():
    X, y = blobs()
    model = ensemble.BalancedBaggingClassifier(sampler=SMOTE(), sampling_strategy={1: 90}).fit(X, y)
    assert {member[-1].tree_.n_node_samples[0] for member in model.estimators_} == {110 + 90}


def test_bagging_leaves_a_function_sampler_alone():
    X, y = blobs()
    model = ensemble.BalancedBaggingClassifier(sampler=FunctionSampler(), max_features=2).fit(X, y)
    assert {member[-1].tree_.n_node_samples[0] for member in model.estimators_} == {150}
    assert {len(columns) for columns in model.estimators_features_} == {2}


@pytest.mark.parametrize(
    "model",
    [
        ensemble.BalancedRandomForestClassifier(40, bootstrap=True),
        ensemble.BalancedBaggingClassifier(n_estimators=40),
        ensemble.BalancedBaggingClassifier(n_estimators=40, sampler=SMOTE()),
    ],
)
def test_out_of_bag_scores_find_nothing_in_noise(model):
    X, y = blobs((450, 150), gap=0)
    model.set_params(oob_score=True, random_state=0).fit(X, y)
    assert roc_auc_score(y, model.oob_decision_function_[:, 1]) == pytest.approx(0.5, abs=0.09)
    assert_allclose(model.oob_decision_function_.sum(axis=1), 1)


def test_forest_takes_missing_values_and_keeps_a_class_it_never_draws():
    X, y = blobs((90, 35, 25))
    X[::5, 0] = np.nan
    model = ensemble.BalancedRandomForestClassifier(5, sampling_strategy={0: 0}).fit(X, y)
    assert model.predict_proba(X).shape == (150, 3)
    assert set(model.predict(X)) == {1, 2}


def cross_validated(library, name, X, y):
    import importlib

    kind = getattr(importlib.import_module(f"{library}.ensemble"), name)
    size = {"EasyEnsembleClassifier": 3, "BalancedBaggingClassifier": 20}.get(name, 40)
    folds = StratifiedKFold(4, shuffle=True, random_state=0)
    scoring = ("roc_auc", "balanced_accuracy")
    result = cross_validate(
        kind(n_estimators=size, random_state=0), X, y, cv=folds, scoring=scoring
    )
    return [result[f"test_{metric}"] for metric in scoring]


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("BalancedBaggingClassifier", 0.015),
        ("BalancedRandomForestClassifier", 0.015),
        ("EasyEnsembleClassifier", 0.015),
        ("RUSBoostClassifier", 0.03),
    ],
)
@pytest.mark.slow
def test_scores_match_imbalanced_learn_within_noise(oracle, shared_data, name, tolerance):
    gaps = []
    for table in ("pima", "cmc", "vehicle", "housing", "mf-morph", "wdbc"):
        X = pd.read_csv(shared_data / "paper" / f"{table}.csv").to_numpy()
        arguments = (name, X[:, :-1], X[:, -1])
        ours = cross_validated("steelyard", *arguments)
        assert np.isfinite(ours).all()
        gaps.append(np.subtract(ours, oracle(cross_validated, "imblearn", *arguments)))
    # The oracle's RUSBoost refuses a fold whose first stump is no better than chance.
    assert_allclose(np.nanmean(gaps, axis=(0, 2)), 0, atol=tolerance)
