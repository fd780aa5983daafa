import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from steelyard import RareEventClassifier
from steelyard._training import blending as _training
from steelyard._training import fitting as _fitting
from steelyard._training.learners.linear import fit_linear
from steelyard._training.learners.training_rows import TrainingRows
from steelyard._training.learners.trees import from_lightgbm
from steelyard._training.recipes.recipe import EncodedTraining
from steelyard.datasets import make_fraud
from steelyard.decision import Budget, Costs, MinRecall
from steelyard.exceptions import SteelyardError, SteelyardWarning
from tests.classifier.tables import normal_rows, quick, true_probability

NEW, NEW_Y = normal_rows(5000, seed=1)
FOLDS = "the folds are drawn by row, so a weight of 2 is not the same as a repeated row"


@pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
@parametrize_with_checks(
    [quick()],
    expected_failed_checks=lambda _: {
        "check_classifiers_train": "predict follows the goal, not the largest probability",
        "check_sample_weight_equivalence_on_dense_data": FOLDS,
        "check_sample_weight_equivalence_on_sparse_data": FOLDS,
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_the_default_blend_comes_near_the_true_probabilities():
    X, y = normal_rows(1200, rate=0.05)
    model = RareEventClassifier(n_jobs=1, random_state=0).fit(X, y)
    rows, _ = normal_rows(3000, seed=1, rate=0.05)
    assert np.abs(model.predict_proba(rows)[:, 1] - true_probability(rows, 0.05)).mean() < 0.015
    candidates = model.summary_.candidates
    assert {"none", "balanced-forest"} <= {c.treatment for c in candidates}
    assert sum(c.weight for c in candidates) == pytest.approx(1)
    assert max(candidates, key=lambda c: c.weight).name in model.summary_.explanation
    measured = average_precision_score(y[model.held_out_rows_], model.held_out_proba_[:, 1])
    assert model.summary_.metrics["average_precision"] == pytest.approx(measured)


@pytest.mark.parametrize(
    ("model", "treatment"),
    [
        *(("logistic", t) for t in ("weights", "rus", "gus", "smote", "enn", "easy", "cascade")),
        ("forest", "balanced-forest"),
        ("extra-trees", "self-paced"),
        ("lightgbm", "easy"),
        *(("neural-net", t) for t in ("weights", "cascade")),
        *(("rotation-trees", t) for t in ("balanced-forest", "self-paced")),
    ],
)
@pytest.mark.slow
def test_rebalanced_scores_become_probabilities(model, treatment):
    X, y = normal_rows(1000)
    fitted = quick(model=model, treatment=treatment).fit(X, y)
    p = fitted.predict_proba(NEW)[:, 1]
    assert [c.treatment for c in fitted.summary_.candidates] == [treatment]
    assert p.mean() == pytest.approx(y.mean(), rel=0.2)
    assert roc_auc_score(NEW_Y, p) > 0.85


def test_a_large_class_is_thinned_and_the_odds_corrected(monkeypatch):
    monkeypatch.setattr(_fitting, "MOST_ROWS_OF_A_CLASS", 2000)
    model = quick().fit(*normal_rows(30_000, rate=0.02))
    assert np.abs(model.predict_proba(NEW)[:, 1] - true_probability(NEW, 0.02)).mean() < 0.005
    assert "For speed it learned from" in model.summary_.explanation


def test_weights_and_a_stated_prevalence_move_the_probabilities():
    X, y = normal_rows(6000, rate=0.5)
    wanted = true_probability(NEW)
    weighted = quick(pos_label=1).fit(X, y, sample_weight=np.where(y, 1, 9))
    for model in (weighted, quick(pos_label=1, prevalence=0.1).fit(X, y)):
        assert np.abs(model.predict_proba(NEW)[:, 1] - wanted).mean() < 0.01
        expected = model.summary_.goal.measures["precision"].value
        assert NEW_Y[model.predict(NEW) == 1].mean() == pytest.approx(expected, abs=0.08)
        assert model.check(NEW, NEW_Y).ok


def test_the_seed_and_not_the_threads_decide_the_result(monkeypatch):
    X, y = normal_rows(300)
    monkeypatch.setattr(_training, "thread_count", lambda n_jobs: n_jobs)
    one, two, other = (
        quick(model="extra-trees", n_jobs=n_jobs, random_state=seed).fit(X, y).predict_proba(NEW)
        for n_jobs, seed in ((1, 0), (2, 0), (1, 1))
    )
    assert np.array_equal(one, two)
    assert not np.array_equal(one, other)


@pytest.fixture
def fits(monkeypatch):
    """For each fit, the ids of its rows, which a test passes as their weights."""
    seen, learn = [], EncodedTraining.learn

    def spy(problem, *others):
        seen.append(np.round((problem.weights - 1) * 1e9).astype(int))
        return learn(problem, *others)

    monkeypatch.setattr(EncodedTraining, "learn", spy)
    return seen


@pytest.mark.filterwarnings("ignore:Rows of one group")
@pytest.mark.parametrize("by", ["groups", "time"])
def test_no_fit_sees_what_is_set_aside(by, fits):
    X, y = normal_rows(1500)
    ids = np.arange(1500)
    values = np.random.default_rng(0).integers(300, size=1500)
    model = quick(MinRecall(0.8)).fit(X, y, sample_weight=1 + ids / 1e9, **{by: values})
    aside, final = values[model.held_out_rows_], fits[0]
    assert not set(aside) & set(values[np.concatenate(fits)])
    assert np.array_equal(model.held_out_proba_, model.predict_proba(X[model.held_out_rows_]))
    for train in fits[1:]:
        others = values[np.setdiff1d(final, train)]
        assert not set(others) & set(values[train])
        assert by == "groups" or values[train].max() < others.min() < aside.min()


def test_a_time_budget_skips_candidates(monkeypatch):
    monkeypatch.setattr(_training, "perf_counter", iter(range(10**9, 2 * 10**9, 100)).__next__)
    model = quick(treatment="auto", time_budget=1).fit(*normal_rows(400, rate=0.07))
    assert [c.skipped for c in model.summary_.candidates] == [None, *["The time ran out."] * 2]


def test_columns_are_matched_by_name_in_any_container():
    payments = make_fraud(600, rate=0.1).drop("customer")
    model = quick().fit(payments.drop("fraud"), payments["fraud"])
    expected = model.predict_proba(payments)
    shuffled = payments.select(reversed(payments.columns))
    for table in (shuffled, shuffled.to_pandas(), shuffled.to_arrow()):
        assert model.predict_proba(table) == pytest.approx(expected)
    assert model.predict_proba(payments[7]) == pytest.approx(expected[7:8])
    assert np.isfinite(model.predict_proba(payments.with_columns(channel=pl.lit("drone")))).all()
    emptied = payments.with_columns(amount=None)
    assert np.isfinite(model.predict_proba(emptied, accept=["amount"])).all()
    with pytest.raises(SteelyardError, match=r"column 'amount'.*Did you mean 'amnt'"):
        model.predict(payments.rename({"amount": "amnt"}))
    with pytest.raises(SteelyardError, match="'amount' held numbers in training, but now text"):
        model.predict(payments.with_columns(amount=pl.lit("lots")))


def test_warns_of_ids_and_leaks_unless_they_are_dropped():
    X, y = normal_rows(400)
    frame = pd.DataFrame({"x": X[:, 0], "row_id": range(400), "refunded": y})
    with pytest.warns(SteelyardWarning) as caught:
        quick().fit(frame.to_numpy(), y)  # The columns of a bare array are not asked about.
    assert [w.message.code for w in caught] == ["unused_column", "leak"]
    model = quick(drop=["row_id", "refunded"]).fit(frame, y)
    assert model.summary_.warnings == ()
    assert len(model.predict(frame[["x"]])) == 400


def test_costs_by_row_come_from_a_column():
    X, y = normal_rows(600)
    frame = pd.DataFrame({"x": X[:, 0], "amount": np.exp(3 + X[:, 1])})
    model = quick(Costs(review=5, miss="amount"), drop=["amount"]).fit(frame, y)
    assert np.array_equal(model.predict(frame), model.predict_proba(frame)[:, 1] * frame.amount > 5)


@pytest.mark.filterwarnings("ignore:.*repeat an earlier row")
def test_a_budget_holds_when_most_scores_are_tied():
    X, y = normal_rows(3000)
    model = quick(Budget(0.02)).fit(X[:, :1] > 0.5, y)
    assert model.predict(NEW[:, :1] > 0.5).mean() == pytest.approx(0.02, abs=0.004)


@pytest.mark.parametrize(
    "name", ["kernel-logistic", "neural-net", "extra-trees", "rotation-trees", "lightgbm"]
)
def test_many_classes(name):
    X, y = normal_rows(900, n_classes=3)
    rows, _ = normal_rows(2000, seed=1, n_classes=3)
    logits = np.column_stack([np.full(2000, np.log(8)), 2 * rows[:, :2] - 2])
    model = quick(model=name).fit(X, np.array(["a", "b", "c"])[y])
    plain = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y)
    truth = softmax(logits, axis=1)
    ours, theirs = (
        -(truth * np.log(m.predict_proba(rows))).sum(axis=1).mean() for m in (model, plain)
    )
    assert ours < 0.8 * theirs
    assert (model.pos_label_, set(model.predict(rows))) == (None, {"a", "b", "c"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "lightgmb"}, "Did you mean 'lightgbm'"),
        ({"ratio": 0.5}, "ratio sets the class sizes of a named method"),
        ({"treatment": "balanced-forest"}, "needs a forest"),
        ({"goal": MinRecall(0.9)}, "at least 29 positive rows.* it takes 44"),
        ({"goal": Costs(false_alarm=1, miss="amount")}, "column 'amount'"),
        ({"prevalence": {7: 0.1}}, "prevalence names 7"),
        ({"pos_label": 7}, "no class 7"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(SteelyardError, match=message):
        quick(**options).fit(*normal_rows(300))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_arrays_score_as_the_libraries_do(n_classes):
    X, y = normal_rows(500, n_classes=n_classes)
    X, new = X.astype(np.float32), NEW.astype(np.float32)
    booster = lightgbm.LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1).fit(X, y).booster_
    ours = softmax(from_lightgbm(booster.model_to_string(), n_classes).outputs(new, 1), axis=1)
    assert ours[:, -1] == pytest.approx(booster.predict(new).reshape(len(new), -1)[:, -1], abs=1e-6)
    rows = TrainingRows(X, y, None, n_classes)
    linear = fit_linear(rows, "linear", (1.0,), np.random.RandomState(0))
    theirs = (
        LogisticRegression().fit(linear.basis.plain(X), y).predict_proba(linear.basis.plain(new))
    )
    assert softmax(linear.outputs(new, 1), axis=1) == pytest.approx(theirs, abs=0.02)
