"""A check by subgroup and by period, and its figures in the user's units."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

from steelyard import RareEventClassifier, load
from steelyard.decision import Budget, Costs
from steelyard.exceptions import DataError, InvalidParameterError


def payments(n_rows, seed, start="2024-01-01", days=56):
    rng = np.random.default_rng(seed)
    seconds = np.sort(rng.integers(days * 86_400, size=n_rows))
    X = pd.DataFrame(
        {
            "a": rng.normal(size=n_rows),
            "amount": rng.lognormal(3, 1, n_rows).round(2),
            "site": rng.integers(12, size=n_rows),
            "paid": pd.Timestamp(start) + pd.to_timedelta(seconds, "s"),
        }
    )
    return X, labels_of(X, seed)


def labels_of(X, seed):
    return (np.random.default_rng([seed, 1]).random(len(X)) < expit(1.8 * X["a"] - 3)).astype(int)


def fitted(goal="mcc", time="paid", **options):
    model = RareEventClassifier(
        goal, model="logistic", treatment="none", drop=["site"], n_jobs=1, random_state=0, **options
    )
    X, y = payments(6000, 0)
    return model.fit(X if time else X.drop(columns="paid"), y, time=time)


@pytest.fixture(scope="module")
def model():
    return fitted(label_delay="3d")


X, y = payments(12_000, 1, "2024-03-01")
DAYS = X["paid"].dt.floor("D")


@pytest.mark.parametrize(
    ("asked", "keys"),
    [
        ({"by": "site"}, X["site"].astype(str)),
        ({"period": "1w"}, X["paid"].dt.to_period("W").dt.start_time.dt.strftime("%F")),
        ({"period": "month"}, X["paid"].dt.strftime("%Y-%m-01")),
    ],
)
def test_slices_match_scikit_learn(model, asked, keys):
    found, scores, flags = model.check(X, y, **asked), model.predict_proba(X), model.predict(X)
    assert {own.value for own in found.slices} == set(keys)
    for own in found.slices:
        rows = (keys == own.value).to_numpy()
        truth, p = y[rows], scores[rows, 1]
        assert (own.rows, own.positives) == (len(truth), truth.sum())
        expected = {
            "average_precision": metrics.average_precision_score(truth, p),
            "roc_auc": metrics.roc_auc_score(truth, p),
            "log_loss": metrics.log_loss(truth, p),
        }
        assert own.metrics == pytest.approx(expected)
        recall = metrics.recall_score(truth, flags[rows])
        assert own.goal.measures["recall"].value == pytest.approx(recall)
        assert own.expected_precision == pytest.approx(p[flags[rows] == 1].mean())
    assert found.ok
    json.dumps(found.to_dict(), allow_nan=False)


def test_a_bad_site_is_named_and_another_mix_of_rows_is_not(model):
    mixed = X.assign(a=np.where(X["site"] == 3, 0.5 * X["a"] + 1, X["a"]))
    truth = labels_of(mixed, 2).to_numpy(copy=True)
    truth[X["site"] == 7] = np.random.default_rng(0).permutation(truth[X["site"] == 7])
    found = model.check(mixed, truth, by="site")
    assert [own.value for own in found.slices if own.finding == "differs"] == ["7"]
    assert found.slices[3].metrics["roc_auc"] < found.slices[2].metrics["roc_auc"] - 0.1
    assert any("'7' of 'site'" in problem for problem in found.problems)


def test_a_period_without_a_case_cannot_tell(model):
    found = model.check(X, y * (X["paid"] >= "2024-03-04"), period="1w")
    first = found.slices[0]
    assert (first.positives, first.finding, first.goal.status) == (0, "unknown", "unknown")
    assert "recall" not in first.goal.measures
    assert "cannot tell whether period '2024-02-26'" in str(found)


def test_young_labels_do_not_count(model):
    is_young = X["paid"] > "2024-04-17"
    found = model.check(X, y, as_of=dt.date(2024, 4, 20), period="1w")
    assert found == model.check(X, y.where(~is_young, 0), as_of="2024-04-20", period="1w")
    assert (found.young_rows, found.labelled_rows) == (is_young.sum(), (~is_young).sum())
    assert found.metrics == model.check(X[~is_young], y[~is_young]).metrics
    assert "assumes that the calibration" in str(found)
    assert model.check(X, y, as_of="2024-01-01").labelled_rows == 0
    recent = X.assign(paid=X["paid"] - X["paid"].max() + pd.Timestamp.now("UTC").tz_localize(None))
    assert model.check(recent, y).young_rows == pytest.approx(3 * 12_000 / 56, rel=0.15)


def test_young_rows_with_other_scores_are_no_picked_labels(model):
    moved = X.assign(a=X["a"] + 2 * (X["paid"] > "2024-04-10"))
    assert not model.check(moved, y, as_of="2024-04-13").labels_picked


def test_days_follow_the_columns_own_clock(model):
    zoned = X["paid"].dt.tz_localize("Asia/Tokyo")
    found = model.check(X, y, period="1d", time=zoned)
    assert [own.rows for own in found.slices] == DAYS.value_counts().sort_index().tolist()


def test_figures_a_day_and_the_saving_match_pandas(model):
    costly = model.with_goal(Costs(review=5, miss="amount"))
    impact, flags = costly.check(X, y).impact, pd.Series(costly.predict(X))
    for own, counts in ((impact.alerts_per_day, flags), (impact.caught_per_day, flags * y)):
        daily = counts.groupby(DAYS).sum()
        assert (own.mean, own.least, own.most) == pytest.approx(daily.agg(["mean", "min", "max"]))
    assert impact.cost_of_no_alerts == pytest.approx(X["amount"] @ y)
    assert impact.saving.value == pytest.approx(X["amount"] @ (y * flags) - 5 * flags.sum())
    ranked = y[np.argsort(-costly.predict_proba(X)[:, 1], kind="stable")]
    top = ranked.groupby(DAYS).head(10)
    assert impact.precision_at_k[0].precision == pytest.approx(top.mean())


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"period": "4h"}, "whole days, weeks or months"),
        ({"period": "0w"}, "whole days, weeks or months"),
        ({"period": "1w", "time": "a"}, "a number above 0"),
        ({"as_of": "last week"}, "a date such as"),
        ({"period": "1w", "time": "payed"}, "paid"),
    ],
)
def test_bad_periods_and_dates_are_refused(asked, words):
    with pytest.raises((DataError, InvalidParameterError), match=words):
        fitted().check(X, y, **asked)


def test_a_model_without_a_time_says_what_it_needs():
    model = fitted(time=None)
    with pytest.raises(DataError, match="Name the column with time"):
        model.check(X, y, period="1w")
    assert len(model.check(X, y, period="1w", time="paid").slices) == 9


def test_a_fits_figures_a_day_are_those_of_its_held_out_days():
    model, (X, y) = fitted(Costs(false_alarm=1, miss=10)), payments(6000, 0)
    days = X["paid"].dt.floor("D")[model.held_out_rows_]
    flags = pd.Series(model.held_out_proba_[:, 1] > model.threshold_, days.index)
    flags = flags[days > days.min()]  # The first is only part of a day.
    impact, daily = model.summary_.impact, flags.groupby(days).sum()
    assert (impact.days, impact.alerts_per_day.most) == (len(daily), daily.max())
    assert impact.alerts_per_day.mean == pytest.approx(daily.mean())
    caught = y[flags.index] @ flags
    assert impact.saving.value == pytest.approx(10 * caught - (flags.sum() - caught))
    again = model.with_goal("f1").with_goal(model.goal).summary_.impact
    assert again.saving_per_day == pytest.approx(impact.saving_per_day, rel=0.05)


def test_a_budget_a_day_holds_also_on_a_saved_model(model, tmp_path):
    later = payments(6000, 3, "2024-03-01")[0]
    model.save(tmp_path / "m")
    weekly = load(tmp_path / "m").with_goal(Budget(70, per="1w"))
    fitted(Budget(10, per="1d")).save(tmp_path / "m")
    for own in (weekly, load(tmp_path / "m")):
        assert own.summary_.impact.alerts_per_day.mean == pytest.approx(10, abs=0.5)
        assert own.predict(later).sum() / 56 == pytest.approx(10, rel=0.15)
        assert own.check(later).goal.status != "missed"
        assert own.check(X).goal.status == "missed"  # Twice the rows a day.
    assert load(tmp_path / "m").goal == Budget(10, per="1d")


def test_a_budget_a_day_is_refused_where_it_cannot_be_kept(model):
    with pytest.raises(DataError, match="needs the number of rows a day"):
        fitted(Budget(10, per="1d"), time=None)
    with pytest.raises(DataError, match="would flag every row"):
        model.with_goal(Budget(500, per="1d"))
    with pytest.raises(InvalidParameterError, match="whole days"):
        Budget(5, per="1h")
