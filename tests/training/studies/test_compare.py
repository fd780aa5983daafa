import json
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import steelyard
from steelyard import FunctionSampler
from steelyard._training.recipes.methods import DEFAULT_METHODS, METHODS
from steelyard.datasets import make_fraud
from steelyard.over_sampling import SMOTE
from tests.tables import blobs


def compare(X, y, **arguments):
    quick = {"model": "logistic", "repeats": 1, "n_jobs": 1, "random_state": 0}
    return steelyard.compare(X, y, **{**quick, **arguments})


@pytest.fixture(scope="module")
def payments():
    frame = make_fraud(700, rate=0.1)
    return frame.drop("fraud"), frame["fraud"]


def test_every_method_runs_on_a_raw_table(payments):
    study = compare(*payments, methods=list(METHODS), model=None, folds=2, tune=False)
    assert {skipped.method for skipped in study.skipped} <= {"kmeans-smote"}
    assert len(study.results) + len(study.skipped) == len(METHODS)
    assert (study["none"].model, study["easy"].model) == ("forest", "adaboost")
    assert np.median([result.metrics["roc_auc"].mean for result in study]) > 0.7


@pytest.mark.parametrize("model", ["forest", "logistic", "lightgbm", "svm"])
def test_every_model_serves_samplers_and_ensembles(payments, model):
    study = compare(
        *payments, methods=["weights", "smote", "cascade"], model=model, folds=2, tune=False
    )
    assert {result.model for result in study} == {model}
    assert all(result.metrics["roc_auc"].mean > 0.65 for result in study)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_figures_are_scikit_learns_on_the_same_folds(weighted):
    X, y = blobs((300, 45))
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if weighted else np.ones(len(y))
    study = compare(
        X,
        y,
        methods=["threshold"],
        model=LogisticRegression(tol=1e-9),
        sample_weight=weights if weighted else None,
    )
    for number, fold in enumerate(study._scores["none"]):
        train, test = fold.train, fold.test.rows
        model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-9))
        model.fit(X[train], y[train], logisticregression__sample_weight=weights[train])
        p, truth, w = model.predict_proba(X[test])[:, 1], y[test], {"sample_weight": weights[test]}
        for name, cut in (
            ("none", 0.5),
            ("threshold", np.average(y[train], weights=weights[train])),
        ):
            want = {
                "average_precision": metrics.average_precision_score(truth, p, **w),
                "roc_auc": metrics.roc_auc_score(truth, p, **w),
                "brier": metrics.brier_score_loss(truth, p, **w),
                "f1": metrics.f1_score(truth, p > cut, **w),
                "mcc": metrics.matthews_corrcoef(truth, p > cut, **w),
                "recall": metrics.recall_score(truth, p > cut, **w),
                "precision": metrics.precision_score(truth, p > cut, zero_division=0, **w),
            }
            assert {m: study[name].by_fold[m][number] for m in want} == pytest.approx(
                want, abs=1e-4
            )


class Spy(ClassifierMixin, BaseEstimator):
    seen: ClassVar = []

    def fit(self, X, y):
        self.classes_, self.X_ = np.unique(y), X
        return self

    def predict_proba(self, X):
        self.seen.append((self.X_, X))
        return np.full((len(X), 2), 0.5)

    def predict(self, X):
        return np.zeros(len(X), int)


def test_a_test_row_has_no_effect_on_what_its_model_learns():
    X, y = blobs()
    X[::9, 1] = np.nan
    altered = X.copy()
    altered[0] = 1e6
    runs = []
    for table in (X, altered):
        Spy.seen.clear()
        study = compare(table, y, methods=["smote", "gus", "enn"], model=Spy(), tune=False, folds=3)
        runs.append(list(Spy.seen))
    same = [a.shape == b.shape and (a == b).all() for (a, _), (b, _) in zip(*runs, strict=True)]
    assert same == [0 in fold.test.rows for fold in study._scores["none"] for _ in range(4)]
    assert {len(scored) for _, scored in runs[0]} == {50}


def test_shuffled_labels_give_chance_and_no_winner():
    X, y = blobs((700, 100), gap=0)
    study = compare(X, y, methods=["ros", "smote", "smote-enn"], model=KNeighborsClassifier())
    assert_allclose([result.metrics["roc_auc"].mean for result in study], 0.5, atol=0.07)
    assert study.winner is None
    assert "no clear difference" in study.verdict
    assert "better than chance" in study.advice


def test_a_real_gain_in_ranking_is_named_with_its_equals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2))
    y = np.hypot(*X.T) + rng.normal(0, 0.1, len(X)) < 0.45  # A ring, which no line cuts off.
    near = [(f"knn{k}", KNeighborsClassifier(k)) for k in (15, 16)]
    study = compare(X, y, methods=["smote", *near])
    assert {study.winner, *study.tied} == {"knn15", "knn16"}
    assert "better ranking" in study.finding
    assert "another model" in study.advice or "only helps another" in study.advice
    assert "no clear difference" not in study.verdict


def test_a_moved_threshold_is_called_that():
    study = compare(*blobs((1400, 70), gap=0.8), methods=["threshold", "rus"], metric="g-mean")
    assert study.winner in ("threshold", "rus")
    assert "moved threshold" in study.finding
    assert study["threshold"].metrics["g_mean"].mean > study["none"].metrics["g_mean"].mean


def test_many_classes_and_one_against_the_rest():
    X, y = blobs((200, 60, 25), gap=2)
    names = np.array(["ok", "worn", "broken"])[y]
    study = compare(X, names, methods=["threshold", "gus"])
    result = study["threshold"]
    assert study.positive is None
    assert result.metrics["f1"].mean == pytest.approx(
        np.mean([m["f1"].mean for m in result.per_class.values()])
    )
    assert (
        result.per_class["broken"]["recall"].mean
        >= study["none"].per_class["broken"]["recall"].mean
    )
    binary = compare(X, names, methods=[], positive="worn")
    assert (binary.positive, binary.classes) == ("worn", {"not worn": 225, "worn": 60})


def test_a_method_that_cannot_run_is_listed_and_the_rest_go_on():
    def fail(X, y):
        raise ZeroDivisionError("oops")

    X, y = blobs((100, 6))
    methods = [
        "smote",
        ("mine", FunctionSampler(func=fail)),
        "rus",
        SMOTE(k_neighbors=2),
        SMOTE(k_neighbors=1),
    ]
    study = compare(X, np.array(["ok", "rare"])[y], methods=methods)
    assert [result.name for result in study] == ["none", "rus", "SMOTE", "SMOTE#2"]
    assert "6 rows of class 'rare'" in study.skipped[0].reason
    assert study.skipped[1].reason == "ZeroDivisionError: oops"


def test_each_ratio_is_a_result():
    study = compare(*blobs((200, 40)), methods=["rus", "enn"], ratio=[0.1, 0.5, 1])
    assert [(r.name, r.ratio) for r in study] == [
        ("none", None),
        ("rus@0.5", 0.5),
        ("rus@1", 1),
        ("enn", None),
    ]
    assert "already meets 0.1" in study.skipped[0].reason


def test_the_seed_fixes_the_result_whatever_the_jobs_or_container(payments):
    X, y = payments
    arguments = {"methods": ["gus", "smote"], "model": "forest", "folds": 3}
    want = compare(X.drop("customer"), y, groups=X["customer"], **arguments)
    frame = X.to_pandas(use_pyarrow_extension_array=True)
    got = compare(
        frame.drop(columns="customer"), y.to_list(), groups=frame["customer"], n_jobs=2, **arguments
    )
    assert json.dumps(got.to_dict(), allow_nan=False) == json.dumps(want.to_dict())
    assert isinstance(got.to_frame(), pd.DataFrame)
    assert isinstance(want.to_frame(), pl.DataFrame)
    assert got.to_frame()["mcc_low"].tolist() == [result.metrics["mcc"].low for result in want]


def test_a_sparse_table():
    X, y = blobs(gap=3)
    study = compare(sparse.csr_matrix(X), y, folds=2, tune=False)
    assert tuple(result.name for result in study) == DEFAULT_METHODS
    assert min(result.metrics["roc_auc"].mean for result in study) > 0.9


def test_a_sparse_table_too_wide_to_make_dense():
    X, y = blobs(gap=3)
    wide = sparse.hstack([X, sparse.random(len(y), 3000, 0.001, random_state=0)], format="csr")
    study = compare(wide, y, methods=["smote", "balanced-forest"], folds=2, tune=False)
    assert (len(study.results), len(study.models)) == (3, 4)
    assert study["smote"].metrics["roc_auc"].mean > 0.9


def test_the_better_model_is_advised():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    study = compare(X, np.hypot(*X.T) < 0.5, methods=["rus"], tune=False)
    assert study["logistic"].difference.finding == "worse"
    assert study.advised.model != "logistic"
    assert study.verdict.endswith(f"--model {study.advised.model} --method none -o model.steelyard")


def test_a_target_of_quantities_is_refused():
    with pytest.raises(ValueError, match="looks continuous"):
        compare(np.zeros((100, 1)), np.arange(100) // 2)


def test_ids_leaks_and_copies_are_pointed_out():
    X, y = blobs((300, 40))
    frame = pd.DataFrame(
        {
            "row": range(340),
            "x": X[:, 0],
            "refund": np.where(y, X[:, 1], np.nan),
            "status": np.where(y, "closed", "open"),
        }
    )
    with pytest.raises(ValueError, match="'refund' alone"):
        compare(frame, y, methods=[], tune=False)
    with pytest.raises(ValueError, match="'status' alone"):
        compare(frame, y, methods=[], tune=False, roles={"refund": "number"})
    (warning,) = compare(frame[["row", "x"]], y, methods=[], tune=False).warnings
    assert "'row' is not used" in warning
    assert (
        "340 of 680 rows repeat" in compare(np.vstack([X, X]), np.r_[y, y], methods=[]).warnings[0]
    )


@pytest.mark.slow
def test_a_large_table_states_its_plan(capsys):
    compare(*blobs((21_000, 300)), methods=["rus"], progress=True)
    assert "Plan: 4 methods and models × 10 fits" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["smoot"]}, "Did you mean 'smote'"),
        ({"methods": [SMOTE]}, r"such as SMOTE\(\)"),
        ({"model": "forrest"}, "Did you mean 'forest'"),
        ({"metric": "accuracy"}, "The metrics are"),
        ({"ratio": 2}, "ratio"),
        ({"folds": 1}, "folds"),
        ({"positive": 7}, "no class 7"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        compare(*blobs(), **arguments)
