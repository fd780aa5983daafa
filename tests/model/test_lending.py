"""A scorecard with monotonic bands, the user's edges, special codes and points."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.base import clone

from steelyard import load
from steelyard.exceptions import InvalidParameterError
from tests.classifier.tables import quick
from tests.model.test_equation import from_the_text

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
SHAPED = {
    "monotonic": {"age": 1, "months": "down"},
    "bands": {"income": [20_000, 40_000, 60_000]},
    "special": {"months": [-1, 24.1, 999]},
}


def loans(n_rows, seed=0):
    """The risk has a U in age, and falls with months, whose codes -1 and 999 go against that."""
    rng = np.random.default_rng(seed)
    months = rng.integers(60, size=n_rows) + 0.0
    code = rng.choice([np.nan, -1, 24.1, 999], n_rows, p=[0.76, 0.08, 0.08, 0.08])
    by_months = np.select([code == -1, code == 999, code == 24.1], [-2, 1.5, -0.6], -0.03 * months)
    X = pd.DataFrame(
        {
            "age": np.where(rng.random(n_rows) < 0.05, np.nan, rng.integers(18, 80, n_rows)),
            "months": np.where(np.isnan(code), months, code),
            "income": rng.uniform(5_000, 90_000, n_rows).round(),
            "owner": rng.integers(2, size=n_rows),
            "purpose": rng.choice(["car", "home", "study"], n_rows),
        }
    )
    log_odds = 0.06 * (X.age.fillna(50) - 38).abs() + by_months - X.owner - (X.income > 40_000)
    return X, np.where(rng.random(n_rows) < expit(log_odds - 1.5), "bad", "good")


@pytest.fixture(scope="module")
def fitted():
    return quick(model="scorecard", **SHAPED).fit(*loans(4000))


def test_the_bands_are_as_asked(fitted):
    terms = {term.column: term for term in fitted.formula().terms}
    assert [band.high for band in terms["income"].bands] == [20_000, 40_000, 60_000, None]
    assert [band.label for band in terms["owner"].bands] == ["no", "yes"]
    special = {band.code: band.log_odds[0] for band in terms["months"].special}
    ordinary = [band.log_odds[0] for band in terms["months"].bands]
    assert special[-1] < max(ordinary) - 1
    assert special[999] > max(ordinary) + 1
    assert list(special) == [-1, 24.1, 999]
    assert sum(line.share for line in terms["months"].lines) == pytest.approx(1)


@pytest.mark.parametrize("labels", [("bad", "good"), (1, 0)])
def test_the_risk_follows_the_monotonic_directions(labels):
    X, y = loans(2000)
    y, row = np.where(y == "bad", *labels), X[:1].to_dict("records")[0]

    def steps(model, column, values):
        risks = model.predict_proba(pd.DataFrame(row | {column: values}))
        return np.diff(risks[:, list(model.classes_).index(labels[0])])

    free, model = (quick(model="scorecard", **own).fit(X, y) for own in ({}, SHAPED))
    assert steps(free, "age", np.arange(18, 80)).min() < 0
    rises, falls = steps(model, "age", np.arange(18, 80)), steps(model, "months", np.arange(60))
    assert rises.min() == 0 < rises.max()
    assert falls.min() < 0 == falls.max()


def test_the_printed_card_and_its_points_give_the_probabilities(fitted, tmp_path):
    fitted.save(tmp_path / "m")
    model, new = load(tmp_path / "m"), loans(300, 1)[0]
    assert clone(model).get_params()["special"] == SHAPED["special"]
    text, expected = str(model.formula((600, 50, 20))), logit(fitted.predict_proba(new)[:, 0])
    # Each of the six lines is rounded to three decimals, or to a whole number of points.
    assert from_the_text(text, new) == pytest.approx(expected, abs=0.003)
    assert "1 / (1 + 50 × 2^((total - 600) / 20))" in " ".join(text.split())
    points = 600 + 20 * np.log2(np.exp(-expected) / 50)
    assert from_the_text(text, new, "points") == pytest.approx(points, abs=3)


def test_every_way_of_scoring_knows_the_special_codes(fitted, tmp_path):
    from tests.model.export import helpers

    new = loans(100, 1)[0].dropna()
    expected = fitted.predict_proba(new)[:, 0]
    assert [fitted.decide(row)["probability"] for row in new.to_dict("records")] == list(expected)
    assert (fitted.predict_proba(new.astype({"months": np.float32}))[:, 0] == expected).all()
    rows = pl.from_pandas(new)
    assert helpers.run_onnx(helpers.session_of(fitted, tmp_path), rows)[0] == pytest.approx(
        expected
    )
    in_sql = helpers.run_sql("sqlite", fitted.to_sql(), rows)["probability"]
    assert in_sql == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "forest", "monotonic": {"age": 1}}, "Only a scorecard takes monotonic"),
        ({"monotonic": {"agee": 1}}, "Did you mean 'age'"),
        ({"monotonic": {"age": 2}}, "'up' or 1"),
        ({"monotonic": {"purpose": 1}}, "is for numbers"),
        ({"monotonic": [1, 0, -1]}, "must be a dict"),
        ({"bands": {"age": [40, np.nan]}}, "finite numbers"),
        ({"bands": {"age": [40]}, "drop": ["age"]}, "it was dropped"),
        ({"special": ["none"]}, "finite numbers"),
    ],
)
def test_what_cannot_be_met_is_refused(options, message):
    with pytest.raises(InvalidParameterError, match=message):
        quick(**{"model": "scorecard"} | options).fit(*loans(200))


@pytest.mark.parametrize("points", [(600, 50), (600, 0, 20), (600, 50, np.nan), "600,50,20"])
def test_bad_points_are_refused(fitted, points):
    with pytest.raises(InvalidParameterError, match="three numbers"):
        fitted.formula(points)
