"""A local clock, the case of an id and the digits of a long code hold wherever a model runs."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from steelyard import RareEventClassifier, load
from tests.model.export.helpers import assert_same_answers, run_onnx, session_of, sql_answers

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
IDS, CODES = ["7Kp4xQa", "7Kp4xQA", "7kP4xqa"], [2**62, 2**62 + 1]


def rows(n_rows, n_days):
    rng = np.random.default_rng(n_rows)
    at = pl.from_epoch(pl.Series(1_704_067_200 + 900 * rng.integers(0, 96 * n_days, n_rows)))
    at = at.dt.replace_time_zone("UTC").dt.convert_time_zone("America/New_York")
    X = pl.DataFrame({"at": at, "key": rng.choice(IDS, n_rows), "code": rng.choice(CODES, n_rows)})
    risks = (at.dt.hour() < 6, at.dt.weekday() == 7, X["key"] == IDS[1], X["code"] == CODES[1])
    chance = 1 / (1 + np.exp(4 - 2 * np.sum([risk.to_numpy() for risk in risks], axis=0)))
    return X, (rng.random(n_rows) < chance).astype(int)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    found, path = {}, tmp_path_factory.mktemp("zones") / "m.steelyard"
    for name in ("scorecard", "logistic"):
        model = RareEventClassifier(model=name, treatment="none", random_state=0, n_jobs=1)
        model.fit(*rows(1500, 60), time=False).save(path)
        found[name] = load(path)
    return found


@pytest.fixture(scope="module")
def new():
    X = rows(200, 700)[0]
    return X.with_columns(key=X["key"].scatter([0, 1], ["7KP4XQA", "7kp4xqa"]))


@pytest.mark.parametrize("name", ["scorecard", "logistic"])
def test_onnx_and_single_rows_agree(name, models, new, tmp_path):
    model = models[name]
    assert_same_answers(model, new, *run_onnx(session_of(model, tmp_path), new))
    single = [
        model.decide(row)["probability"]
        for row in new.drop("code").with_columns(new["code"].cast(pl.String)).to_dicts()
    ]
    np.testing.assert_allclose(single, model.predict_proba(new)[:, 1], atol=1e-9)


@pytest.mark.slow
def test_sql_agrees(models, new, database):
    model = models["scorecard"]
    result = database.fill(new).run(model.to_sql(dialect=database.dialect))
    assert_same_answers(model, new, *sql_answers(model, result))


def test_a_reason_gives_the_local_time(models):
    at = dt.datetime(2024, 7, 10, 7, 30, tzinfo=dt.UTC)
    row = pl.DataFrame({"at": [at], "key": IDS[0], "code": CODES[0]})
    assert "03:30" in " ".join(models["scorecard"].explain(row).reasons(3)[0])
