"""The commands for a model to publish."""

import polars as pl
import pytest

from steelyard import load
from tests.model.test_lending import loans

FIT = "fit loans.csv --target status -o m --jobs 1 --time-budget 0.01 --model"


@pytest.fixture
def rows(steelyard):
    X, y = loans(1200)
    X.assign(status=y).to_csv("loans.csv", index=False)
    return X


def test_a_scorecard_with_bands_points_and_intervals(steelyard, rows):
    shaped = "--monotonic age=up --monotonic months=down --bands Age=40,65 --special -1,999"
    assert steelyard(f"{FIT} scorecard {shaped}").status == 0
    model = load("m")
    assert (model.monotonic, model.bands) == ({"age": 1, "months": -1}, {"age": [40, 65]})
    card = steelyard("explain m --points 600,50,20 --json").json["scorecard"]
    assert card == model.formula((600, 50, 20)).to_dict()
    printed = steelyard("explain m --points 600,50,20").out
    assert all(words in printed for words in ("points", "40 to under 65", "exactly 999"))
    assert steelyard("score m loans.csv -o out.csv --interval").status == 0
    ends = pl.read_csv("out.csv")["probability_low", "probability_high"].to_numpy()
    assert ends == pytest.approx(model.predict_interval(rows))
    assert "like 600,50,20" in steelyard("explain m --points many").err
    assert "like age=up" in steelyard(f"{FIT} scorecard --monotonic age").err


def test_an_equation_is_printed_in_json_and_in_the_report(steelyard, rows, tmp_path):
    assert steelyard(f"{FIT} equation --report r.html").status == 0
    formula, described = load("m").formula(), steelyard("explain m --json").json
    assert (described["equation"], described["scorecard"]) == (formula.to_dict(), None)
    printed, page = steelyard("explain m").out, (tmp_path / "r.html").read_text(encoding="utf-8")
    for term in formula.terms:
        for line in term.curve.coefficients if term.curve else ():
            assert line.figures[0] in printed
            assert line.figures[0] in page
    assert "The equation" in page
    assert "95% interval" in printed
    assert "Only a scorecard" in steelyard("explain m --points 600,50,20").err


def test_another_model_refuses_an_interval_before_it_writes(steelyard, rows, tmp_path):
    steelyard(f"{FIT} logistic --method none")
    refused = steelyard("score m loans.csv -o out.csv --interval")
    assert refused.status
    assert "--model equation" in " ".join(refused.err.split())
    assert not (tmp_path / "out.csv").exists()
