"""An audit's draw, what `check` makes of its labels, and fits on rows that were selected."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from typer.testing import CliRunner

from steelyard import RareEventClassifier, load
from steelyard._app.cli.app import app
from steelyard._evaluation.stats.audited import WeightedCount, share_of
from steelyard._io import opening
from steelyard.decision import Budget
from steelyard.exceptions import DataError, InvalidParameterError

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
QUICK = {"model": "logistic", "treatment": "none", "n_jobs": 1, "random_state": 0}


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pl.DataFrame(rng.normal(size=(n_rows, 2)).round(3), ["a", "b"])
    return X, (rng.random(n_rows) < expit(3 * X["a"].to_numpy() - 5)).astype(int)


X, y = table(10_000, 1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("audit") / "model.steelyard"
    RareEventClassifier(Budget(0.04), **QUICK).fit(*table(4000, 0)).save(path)
    return path


def command(*words):
    done = CliRunner().invoke(app, [*map(str, words), "--jobs", "1", "--json", "-q"])
    return json.loads(done.stdout) if done.stdout else done.exception


def test_an_audit_has_every_flagged_row_and_draws_the_others_by_root_probability(saved):
    model = load(saved)
    sample, flagged = model.audit(X, 300, random_state=0), model.predict(X) == 1
    assert sample.rows[sample.flagged].tolist() == np.flatnonzero(flagged).tolist()
    assert (len(sample.rows), *set(sample.weights[sample.flagged])) == (flagged.sum() + 300, 1)
    roots = np.sqrt(model.predict_proba(X)[:, 1])
    chances = 300 * (0.9 * roots / roots[~flagged].sum() + 0.1 / (~flagged).sum())
    drawn = ~sample.flagged
    np.testing.assert_allclose(1 / sample.weights[drawn], chances[sample.rows[drawn]], rtol=0.05)
    assert model.audit(X[:100], 500).weights.tolist() == [1] * 100
    with pytest.raises(InvalidParameterError, match="at least 1"):
        model.audit(X, 0)


def test_check_estimates_the_recall_of_the_whole_table_and_sees_no_change(saved):
    model = load(saved)
    missed = y[model.predict(X) == 0].sum()
    for seed in range(5):
        sample = model.audit(X, 300, random_state=seed)
        found = model.check(X[sample.rows], y[sample.rows], sample.weights)
        recall = found.goal.measures["recall"]
        assert found.ok, found.problems
        assert recall.low < 1 - missed / y.sum() < recall.high
        assert found.missed_cases.low < missed < found.missed_cases.high


def test_the_recall_is_the_flagged_cases_over_those_and_the_weighted_others(saved):
    rows = pl.DataFrame({"a": [3.0] * 70 + [0.0] * 30, "b": 0.0})
    labels = [1] * 60 + [0] * 10 + [1] * 3 + [0] * 27
    rows = rows.with_columns(audit_weight=pl.Series([1] * 70 + [10, 25, 5] + [50] * 27))
    found = load(saved).check(rows, labels)
    assert found.goal.measures["recall"].value == pytest.approx(0.6)
    assert found.missed_cases.value == 40


def test_a_sample_without_a_case_does_not_show_that_none_was_missed(saved):
    model = load(saved)
    sample = model.audit(X, 20, random_state=0)
    found = model.check(X[sample.rows], y[sample.rows] * sample.flagged, sample.weights)
    assert found.missed_cases.value == 0
    assert found.missed_cases.high > 3 * len(X) / 20  # The rule of three, for a uniform sample.
    assert found.goal.measures["recall"].low < 0.3


@pytest.mark.parametrize(("hits", "rest"), [(7, 13), (0, 9), (12, 0)])
def test_with_equal_weights_the_interval_is_the_exact_one(hits, rest):
    found = share_of(*(WeightedCount(4 * n, 16 * n, 4) for n in (hits, rest)))
    assert (found.low, found.high) == pytest.approx(binomtest(hits, hits + rest).proportion_ci())


@pytest.mark.parametrize("exact", [False, True])
def test_a_budget_flags_in_the_sample_what_it_flagged_in_the_table(exact):
    coarse = X.select(pl.col("a").round())
    model = RareEventClassifier(Budget(0.04, exact=exact), **QUICK).fit(coarse, y)
    sample = model.audit(coarse, 300, random_state=0)
    found = model.check(coarse[sample.rows], y[sample.rows], sample.weights)
    assert found.goal.measures["precision"].value == pytest.approx(
        y[sample.rows[sample.flagged]].mean()
    )


@pytest.mark.parametrize("in_parts", [False, True])
def test_the_commands_audit_check_and_fit(in_parts, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(opening, "PARTITION_BYTES", 50_000 if in_parts else 10**8)
    X.with_columns(y=y, id=pl.format("00{}", pl.int_range(len(y)))).write_csv("new.csv")
    made = command("audit", saved, "new.csv", "--rows", 100, "-o", "audit.csv")
    flagged, out = (
        load(saved).predict(X) == 1,
        pl.read_csv("audit.csv", schema_overrides={"id": str}),
    )
    assert (made["flagged"], made["sampled"]) == (flagged.sum(), 100)
    rows = [int(id.removeprefix("00")) for id in out["id"]]
    assert out.select("a", "b").equals(X[rows])
    assert (out["audit_weight"] == 1).to_list() == flagged[rows].tolist()
    assert out["audit_weight"].sum() == pytest.approx(len(y), rel=0.1)
    found = command("check", saved, "audit.csv", "--target", "y")
    assert found["ok"]
    assert found["missed_cases"]["value"] == pytest.approx(
        out["audit_weight"] @ (y * ~flagged)[rows]
    )
    assert out["y"].mean() > 0.5
    fit = ["fit", "audit.csv", "--target", "y", "--model", "logistic", "--method", "none"]
    fitted = command(*fit, "-o", "new.steelyard")
    assert fitted["positive"] == "1"
    assert fitted["prevalence"]["1"] == pytest.approx(
        np.average(out["y"], weights=out["audit_weight"])
    )
    assert command("audit", saved, "audit.csv", "-o", "again.csv").code == "audit_of_audit"


def test_an_audit_with_entities_needs_its_table_in_the_history():
    rng = np.random.default_rng(0)
    rows = X[:3000].with_columns(t=pl.int_range(3000), card=rng.integers(40, size=3000))
    model = RareEventClassifier(entities=["card"], label_delay=0, **QUICK)
    past = rows[:2400], y[:2400]
    sample = model.fit(*past, time="t").audit(rows[2400:], 100, past, random_state=0)
    given = rows[2400:][sample.rows], y[2400:][sample.rows], sample.weights
    assert "audit" in model.check(*given, past).problems[0]
    found = model.check(*given, (rows, [*y[:2400], *[None] * 600]))
    assert found.goal.measures["precision"].value == pytest.approx(given[1][sample.flagged].mean())
    assert "history" not in " ".join(found.problems)
    with pytest.raises(DataError, match="audit's sample"):
        model.recalibrate(*given, past)


def test_alerts_alone_cannot_tell_and_an_audit_is_advised(saved):
    model = load(saved)
    flagged = model.predict(X) == 1
    reviewed = [label if own else None for label, own in zip(y, flagged, strict=True)]
    for found in (model.check(X, reviewed), model.check(X.filter(flagged), y[flagged])):
        assert "cannot tell" in found.verdict
        assert "steelyard audit" in found.advice
        assert "recall" not in found.goal.measures
        assert found.ok


def test_a_fault_that_flags_every_row_is_not_taken_for_alerts(saved):
    broken = X.with_columns(pl.col("a") / 10 + 2.5)
    assert not any(load(saved).check(broken, labels).ok for labels in (y, None))


def test_a_check_allows_for_the_groups_of_the_fit(tmp_path):
    rows = X[:3000].with_columns(y=y[:3000], who=pl.format("p{}", pl.int_range(3000)))
    once, often, path = tmp_path / "once.csv", tmp_path / "often.csv", tmp_path / "m.steelyard"
    rows.write_csv(once)
    pl.concat([rows] * 4).write_csv(often)
    command(
        "fit",
        once,
        "-o",
        path,
        *["--target", "y", "--group", "who", "--model", "logistic", "--method", "none"],
    )
    first, second = (command("check", path, own)["performance"]["roc_auc"] for own in (once, often))
    assert second["low"] == pytest.approx(first["low"], abs=0.003)  # Copies tell nothing more.
    found = load(path).check(pl.read_csv(often), np.tile(y[:3000], 4))
    assert found.performance["roc_auc"].low == pytest.approx(second["low"])


def test_a_fit_on_reviewed_rows_says_so_and_keeps_the_class(saved, tmp_path):
    model = load(saved)
    flagged, sample = model.predict(X) == 1, model.audit(X, 100, random_state=0)
    scored = X.with_columns(probability=model.predict_proba(X)[:, 1], decision=1).filter(flagged)
    refitted = RareEventClassifier(**QUICK).fit(scored, y[flagged])
    assert y[flagged].mean() > 0.5
    assert refitted.pos_label_ == 1
    assert "selected" in refitted.summary_.warnings[0]
    assert refitted.fit(X[sample.rows], y[sample.rows], sample.weights).pos_label_ == 1
    fit = ["fit", tmp_path / "t.csv", "--target", "y", "--model", "logistic", "--skip-unlabelled"]
    fit += ["--method", "none", "-o", tmp_path / "m.steelyard"]
    X.with_columns(y=np.where(flagged, y.astype(str), "")).write_csv(fit[1])
    fitted = command(*fit)
    assert fitted["positive"] == "1"
    assert "selected" in fitted["warnings"][0]
    X.with_columns(y=np.where(flagged, np.array(["fine", "fraud"])[y], "")).write_csv(fit[1])
    assert command(*fit).code == "no_positive_class"
