"""The figures that a paper reports, and the notes on values far outside the training range."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from typer.testing import CliRunner

from steelyard import RareEventClassifier, load
from steelyard._app.cli.app import app
from steelyard._app.server.scoring import ScoreRequest
from steelyard._io import opening
from steelyard._model.scorer import Scorer
from steelyard.exceptions import SteelyardWarning

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
QUICK = {"model": "logistic", "treatment": "none", "n_jobs": 1, "random_state": 0}


def patients(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pl.DataFrame({"age": rng.integers(18, 98, n_rows), "dose": rng.lognormal(0, 1, n_rows)})
    return X, (rng.random(n_rows) < expit(0.06 * X["age"].to_numpy() - 6)).astype(int)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("publishing") / "model.steelyard"
    RareEventClassifier(**QUICK).fit(*patients(2000, 0)).save(path)
    return path


def command(*words):
    return json.loads(CliRunner().invoke(app, [*map(str, words), "--jobs", "1", "--json"]).stdout)


def test_the_figures_and_the_decision_curve_follow_their_definitions(saved):
    model, (X, y) = load(saved), patients(2000, 1)
    found, p = model.check(X, y), model.predict_proba(X)[:, 1]
    line = LogisticRegression(C=1e9, tol=1e-9).fit(logit(p)[:, None], y)
    values = {name: figure.value for name, figure in found.performance.items()}
    assert values["roc_auc"] == pytest.approx(roc_auc_score(y, p))
    assert values["brier"] == pytest.approx(brier_score_loss(y, p))
    assert values["calibration_slope"] == pytest.approx(line.coef_[0, 0], abs=1e-3)
    shifted = expit(logit(p) + values["calibration_intercept"])
    assert shifted.mean() == pytest.approx(y.mean(), rel=1e-3)
    assert found.decision_curve[0]["threshold"] < y.mean() < found.decision_curve[-1]["threshold"]
    for point in found.decision_curve:
        t = point["threshold"]
        gains = (p > t) * (y - (1 - y) * t / (1 - t))
        assert point["net_benefit"] == pytest.approx(gains.mean())
        assert point["high"] - gains.mean() == pytest.approx(
            1.96 * gains.std() / 2000**0.5, rel=1e-3
        )


def test_a_fit_measures_its_calibration_on_rows_that_did_not_calibrate(saved):
    summary = load(saved).summary_
    assert summary.decision_curve
    # Cross-fitting loses a little, where the rows that calibrated would give exactly 1.
    assert 0.9 < summary.performance["calibration_slope"].value < 0.9995


def test_rows_that_repeat_within_groups_do_not_narrow_the_intervals():
    X, y = patients(1000, 2)
    rows = np.repeat(np.arange(1000), 4)
    visits = X[rows].with_columns(dose=np.random.default_rng(0).lognormal(size=4000))
    alone = RareEventClassifier(**QUICK).fit(X, y).summary_.performance
    grouped = RareEventClassifier(**QUICK).fit(visits, y[rows], groups=rows).summary_.performance
    for name, own in grouped.items():
        assert own.high - own.low == pytest.approx(alone[name].high - alone[name].low, rel=0.25)


def test_few_groups_each_get_a_row(tmp_path):
    X, y = patients(2000, 0)
    X.with_columns(y=y, site=np.resize(list("ABCDE"), 2000)).write_csv(tmp_path / "t.csv")
    options = ["--target", "y", "--group", "site", "--model", "logistic", "--method", "none"]
    report = ["-o", tmp_path / "m.steelyard", "--report", tmp_path / "r.html"]
    sites = command("fit", tmp_path / "t.csv", *options, *report)["sites"]
    assert {own["value"]: own["positives"] for own in sites} == {
        name: y[place::5].sum() for place, name in enumerate("ABCDE")
    }
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("Brier score", "calibration by site", 'class="band"'))


@pytest.mark.parametrize("in_parts", [False, True])
def test_a_far_value_is_noted_for_its_row_by_every_route(in_parts, saved, tmp_path, monkeypatch):
    model, X = load(saved), patients(300, 3)[0]
    X[250, "age"], X[3, "age"] = 220, 105
    with pytest.warns(SteelyardWarning, match="far outside") as said:
        model.predict_proba(X)
    assert [(own.message.column, own.message.row) for own in said] == [("age", 250)]
    rows = X[248:252].to_dicts()
    body = json.dumps({"rows": rows}).encode()
    for results in (model.decide(rows), ScoreRequest.parse(body).answer(Scorer(model._model))[0]):
        assert ["'age'" in own.get("note", "") for own in results] == [False, False, True, False]
    assert "note" not in model.decide(rows[2], accept=["age"])
    monkeypatch.setattr(opening, "PARTITION_BYTES", 2000 if in_parts else 10**8)
    for some, noted in ((X, [250]), (X[:200], None)):
        some.write_csv(tmp_path / "new.csv")
        command("score", saved, tmp_path / "new.csv", "-o", tmp_path / "out.csv")
        notes = pl.read_csv(tmp_path / "out.csv", infer_schema=False).get_column(
            "note", default=None
        )
        assert noted == (None if notes is None else notes.is_not_null().arg_true().to_list())


def test_the_stored_range_is_coarse_and_spares_a_long_tail(saved):
    model = load(saved)
    assert model._model.schema.fields[0].contract.limits == (-30, 140)
    assert sum("note" in own for own in model.decide(patients(5000, 4)[0].to_dicts())) <= 1
