import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from steelyard.decision import Budget, Costs
from steelyard.exceptions import DataError, InvalidParameterError
from tests.classifier.tables import normal_rows, quick

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")


def table(n_rows, seed, **options):
    X, y = normal_rows(n_rows, seed, **options)
    return pd.DataFrame({"a": X[:, 0], "blurred": X[:, 0] + X[:, 2], "b": X[:, 1], "loss": 9.0}), y


X, Y = table(3000, 1)


@pytest.fixture(scope="module")
def models():
    return [quick(drop=[name]).fit(*table(2000, 0)) for name in ("blurred", "a")]


def test_the_figures_and_the_changes_are_those_of_each_model(models):
    (new, old), weights = models, np.random.default_rng(0).uniform(0.5, 2, len(Y))
    found = new.check(X, Y, weights, against=old).against
    scores, flags = (
        [m.predict_proba(X)[:, 1] for m in (old, new)],
        [m.predict(X) for m in (old, new)],
    )
    for name, oracle, outputs in [
        ("roc_auc", metrics.roc_auc_score, scores),
        ("average_precision", metrics.average_precision_score, scores),
        ("log_loss", metrics.log_loss, scores),
        ("recall", metrics.recall_score, flags),
        ("precision", metrics.precision_score, flags),
        ("mcc", metrics.matthews_corrcoef, flags),
    ]:
        before, now = (oracle(Y, output, sample_weight=weights) for output in outputs)
        own = found.measures[name]
        assert (own.old, own.new, own.difference.value) == pytest.approx(
            (before, now, now - before)
        )
    change = flags[1] - flags[0]
    assert (found.newly_flagged, found.no_longer_flagged) == (
        (change > 0).sum(),
        (change < 0).sum(),
    )
    assert (found.cases_gained, found.cases_lost) == (Y @ (change > 0), Y @ (change < 0))
    assert (found.verdict, found.changed) == ("better", found.newly_right + found.newly_wrong)


def test_intervals_are_those_of_a_paired_bootstrap(models):
    found, rng = models[0].check(X, Y, against=models[1]).against, np.random.default_rng(0)
    new, old = (m.predict(X) for m in models)
    cases = (new - old)[Y == 1]
    draws = rng.choice(cases, (4000, len(cases))).mean(axis=1)
    span = found.measures["recall"].difference
    assert (span.low, span.high) == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.01)


@pytest.mark.parametrize(
    "goal", ["mcc", Budget(0.05), Costs(false_alarm=1, miss=9), Costs(false_alarm=1, miss="loss")]
)
def test_a_worse_model_is_a_problem_and_the_same_one_is_not(models, goal):
    good, bad = (model.with_goal(goal) for model in models)
    found = bad.check(X, Y, against=good)
    assert (found.ok, found.against.verdict, found.verdict[:13]) == (
        False,
        "worse",
        "The old model",
    )
    assert found.goal.measure in (*found.against.worse, "alert_rate")
    name = found.goal.measure
    assert found.against.measures[name].new == pytest.approx(found.goal.measures[name].value)
    same = good.check(X, Y, against=good).against
    assert (same.verdict, same.changed) == ("unclear", 0)


def test_without_labels_only_the_changes_are_counted(models):
    found = models[0].check(X, against=models[1]).against
    changed = (models[0].predict(X) != models[1].predict(X)).sum()
    assert (found.verdict, found.measures, found.changed) == ("unknown", {}, changed)


def test_many_classes_are_matched_by_their_labels():
    (train, y), (rows, truth) = table(2000, 0, n_classes=3), table(2000, 1, n_classes=3)
    names = np.array(["z", "B", "a"])
    new, old = quick().fit(train, names[y]), quick(drop=["b"]).fit(train, np.char.upper(names)[y])
    found = new.check(rows, names[truth], against=old).against
    before = metrics.f1_score(np.char.upper(names)[truth], old.predict(rows), average="macro")
    assert (found.verdict, found.newly_flagged) == ("better", None)
    assert found.measures["f1"].old == pytest.approx(before)


def test_models_that_cannot_be_compared_are_refused(models):
    with pytest.raises(DataError, match="looks for '1', but the old one for '0'"):
        models[0].check(X, Y, against=quick(pos_label=0).fit(X, Y))
    with pytest.raises(DataError, match=r"For the old model: .* needs the column 'blurred'"):
        models[0].check(X.drop(columns="blurred"), Y, against=models[1])
    with pytest.raises(InvalidParameterError, match="against"):
        models[0].check(X, Y, against="old.steelyard")
