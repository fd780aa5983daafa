"""Every route refuses rows that it would score wrongly, and scores those that are only unusual."""

import json
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from typer.testing import CliRunner

from steelyard import RareEventClassifier, load
from steelyard._app.cli.app import app
from steelyard._app.server.scoring import answer_scoring
from steelyard._app.server.store_log import StoreLog
from steelyard._io import opening
from steelyard._model.scorer import Scorer
from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.features import HistoryFeatures, TableEncoder

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
QUICK = {"model": "logistic", "treatment": "none", "n_jobs": 1, "random_state": 0}
START = pd.Timestamp("2025-01-01")


def payments(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    at = START + pd.to_timedelta(np.sort(rng.integers(60 * 86_400, size=n_rows)), "s")
    X = pd.DataFrame(
        {
            "at": at.tz_localize("Asia/Seoul"),
            "amount": rng.lognormal(4, 0.8, n_rows).round(2),
            "abroad": (rng.random(n_rows) < 0.1).astype(int),
            "member": rng.choice(["yes", "no"], n_rows),
            "sex": rng.choice(["F", "M"], n_rows),
            "used": [f"{v}%" for v in rng.integers(2, 100, n_rows)],
        }
    )
    return X, (rng.random(n_rows) < expit(np.log(X["amount"]) + X["abroad"] - 6.5)).astype(int)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("refusals") / "model.steelyard"
    RareEventClassifier(**QUICK).fit(*payments(1500)).save(path)
    return path


def command(*words):
    return CliRunner().invoke(app, [*map(str, words), "--jobs", "1"])


# The column, its new values, the code of the refusal, and whether one row shows it.
CHANGES = {
    "cents": ("amount", lambda c: c * 100, "other_unit", False),
    "thousands": ("amount", lambda c: c / 1000, "other_unit", False),
    "tenfold": ("amount", lambda c: c * 10, "other_unit", False),
    "empty": ("amount", lambda c: c * np.nan, "empty_column", False),
    "no zone": ("at", lambda c: c.dt.tz_localize(None), "lost_zone", True),
    "1 and 2": ("abroad", lambda c: c + 1, "other_coding", False),
    "-1 and 1": ("abroad", lambda c: 2 * c - 1, "other_coding", True),
    "other words": ("member", lambda c: c.map({"yes": "oui", "no": "non"}), "other_coding", True),
    "numbered": ("sex", lambda c: c.map({"F": 1, "M": 2}), "other_coding", False),
    "no percent": ("used", lambda c: c.str[:-1].astype(int), "percent_sign", True),
}


@pytest.mark.parametrize("change", CHANGES)
def test_another_encoding_is_refused_by_every_route_unless_accepted(change, saved):
    (name, changed, code, in_one_row), model = CHANGES[change], load(saved)
    X = payments(300, seed=1)[0]
    X[name] = changed(X[name])
    rows, encoder = X.to_dict("records"), TableEncoder().fit(payments(1500)[0])
    calls = [(call, X) for call in (model.predict, model.predict_proba, model.explain)]
    calls += [(model.decide, rows), *[(model.decide, rows[0])] * in_one_row]
    for call, given in calls:
        with pytest.raises(DataError, match=rf"accept=\['{name}'\]") as refused:
            call(given)
        assert (refused.value.code, refused.value.column) == (code, name)
        with warnings.catch_warnings(action="error"):
            call(given, accept=[name.upper()])
    with pytest.raises(DataError, match=name):
        encoder.transform(X)
    assert len(encoder.set_params(accept=[name]).transform(X)) == 300
    found = model.check(X)
    assert not found.ok
    assert found.problems[0].startswith(f"Column {name!r}")


def test_unusual_batches_are_scored(saved):
    model, X = load(saved), payments(20_000, seed=2)[0]
    largest = X.sort_values("amount", ascending=False)
    batches = [largest[:n] for n in (1, 10, 30, 100, 400, 2000)] + [largest[-200:]]
    batches += [X[:500].assign(amount=X["amount"][:500] * factor) for factor in (3, 25, 300)]
    batches += [X[:500].assign(amount=5500.0), X[:30].assign(amount=np.nan)]
    batches += [X[:500].assign(abroad=1), X[:500].assign(abroad=[2] + [0] * 499)]
    batches += [X[:500].assign(sex="X"), X[:1].assign(used=0.5)]
    for batch in batches:
        assert len(model.predict(batch)) == len(batch)


@pytest.mark.parametrize("spread", [0.3, 1, 2.5])
def test_the_tail_of_a_column_is_not_taken_for_another_unit(spread):
    rng = np.random.default_rng(0)
    encoder = TableEncoder().fit(pd.DataFrame({"it": rng.lognormal(3, spread, 3000)}))
    many = np.sort(rng.lognormal(3, spread, 100_000))
    for n_rows in (10, 30, 300):
        for share in (0.003, 0.02, 0.1, 0.3):
            tail = rng.choice(many[-int(share * len(many)) :], n_rows)
            assert len(encoder.transform(pd.DataFrame({"it": tail}))) == n_rows
    with pytest.raises(DataError, match="1,000 times larger"):
        encoder.transform(pd.DataFrame({"it": 1000 * rng.choice(many, 300)}))


def test_the_tail_of_a_power_law_is_not_taken_for_another_unit():
    rng = np.random.default_rng(0)
    encoder = TableEncoder().fit(pd.DataFrame({"it": 1 + rng.pareto(1, 3000)}))
    tail = 10 * (1 + rng.pareto(1, 500))  # The rows above 10 have exactly this distribution.
    assert len(encoder.transform(pd.DataFrame({"it": tail}))) == 500


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out/", "-"])
@pytest.mark.parametrize("in_parts", [False, True])
def test_a_refused_file_leaves_no_output(output, in_parts, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if in_parts:
        monkeypatch.setattr(opening, "PARTITION_BYTES", 3000)
    payments(300, seed=1)[0].eval("amount = amount * 100").to_csv("new.csv", index=False)
    done = command("score", saved, "new.csv", "-o", output)
    assert done.exception.code == "other_unit"
    assert not done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]
    assert command("score", saved, "new.csv", "-o", output, "--accept", "amount").exit_code == 0


def test_a_cell_that_cannot_be_read_names_its_row(saved):
    X = payments(300)[0].astype({"amount": object})
    X.loc[[217, 250], "amount"] = "lots", "a few"
    with pytest.raises(DataError, match=r"row 217 .*'lots'") as refused:
        load(saved).predict(X)
    assert (refused.value.row, refused.value.column) == (217, "amount")
    with pytest.raises(InvalidParameterError, match="'amount'"):
        load(saved).predict(X, accept=["amuont"])


@pytest.mark.parametrize("slip", [{"abroad": 2}, {"used": 3}, {"member": "oui"}])
def test_one_row_of_a_few_in_another_encoding_is_named(slip, saved):
    rows = payments(5)[0].assign(used=0.5).to_dict("records")
    rows[3] |= slip
    with pytest.raises(DataError, match="row 3") as refused:
        load(saved).decide(rows)
    assert (refused.value.row, refused.value.column) == (3, *slip)


@pytest.fixture(scope="module")
def followed():
    X, y = payments(2000)
    X["card"] = 510_000_000_000_000_001 + np.random.default_rng(0).integers(80, size=2000)
    model = RareEventClassifier(entities=["card"], label_delay="1d", **QUICK)
    return model.fit(X[:1600], y[:1600], time="at"), X[1600:], X[:1600], y[:1600]


# The history, from the earlier rows and their labels, and the code of the refusal.
HISTORIES = {
    "none": (lambda X, y: None, "no_history"),
    "long ago": (lambda X, y: (X[:200], y[:200]), "no_history"),
    "no labels": (lambda X, y: X, "unlabelled_history"),
    "only old labels": (lambda X, y: (X, y.where(y.index < 100)), "unlabelled_history"),
    "other ids": (lambda X, y: (X.assign(card="K" + X["card"].astype(str)), y), "unknown_entities"),
    "floats": (lambda X, y: (X.astype({"card": float}), y), "lost_digits"),
    "cents": (lambda X, y: (X.eval("amount = amount * 100"), y), "other_unit"),
}


@pytest.mark.parametrize("fault", HISTORIES)
def test_a_history_that_cannot_serve_is_refused_and_check_reports_it(fault, followed):
    (model, X, *past), (history, code) = followed, HISTORIES[fault]
    with pytest.raises(DataError) as refused:
        model.predict_proba(X, history(*past))
    assert refused.value.code == code
    assert "history" in model.check(X, history=history(*past)).problems[0]


def test_a_first_day_and_the_past_of_one_card_are_scored(followed):
    model, X, past, labels = followed
    row = X.assign(at=X["at"].astype(str)).to_dict("records")[0]
    with warnings.catch_warnings(action="error"):
        first = model.predict_proba(X[:1], history=[])[0, 1]
    own = (past["card"] == row["card"]) & (past.index < 200)
    assert model.decide(row, (past[own], labels[own]))["probability"] == pytest.approx(first)
    answer_to = partial(answer_scoring, Scorer(model._model), None, StoreLog())
    answer = answer_to(json.dumps({"rows": [row], "history": []}).encode())
    assert answer["results"][0]["probability"] == pytest.approx(first)
    with pytest.raises(DataError, match="history"):
        answer_to(json.dumps({"rows": [row]}).encode())


def test_new_entities_are_refused_only_where_entities_recur(followed):
    _, X, past, _ = followed
    features, new = HistoryFeatures(["card"], "at").fit(past), X.assign(card=X.index)
    with pytest.raises(DataError, match=r"'card'.*none of them"):
        features.transform(new)
    assert len(features.set_params(accept=["card"]).transform(new)) == len(X)
    sessions = HistoryFeatures(["card"], "at").fit(past.assign(card=past.index // 3))
    assert len(sessions.transform(new)) == len(X)


@pytest.mark.parametrize("as_text", [False, True])
def test_one_time_without_a_zone_among_zoned_ones_is_refused(as_text, saved, tmp_path, monkeypatch):
    model, X = load(saved), payments(300, seed=1)[0].astype({"at": object})
    X.loc[217, "at"] = X.loc[217, "at"].tz_localize(None)
    X = X.astype({"at": str}) if as_text else X
    errors = []
    for call, given in ((model.predict, X), (model.decide, X.to_dict("records"))):
        with pytest.raises(DataError, match="row 217") as refused:
            call(given)
        errors.append(refused.value)
    monkeypatch.setattr(opening, "PARTITION_BYTES", 3000 if as_text else 10**7)
    X.to_csv(tmp_path / "new.csv", index=False)
    errors.append(command("score", saved, tmp_path / "new.csv", "-o", tmp_path / "o.csv").exception)
    assert {(error.code, error.column, error.row) for error in errors} == {("lost_zone", "at", 217)}
    assert len(model.predict(X, accept=["at"])) == 300


@pytest.mark.parametrize("time", [[], ["--time", "at"]])
def test_a_fit_refuses_the_mix_of_zones_that_scoring_would(time, tmp_path):
    X, y = payments(300, seed=1)
    X = X.astype({"at": object})
    X.loc[217, "at"] = X.loc[217, "at"].tz_localize(None)
    with pytest.raises(DataError, match="times without one") as refused:
        RareEventClassifier().fit(X, y, time="at" if time else None)
    X.assign(y=y).to_csv(file := tmp_path / "mixed.csv", index=False)
    ran = command("fit", file, "--target", "y", *time, "-o", tmp_path / "m.steelyard")
    assert {(e.code, e.column) for e in (refused.value, ran.exception)} == {("mixed_zones", "at")}


def test_a_row_far_past_its_history_is_refused_in_any_batch(followed):
    model, X, *past = followed
    late = X.copy()
    late.loc[X.index[-1], "at"] += pd.Timedelta("90D")
    for batch in (late, late[-2:], late[-1:]):
        with pytest.raises(DataError) as refused:
            model.predict(batch, tuple(past))
        assert refused.value.code == "no_history"
    assert len(model.predict(late, tuple(past), accept=["at"])) == len(X)


def test_rows_far_past_the_last_label_are_refused_unless_they_bring_labels(followed):
    model, _, *past = followed
    X, y = payments(2000, seed=3)
    X = X.assign(at=X["at"] + (past[0]["at"].max() - X["at"].min()))
    X["card"] = np.resize(past[0]["card"], 2000)
    reach = pd.Timedelta(model._model.schema.history.reach, "s")
    with pytest.raises(DataError, match="last label") as refused:
        model.predict(X, tuple(past))
    first = int((X["at"] > X["at"].min() + 3 * reach).argmax())
    assert (refused.value.code, refused.value.row) == ("unlabelled_history", first)
    assert len(model.predict(X[:first], tuple(past))) == first
    assert "last label" in model.check(X, history=tuple(past)).problems[0]
    assert "history" not in " ".join(model.check(X, y, history=tuple(past)).problems)
