"""What `compare` measures is what `fit` builds."""

import json
import shlex

import lightgbm
import numpy as np
import pytest
from sklearn import ensemble, linear_model, neighbors, svm, tree

from steelyard import RareEventClassifier, compare, load
from steelyard._training import blending as _training
from steelyard._training.learners.builtin import MODELS
from steelyard._training.recipes.methods import METHODS
from steelyard.datasets import make_fraud
from steelyard.exceptions import ModelFileError
from steelyard.over_sampling import SMOTE
from tests.classifier.tables import normal_rows, quick

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
PAYMENTS = make_fraud(300, rate=0.2).drop("customer")
X, Y = PAYMENTS.drop("fraud"), PAYMENTS["fraud"]
QUICK = {"repeats": 1, "tune": False, "n_jobs": 1, "random_state": 3}


@pytest.fixture
def fold_scores(monkeypatch):
    """The uncalibrated scores of the last fit's folds."""
    seen, cross_fit = [], _training.cross_fit

    def spy(*arguments, **options):
        found = cross_fit(*arguments, **options)
        seen[:] = [result.scores for results in found.values() for result in results]
        return found

    monkeypatch.setattr(_training, "cross_fit", spy)
    return seen


@pytest.fixture(scope="module")
def every_method():
    plain = [name for name, method in METHODS.items() if not method.own_model]
    own = [name for name in METHODS if name not in plain]
    return (
        compare(X, Y, methods=plain, model="logistic", **QUICK),
        compare(X, Y, methods=own, **QUICK),
    )


def assert_fit_repeats(study, result, fold_scores, path):
    options = {"model": result.model, "treatment": result.method, "ratio": result.ratio}
    fitted = RareEventClassifier(**options, n_jobs=1, random_state=3).fit(X, Y)
    for fold, scores in zip(study._scores[result.name], fold_scores, strict=True):
        np.testing.assert_allclose(scores, fold.test.scores, atol=1e-12)
    fitted.save(path)
    assert np.array_equal(load(path).predict_proba(X), fitted.predict_proba(X))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_every_method_has_the_same_out_of_fold_scores(method, every_method, fold_scores, tmp_path):
    study = every_method[METHODS[method].own_model is not None]
    if reasons := [skipped.reason for skipped in study.skipped if skipped.method == method]:
        with pytest.raises(ValueError, match=reasons[0][:30]):
            quick(treatment=method, random_state=3).fit(X, Y)
    else:
        assert_fit_repeats(study, study[method], fold_scores, tmp_path / "m")


def test_the_average_that_compare_derives_is_the_one_that_fit_builds(
    every_method, fold_scores, tmp_path
):
    study = every_method[0]
    assert [result.model for result in study.models] == [
        "logistic",
        "forest",
        "lightgbm",
        "average",
    ]
    assert_fit_repeats(study, study["average"], fold_scores, tmp_path / "m")


def test_models_are_crossed_with_methods(fold_scores, tmp_path):
    study = compare(X, Y, methods=["rus", "cascade"], model="svm,forest", ratio=0.5, **QUICK)
    assert [result.name for result in study] == [
        *("svm", "svm + rus", "svm + cascade", "forest", "forest + rus", "forest + cascade")
    ]
    for name in ("svm + rus", "forest + cascade"):
        own, untreated = study[name], study[study[name].model]
        gap = own.by_fold["average_precision"] - untreated.by_fold["average_precision"]
        assert own.difference.mean == pytest.approx(gap.mean())
        assert_fit_repeats(study, own, fold_scores, tmp_path / "m")


@pytest.mark.parametrize("name", MODELS)
def test_every_named_model_is_saved(name, tmp_path):
    rows, y = normal_rows(150, n_classes=3, rate=0.25)
    fitted = quick(model=name).fit(rows, y)
    fitted.save(tmp_path / "m")
    assert np.array_equal(load(tmp_path / "m").predict_proba(rows), fitted.predict_proba(rows))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "treatment"),
    [
        (linear_model.LogisticRegression(C=0.1), "weights"),
        (linear_model.LogisticRegression(), "rusboost"),
        (linear_model.RidgeClassifier(), "none"),
        (svm.LinearSVC(), "easy"),
        (tree.DecisionTreeClassifier(max_depth=3), "cascade"),
        (ensemble.RandomForestClassifier(5), SMOTE(k_neighbors=3)),
        (ensemble.ExtraTreesClassifier(5), "none"),
        (ensemble.AdaBoostClassifier(n_estimators=5), "cascade"),
        (lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1), "none"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_users_classifier_is_saved_as_arrays(model, treatment, n_classes, tmp_path):
    rows, y = normal_rows(200, n_classes=n_classes, rate=0.2)
    fitted = quick(model=model, treatment=treatment).fit(rows, y)
    fitted.save(tmp_path / "m")
    assert np.array_equal(load(tmp_path / "m").predict_proba(rows), fitted.predict_proba(rows))
    assert fitted.summary_.metrics["roc_auc"] > 0.7


@pytest.mark.parametrize(
    "model",
    [neighbors.KNeighborsClassifier(), linear_model.SGDClassifier("modified_huber")],
    ids=lambda model: type(model).__name__,
)
def test_any_other_classifier_works_and_save_says_what_to_do(model, tmp_path):
    rows, y = normal_rows(400)
    fitted = quick(model=model).fit(rows, y)
    assert fitted.predict_proba(rows)[:, 1].mean() == pytest.approx(y.mean(), rel=0.3)
    with pytest.raises(ModelFileError, match=f"{type(model).__name__} has no form as.*joblib"):
        fitted.save(tmp_path / "m")


def test_the_advice_builds_in_python(every_method):
    study = every_method[0]
    (built,) = RareEventClassifier(**study.fit_options).fit(X, Y).summary_.candidates
    assert (built.model, built.treatment) == (study.advised.model, study.advised.method)


def test_the_command_that_compare_advises_runs(steelyard_command, tmp_path):
    path = tmp_path / "pay ments.csv"
    PAYMENTS.write_csv(path, separator="|")
    told = ["--target", "fraud", "--drop", "channel", "--goal", "f2", "--delimiter", "pipe"]
    quickly = ["--methods", "rus", "--repeats", "1", "--seed", "5", "--jobs", "1", "--json"]
    study = json.loads(steelyard_command("compare", str(path), *told, *quickly))
    advice = study["advice"]
    assert study["verdict"].endswith(advice["command"])
    built = json.loads(steelyard_command(*shlex.split(advice["command"])[1:], "--json"))
    (candidate,) = built["candidates"]
    assert (candidate["model"], candidate["treatment"]) == (advice["model"], advice["method"])
    assert (built["goal"]["goal"], built["seed"]) == ("the best F2", 5)
    assert "channel" not in load(tmp_path / "model.steelyard").feature_names_in_


@pytest.fixture
def steelyard_command(tmp_path, monkeypatch):
    from typer.testing import CliRunner

    from steelyard._app.cli.app import app

    def run(*words):
        done = CliRunner().invoke(app, list(words), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    monkeypatch.chdir(tmp_path)
    return run
