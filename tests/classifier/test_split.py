"""The split that `fit` and `compare` choose when nothing is said about it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import recall_score, roc_auc_score

from steelyard import compare, load
from steelyard._features.preparing import Training, prepare
from steelyard._features.schema_learning import ColumnOptions
from steelyard.datasets import make_fraud
from steelyard.decision import MinRecall
from steelyard.exceptions import DataError, SteelyardError
from steelyard.features import HistoryFeatures
from tests.classifier.tables import quick

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
STUDY = {"methods": [], "model": "logistic", "folds": 3, "repeats": 1, "tune": False, "n_jobs": 1}


def draw(rng, log_odds):
    return (rng.random(len(log_odds)) < expit(np.asarray(log_odds))).astype(int)


def dates(days):
    return pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "D").round("s")


def outages(effect=4.0, n_rows=2000):
    rng = np.random.default_rng(0)
    day, x = rng.uniform(0, 60, n_rows), rng.normal(size=n_rows)
    y = draw(rng, x - 3 + effect * (day % 11 < 3))
    return pd.DataFrame({"at": dates(day), "x": x}), y


def visits(n_patients=200, rate=-1.5):
    rng = np.random.default_rng(0)
    who, own = rng.permutation(np.repeat(np.arange(n_patients), 5)), rng.normal(size=n_patients)
    X = pd.DataFrame({"who": [f"P{i:04d}" for i in who], "x": own[who] + rng.normal(size=len(who))})
    return X, draw(rng, own + rate)[who]


def customers(seed=0, n_rows=6000):
    rng = np.random.default_rng(seed)
    who, x = rng.integers(400, size=n_rows), rng.normal(size=n_rows)
    X = pd.DataFrame({"customer_id": [f"C{seed}-{i}" for i in who], "x": x})
    return X, draw(rng, x + 2 * rng.normal(size=400)[who] - 2.5)


def split_of(X, y, roles=None, drop=None, **more):
    return prepare(X, y, ColumnOptions(roles, drop), **more).split


def test_a_found_time_gives_the_model_that_a_named_one_does():
    X, y = outages()
    found, named = quick().fit(X, y), quick().fit(X, y, time="at")
    assert (found.summary_.scheme, found.summary_.split.found) == ("time", ("time",))
    assert np.array_equal(found.predict_proba(X), named.predict_proba(X))
    assert "forward in 'at'" in str(found.summary_)
    assert "later rows are harder" in found.to_html(X=X, y=y)
    assert quick().fit(X, y, time=False).summary_.scheme == "stratified"


@pytest.mark.parametrize(
    ("change", "time"),
    [
        (lambda X: X.assign(at=X["at"].astype(str)), "at"),
        (lambda X: X.assign(at=X["at"].mask(X.index % 50 == 0)), "at"),
        (lambda X: X.assign(shipped=X["at"] + pd.Timedelta(days=1)), "at"),
        (lambda X: X.assign(born=dates(np.arange(len(X)))), "at"),
        (lambda X: X.assign(since=dates(-9 * np.random.default_rng(0).permutation(len(X)))), "at"),
        (lambda X: X.rename(columns={"at": "date_of_birth"}), None),
    ],
)
def test_which_column_dates_the_rows(change, time):
    X, y = outages()
    assert split_of(change(X), y).time == time


def test_a_number_is_a_time_only_if_the_rows_follow_it():
    X, y = outages()
    X = pd.DataFrame({"step": X["at"].rank() // 10, "x": X["x"]})
    order = np.argsort(X["step"].to_numpy())
    assert (split_of(X, y).time, split_of(X.iloc[order], y[order]).time) == (None, "step")


def test_dates_that_disagree_are_asked_about_only_if_time_matters():
    X, y = outages()
    X = X.assign(opened=X["at"].to_numpy()[::-1])
    with pytest.raises(DataError, match=r"'at', 'opened'.*time=False") as asked:
        quick().fit(X, y)
    assert "--no-time" in asked.value.notice.worded("command line")
    assert split_of(X, outages(effect=0)[1]).found == ()


def test_a_date_that_means_nothing_is_recorded_but_is_no_trend(tmp_path):
    quick().fit(*outages(effect=0)).save(tmp_path / "m.steelyard")
    summary = load(tmp_path / "m.steelyard").summary_
    assert (summary.scheme, summary.split.dated_by) == ("stratified", "at")
    assert "trend" not in summary.columns[0].note


@pytest.mark.parametrize("options", [{}, {"drop": ["who"]}, {"roles": {"who": "id"}}])
def test_a_unit_of_one_class_groups_the_rows_even_if_it_is_not_used(options):
    X, y = visits()
    problem = prepare(X, y, ColumnOptions(**options)).problem
    assert [field.name for field in problem.fields] == ["x"]
    assert np.array_equal(problem.groups, np.unique(X["who"], return_inverse=True)[1])


def test_what_is_no_group():
    X, y = visits()
    assert split_of(X, y, roles={"who": "category"}).found == ()
    assert split_of(X.assign(who=X["who"].str[1:].astype(int)), y).group == "who"
    # Thinning the common class leaves many a customer with nothing but cases.
    rng, who = np.random.default_rng(0), np.repeat(np.arange(1000), 20)
    y = ((who % 10 == 0) & (rng.random(len(who)) < 0.4)).astype(int)
    X = pd.DataFrame({"customer_id": who, "x": rng.normal(size=len(who))})
    some = (y == 1) | (rng.random(len(y)) < 0.06)
    sizes = dict(enumerate(np.bincount(y)))
    assert split_of(X[some], y[some]).group == "customer_id"
    assert split_of(X[some], y[some], class_sizes=sizes).group is None


def test_an_error_about_found_groups_names_their_column():
    with pytest.raises(DataError, match=r"'who' stay together.*groups.*roles="):
        quick(MinRecall(0.95)).fit(*visits())


def test_a_unit_is_learned_from_and_judged_on_new_values():
    (X, y), (new, truth) = customers(), customers(1)
    model = quick().fit(X[:4000], y[:4000])
    summary = model.summary_
    for said, rows, labels in (
        (summary.metrics, new, truth),
        (summary.known_values, X[4000:], y[4000:]),
    ):
        true = roc_auc_score(labels, model.predict_proba(rows)[:, 1])
        assert said["roc_auc"] == pytest.approx(true, abs=0.05)
    assert summary.known_values["roc_auc"] > summary.metrics["roc_auc"] + 0.1
    meant = quick(roles={"customer_id": "category"}).fit(X[:4000], y[:4000])
    assert np.array_equal(model.predict_proba(X), meant.predict_proba(X))
    assert "(and known ones)" in model.to_html(X=X[:4000], y=y[:4000])
    with pytest.raises(DataError, match="both new and known"):
        model.with_goal(MinRecall(0.8))


def test_a_promise_holds_for_new_and_for_known_values():
    (X, y), (new, truth) = customers(), customers(1)
    model = quick(MinRecall(0.7)).fit(X[:4000], y[:4000])
    assert recall_score(truth, model.predict(new)) >= 0.7
    assert recall_score(y[4000:], model.predict(X[4000:])) >= 0.7


def test_a_study_reports_new_values_and_then_known_ones():
    study = compare(*customers(n_rows=2500), **STUDY)
    result = study["none"]
    assert result.known_values["roc_auc"].mean > result.metrics["roc_auc"].mean + 0.05
    assert study.to_dict()["split"]["unit"] == "customer_id"


def test_the_screen_leaves_an_ordinary_fit_as_it_is():
    X, y = customers(n_rows=1500)
    y = draw(np.random.default_rng(1), X["x"] - 2)
    screened, plain = quick().fit(X, y), quick()._fit(Training(X, y, screens=False))
    assert np.array_equal(screened.predict_proba(X), plain.predict_proba(X))


def test_a_column_that_gives_most_cases_away_is_asked_about():
    X, y = outages(effect=0)
    refund = y * (np.cumsum(y) % 12 > 0) * X["x"].abs()
    assert roc_auc_score(y, refund) < 0.97
    with pytest.raises(DataError, match=r"'refund' alone finds 9\d%") as asked:
        quick().fit(X.assign(refund=refund), y)
    assert "--role refund=number" in asked.value.notice.worded("command line")
    assert split_of(X.assign(refund=refund), y, roles={"refund": "number"}).found == ()


def test_entities_need_a_label_delay():
    X, y = outages(n_rows=300)
    X = X.assign(card=X.index % 9)
    for fit in (
        lambda: quick(entities=["card"]).fit(X, y, time="at"),
        lambda: compare(X, y, time="at", entities=["card"]),
        lambda: HistoryFeatures(["card"], "at").fit(X, y),
    ):
        with pytest.raises(SteelyardError, match="label_delay"):
            fit()
    model = quick(entities=["card"], label_delay=0).fit(X, y, time="at")
    assert "history of 'card'. Labels count as known at once" in str(model.summary_)


def test_folds_without_the_gap_give_no_figure_and_no_promise(tmp_path):
    X, y = outages(effect=0)
    model = quick(label_delay="50d").fit(X, y, time="at")
    model.save(tmp_path / "m.steelyard")
    for own in (model, load(tmp_path / "m.steelyard"), model.with_goal("f1")):
        summary = own.summary_
        assert not any([summary.metrics, summary.goal.measures, summary.curve, own.held_out_rows_])
        assert summary.candidates[0].roc_auc is None
        assert "precision" not in summary.explanation
        assert "no held-out figures" in own.to_html()
    assert "no held-out figures" in model.to_html(X=X, y=y, time="at")
    assert "better than chance" in model.check(X, y).verdict
    assert model.check(X, np.random.default_rng(0).permutation(y)).ranking.status == "chance"
    for refused in (
        lambda: model.with_goal(MinRecall(0.5)),
        lambda: quick(MinRecall(0.5), label_delay="50d").fit(X, y, time="at"),
        lambda: compare(X, y, time="at", label_delay="50d"),
    ):
        with pytest.raises(DataError, match="gap"):
            refused()


def test_a_later_month_of_payments_has_only_new_customers():
    year, month = make_fraud(600), make_fraud(600, month=2)
    assert not set(year["customer"]) & set(month["customer"])
    assert set(month["date"].dt.strftime("%Y-%m")) == {"2026-02"}
