"""Models of a user's own scores: a column of them, or a fitted estimator."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit
from scipy.stats import norm
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from steelyard import RareEventClassifier, compare, load
from steelyard.decision import Budget, Costs, MinRecall
from steelyard.exceptions import (
    DataError,
    ExportError,
    InvalidParameterError,
    ModelFileError,
    SteelyardWarning,
)

SCALES = {
    "probability": lambda z: expit(2 * z + 3),
    "percent": lambda z: 100 * expit(z),
    "log-odds": lambda z: z,
    "points": lambda z: np.round(600 + 40 * z),
    "odds": np.exp,
    "heavy tails": lambda z: np.sinh(2 * (z + 3.5)),
    "per mille ranks": lambda z: 7 + 3000 * norm.cdf(z, -3.5, 1.5),
    "one wild score": lambda z: np.where(z == z.min(), 1e12, z),
    "tiny": lambda z: 1e-9 * z,
}


def table(n_rows, seed, scale="probability"):
    """Return rows, their labels, and their true probabilities."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n_rows))
    shop = rng.choice(["north", "south", "east"], n_rows)
    z = -3.7 + 1.3 * a + 0.7 * b + 0.6 * (shop == "east")
    X = pd.DataFrame({"a": a, "risk": SCALES[scale](z), "b": b, "shop": shop})
    return X, (rng.random(n_rows) < expit(z)).astype(int), expit(z)


def of_scores(goal="mcc", **parameters):
    return RareEventClassifier(goal, **{"score_column": "risk", "random_state": 0, **parameters})


@pytest.fixture(scope="module")
def model():
    return of_scores().fit(*table(4000, 0)[:2])


@pytest.mark.parametrize("scale", SCALES)
def test_scores_of_any_scale_give_the_true_probabilities_in_the_same_order(scale):
    X, y, _ = table(10_000, 0, scale)
    fitted = of_scores().fit(X[["risk"]], y)
    new, _, truth = table(3000, 1, scale)
    found = fitted.predict_proba(new)[:, 1]
    assert np.abs(found - truth).mean() < 0.1 * truth.mean()
    order = np.argsort(new["risk"].to_numpy())
    assert np.array_equal(np.diff(found[order]) > 0, np.diff(new["risk"].to_numpy()[order]) > 0)
    metrics = fitted.summary_.metrics
    assert metrics["roc_auc"] == pytest.approx(roc_auc_score(y, X["risk"]))
    assert metrics["average_precision"] == pytest.approx(average_precision_score(y, X["risk"]))


def test_a_promise_rests_on_rows_that_did_not_calibrate():
    X, y, _ = table(6000, 0)
    fitted = of_scores(MinRecall(0.8)).fit(X, y)
    aside = fitted.held_out_rows_
    assert fitted.summary_.rows_set_aside == len(aside) > 0
    moved = X.copy()
    moved.loc[aside, "risk"] *= 0.9
    other = of_scores(MinRecall(0.8)).fit(moved, y)
    assert other.predict_proba(X) == pytest.approx(fitted.predict_proba(X))
    assert other.threshold_ < fitted.threshold_
    new, _, truth = table(20_000, 1)
    assert truth @ fitted.predict(new) / truth.sum() >= 0.8


@pytest.mark.parametrize("goal", [Budget(0.05), Costs(false_alarm=1, miss=9), "f1", "prior"])
def test_saves_with_any_goal_and_needs_only_the_score(goal, tmp_path):
    X, y, _ = table(2000, 0)
    fitted = of_scores(goal).fit(X, y)
    fitted.save(tmp_path / "m")
    for again in (load(tmp_path / "m"), pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(again.predict(X[["risk"]]), fitted.predict(X))
        answer = again.decide({"risk": X["risk"][0]})
        assert answer["probability"] == pytest.approx(fitted.predict_proba(X)[0, 1])
        assert again.score_column == "risk"


def test_check_watches_the_columns_that_are_there(model):
    X, y, _ = table(3000, 1)
    assert model.check(X, y).ok
    changed = X.assign(b=X["b"] * 1000).drop(columns="a")
    model.predict(changed)
    found = model.check(changed, y)
    assert {c.name: c.drifted for c in found.columns} == {"b": True, "risk": False, "shop": False}
    assert [each.name for each in found.unchecked] == ["a"]
    assert "refuse" not in found.verdict
    assert model.disclosed_columns_ == {"shop": "3 values"}


def test_check_watches_a_category_of_many_values():
    (X, y, _), (new, _, _) = table(4000, 0), table(2000, 1)
    towns = np.char.add("town ", np.arange(80).astype(str))
    rng = np.random.default_rng(7)
    fitted = of_scores().fit(X.assign(town=rng.choice(towns, len(X))), y)
    for some, drifted in ((towns, []), (towns[:20], ["town"])):
        found = fitted.check(new.assign(town=rng.choice(some, len(new))))
        assert [column.name for column in found.columns if column.drifted] == drifted


def test_a_column_that_gives_the_class_is_no_leak_if_nothing_learns_from_it():
    X, y, _ = table(2000, 0)
    assert not of_scores().fit(X.assign(refund=y * 7.5), y).summary_.warnings


def test_one_class_among_many_and_columns_without_names():
    X, y, truth = table(4000, 0)
    y = np.where(y == 1, 2, np.arange(len(y)) % 2)
    X = X[["a", "risk"]].to_numpy()
    fitted = of_scores(score_column=1, pos_label=2).fit(X, y)
    assert np.abs(fitted.predict_proba(X)[:, 2] - truth).mean() < 0.25 * truth.mean()
    assert len(fitted.check(X, y).columns) == 2
    with pytest.raises(InvalidParameterError, match="of one class"):
        of_scores(score_column=1).fit(X, y)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda risk: -risk, "reversed_score"),
        (lambda risk: risk.mask(risk.index == 7), "missing_score"),
        (lambda risk: risk.mask(risk.index == 7, np.inf), "missing_score"),
        (lambda risk: 0.5, "unused_score"),
        (lambda risk: np.where(risk > 0.5, "high", "low"), "unfit_role"),
    ],
)
def test_refuses_scores_that_cannot_be_calibrated(change, code):
    X, y, _ = table(1000, 0)
    with pytest.raises(DataError) as refusal:
        of_scores().fit(X.assign(risk=change(X["risk"])), y)
    assert refusal.value.code == code


def test_refuses_a_row_without_its_score(model):
    with pytest.raises(DataError) as refusal:
        model.decide([{"risk": 0.2}, {"risk": None}])
    assert (refusal.value.code, refusal.value.row) == ("missing_score", 1)


def test_refuses_what_only_a_blend_can_do_and_still_reports(model, tmp_path):
    X, y, _ = table(4000, 0)
    for call in (model.explain, model.export_inputs):
        with pytest.raises(DataError, match="only calibrates the scores in 'risk'"):
            call(X)
    for export in (model.to_onnx, model.to_sql):
        with pytest.raises(ExportError, match="only calibrates"):
            export(tmp_path / "out")
    with pytest.raises(InvalidParameterError, match="treatment"):
        of_scores(treatment="smote").fit(X, y)
    assert "No model was fitted" in model.to_html(X=X, y=y, by="shop")


def frozen(estimator, **parameters):
    return RareEventClassifier(model=FrozenEstimator(estimator), random_state=0, **parameters)


def pipeline():
    encode = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    return make_pipeline(encode, LogisticRegression(class_weight="balanced"))


@pytest.mark.parametrize("kind", ["pipeline", "polars", "categories"])
def test_a_fitted_estimator_gets_its_own_columns_from_any_container(kind):
    (old, y_old, _), (X, y, _), (new, _, truth) = (table(3000, seed) for seed in range(3))
    convert = {
        "pipeline": lambda frame: frame,
        "polars": pl.from_pandas,
        "categories": lambda frame: frame.astype({"shop": "category"}),
    }[kind]
    mine = HistGradientBoostingClassifier(max_iter=20, max_depth=2)
    mine = mine if kind == "categories" else pipeline()
    mine.fit(convert(old[["shop", "b", "a"]]), y_old)
    fitted = pickle.loads(pickle.dumps(clone(frozen(mine)).fit(convert(X), y)))
    found = fitted.predict_proba(convert(new))[:, 1]
    theirs = mine.predict_proba(convert(new[["shop", "b", "a"]]))[:, 1]
    assert np.array_equal(np.argsort(found, kind="stable"), np.argsort(theirs, kind="stable"))
    assert found.mean() == pytest.approx(truth.mean(), rel=0.15)
    some = new.drop(columns="risk").head(5)
    for rows in (some, pl.from_pandas(some)):
        assert fitted.predict_proba(rows)[:, 1] == pytest.approx(found[:5])
    assert fitted.decide(some.to_dict("records")[3])["probability"] == pytest.approx(found[3])
    assert {c.name for c in fitted.check(convert(new)).columns} == set(X.columns)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_an_estimator_of_margins_on_a_matrix(container, tmp_path):
    (old, y_old, _), (X, y, truth) = table(2000, 0), table(4000, 1)
    old, X = (container(each[["a", "b"]].to_numpy()) for each in (old, X))
    fitted = frozen(LinearSVC().fit(old, y_old)).fit(X, y)
    assert np.abs(fitted.predict_proba(X)[:, 1] - truth).mean() < 0.3 * truth.mean()
    with pytest.raises(ModelFileError, match=r"LinearSVC.*score_column"):
        fitted.save(tmp_path / "m")


def test_says_when_an_estimator_has_seen_the_rows_or_lacks_its_columns():
    X, y, _ = table(1500, 0)
    mine = RandomForestClassifier(20, random_state=0).fit(X[["a", "b"]], y)
    with pytest.warns(SteelyardWarning, match="these very rows"):
        frozen(mine).fit(X, y)
    assert not frozen(mine).fit(*table(1500, 1)[:2]).summary_.warnings
    with pytest.raises(DataError, match="fitted on 'b'"):
        frozen(mine).fit(X.drop(columns="b"), y)
    with pytest.raises(DataError, match="knows the classes"):
        frozen(mine).fit(X, np.where(y, "fraud", "fine"))


@pytest.mark.parametrize(("noise", "is_beaten"), [(0, False), (3, True)])
def test_compare_says_whether_anything_beats_the_scores(noise, is_beaten):
    X, y, _ = table(2000, 0, "log-odds")
    X["risk"] += noise * np.random.default_rng(5).normal(size=len(X))
    quick = {"methods": [], "model": "logistic", "repeats": 1, "tune": False, "n_jobs": 1}
    study = compare(X, y, score_column="risk", random_state=0, **quick)
    folds = [fold.test.rows for fold in study._scores["none"]]
    by_fold = [average_precision_score(y[rows], X["risk"][rows]) for rows in folds]
    assert study.score.by_fold["average_precision"] == pytest.approx(by_fold)
    assert (study.against_score["none"].finding == "better") == is_beaten
    assert (study.advised is study.score) != is_beaten
    assert ("--drop risk" if is_beaten else "--score risk") in study.command
    built = RareEventClassifier(**study.fit_options, n_jobs=1).fit(X, y)
    assert [c.name for c in built.summary_.columns if c.used] == (
        ["a", "b", "shop"] if is_beaten else ["risk"]
    )


@pytest.mark.filterwarnings("ignore:Column 'b' is missing")
@pytest.mark.parametrize("library", ["xgboost", "catboost", "lightgbm"])
def test_a_booster_scores_raw_rows_with_its_own_categories(library):
    module = pytest.importorskip(library)
    (old, y_old, _), (X, y, _) = table(2000, 0), table(2000, 1)
    old, X = (each.rename(columns={"a": "a b"}) for each in (old, X))
    X.loc[0, "b"], columns = np.nan, ["shop", "b", "a b"]
    if library == "catboost":
        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        mine = module.CatBoostClassifier(20, cat_features=["shop"], **quiet)
    else:
        old, X = (each.astype({"shop": "category"}) for each in (old, X))
        quiet = {"n_estimators": 20, "n_jobs": 1, "max_depth": 3}
        mine = (
            module.XGBClassifier(enable_categorical=True, **quiet)
            if library == "xgboost"
            else module.LGBMClassifier(verbose=-1, **quiet)
        )
    mine.fit(old[columns], y_old)
    fitted = pickle.loads(pickle.dumps(frozen(mine).fit(X, y)))
    found, theirs = fitted.predict_proba(X)[:, 1], mine.predict_proba(X[columns])[:, 1]
    assert np.array_equal(np.argsort(found, kind="stable"), np.argsort(theirs, kind="stable"))
    rows = [row | {"b": None} for row in X.head(1).to_dict("records")] + X[1:9].to_dict("records")
    assert [fitted.decide(row)["probability"] for row in rows] == pytest.approx(found[:9])


def test_asking_for_no_treatment_suits_a_fitted_estimator():
    X = np.random.default_rng(0).normal(size=(900, 2))
    y = X[:, 0] + np.random.default_rng(1).normal(size=900) > 1.5
    own = LogisticRegression().fit(X[:300], y[:300])
    model = RareEventClassifier(model=FrozenEstimator(own), treatment="none").fit(X[300:], y[300:])
    expected = roc_auc_score(y, own.predict_proba(X)[:, 1])
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) == pytest.approx(expected)
