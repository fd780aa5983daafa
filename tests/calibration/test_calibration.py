import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from steelyard._evaluation.stats.calibration_curves import Calibrator
from steelyard.calibration import (
    CalibratedClassifier,
    adjust_prevalence,
    calibration_table,
    correct_undersampling,
)
from steelyard.exceptions import SteelyardError
from steelyard.over_sampling import SMOTE
from steelyard.pipeline import make_pipeline
from tests.classifier.tables import normal_rows, true_probability

NEW, _ = normal_rows(3000, seed=1)
FOLDS = "the folds are drawn by row, so a weight of 2 is not the same as a repeated row"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [CalibratedClassifier(LogisticRegression(), cv=2)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": FOLDS for kind in ("dense", "sparse")
    },
)
@pytest.mark.slow
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_corrections_agree_with_bayes_rule():
    balanced, wanted = true_probability(NEW, 0.5), true_probability(NEW, 0.1)
    assert correct_undersampling(balanced, kept=1 / 9) == pytest.approx(wanted)
    assert adjust_prevalence(balanced, old=0.5, new=0.1) == pytest.approx(wanted)
    assert correct_undersampling([[0.5, 0.25, 0.25]], [0.1, 0.5, 1])[0] * 23 == pytest.approx(
        [20, 2, 1]
    )
    assert correct_undersampling([0, 1], 0.1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("estimator", "error"),
    [
        (make_pipeline(SMOTE(random_state=0), LogisticRegression()), 0.015),
        (LinearSVC(class_weight="balanced"), 0.015),
        (RandomForestClassifier(15, max_samples=0.2, random_state=0), 0.05),
    ],
)
def test_any_scores_become_probabilities(estimator, error):
    model = CalibratedClassifier(estimator, cv=3, random_state=0).fit(*normal_rows(3000))
    assert np.abs(model.predict_proba(NEW)[:, 1] - true_probability(NEW)).mean() < error
    rarer = model.with_prevalence(0.01).predict_proba(NEW)[:, 1]
    assert np.abs(rarer - true_probability(NEW, 0.01)).mean() < error


@pytest.mark.parametrize(
    ("n_rows", "method"), [(60, "shift"), (900, "sigmoid"), (15_000, "isotonic")]
)
def test_the_method_suits_the_positives_and_keeps_the_rate_and_the_order(n_rows, method):
    frozen = FrozenEstimator(LogisticRegression(class_weight="balanced").fit(*normal_rows(500, 2)))
    X, y = normal_rows(n_rows)
    model = CalibratedClassifier(frozen).fit(X, y)
    p = model.predict_proba(X)[:, 1]
    assert (model.methods_, p.mean()) == ([method], pytest.approx(y.mean()))
    assert (np.diff(p[np.argsort(frozen.decision_function(X))]) > 0).all()


def test_isotonic_follows_a_bend_that_a_sigmoid_cannot():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60_000)
    truth = expit(np.minimum(3 * x - 3, 0.3 * x - 1.5))
    y, margins = (rng.uniform(size=len(x)) < truth).astype(int), np.column_stack([-x, x])
    sigmoid, isotonic = (
        np.abs(Calibrator.learn(margins, y, None, m).probabilities(margins)[:, 1] - truth).mean()
        for m in ("sigmoid", "isotonic")
    )
    assert isotonic < 0.008 < sigmoid / 2


def test_the_sigmoid_is_logistic_regression_with_the_weights():
    X, y = normal_rows(5000)
    weights = np.where(X[:, 0] > 1, 3.0, 1.0) * (1 + y)
    margins = np.column_stack([-X[:, 0], X[:, 0]])
    ours = Calibrator.learn(margins, y, weights, "sigmoid").probabilities(margins)[:, 1]
    theirs = LogisticRegression(C=1e6).fit(X[:, :1], y, weights).decision_function(X[:, :1])
    assert logit(ours) == pytest.approx(theirs, abs=0.02)


def test_many_classes_and_stated_shares():
    X, y = normal_rows(3000, n_classes=3)
    model = CalibratedClassifier(LogisticRegression(class_weight="balanced"), random_state=0)
    assert model.fit(X, y).predict_proba(X).mean(axis=0) == pytest.approx(
        np.bincount(y) / 3000, 0.05
    )
    assert model.with_prevalence({1: 0.55}).class_prior_ == pytest.approx(
        [0.4, 0.55, 0.05], abs=0.01
    )
    with pytest.raises(SteelyardError, match="pos_label"):
        model.with_prevalence(0.1)


def test_the_table_adds_up():
    X, y = normal_rows(5000)
    table = calibration_table(y, true_probability(X))
    assert sum(row["rows"] * row["observed"] for row in table) == pytest.approx(y.sum())
    assert sum(row["low"] < row["predicted"] < row["high"] for row in table) >= 8


@pytest.mark.parametrize(
    "call",
    [
        lambda: correct_undersampling([1.5], 0.1),
        lambda: correct_undersampling([0.5], 0),
        lambda: adjust_prevalence([0.5], 0.1, 1),
        lambda: adjust_prevalence([[0.2, 0.3, 0.5]], 0.1, 0.2),
    ],
)
def test_bad_input(call):
    with pytest.raises(SteelyardError):
        call()


def test_each_of_many_classes_gets_its_true_rate():
    shape = {"n_features": 2, "n_redundant": 0, "n_classes": 3, "n_clusters_per_class": 1}
    X, y = make_classification(5000, **shape, weights=[0.01, 0.05], class_sep=0.8, random_state=0)
    rebalanced = make_pipeline(SMOTE(random_state=0), LogisticRegression())
    model = CalibratedClassifier(rebalanced, cv=3, random_state=0).fit(X, y)
    assert model.predict_proba(X).mean(axis=0) == pytest.approx(np.bincount(y) / 5000, rel=0.05)
