"""The commands, the plot and the report."""

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from scipy.special import logit

from steelyard import load
from steelyard._features.preparing import prepare
from steelyard._features.schema_learning import ColumnOptions
from steelyard._model.explain.effects import column_effects
from steelyard._training import candidates as _candidates
from steelyard.exceptions import InvalidParameterError
from steelyard.plot import ReasonsDisplay
from tests.app.cli.conftest import steelyard as steelyard
from tests.classifier.tables import normal_rows, quick
from tests.model.explain.tables import payments

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
FIT = "fit payments.csv --target fraud --drop customer --jobs 1 -o m"


def test_score_and_explain_give_the_reasons_of_python(steelyard):
    table = pl.read_csv("payments.csv").rename({"amount": "=amount"})
    table.write_csv("payments.csv")
    steelyard(f"{FIT} --model logistic --method none")
    assert steelyard("score m payments.csv -o s.csv --reasons 2").status == 0
    scored, why = pl.read_csv("s.csv"), load("m").explain(table)
    assert scored.columns[-3:] == ["decision", "reason_1", "reason_2"]
    written = scored.select("decision", "reason_1", "reason_2").rows()
    for (decision, *reasons), expected in zip(written, why.reasons(2), strict=True):
        guarded = ["'" + words if words.startswith("=") else words for words in expected]
        assert list(filter(None, reasons)) == (guarded if decision else [])
    assert scored["reason_1"].str.starts_with("'=amount ").any()

    row = scored["probability"].arg_max()
    found = steelyard(f"explain m payments.csv --row {row + 1} --json").json
    assert found["probability"] == pytest.approx(scored["probability"][row])
    assert {each["column"]: each["log_odds"] for each in found["contributions"]} == pytest.approx(
        dict(zip(why.columns, why.values[row], strict=True))
    )
    assert why.reasons(1)[row][0] in steelyard(f"explain m payments.csv --row {row + 1}").out
    assert "Members" in steelyard("explain m").out
    for line, fault in {
        "explain m payments.csv": "both FILE and --row",
        "explain m --row 1": "both FILE and --row",
        "explain m payments.csv --row 401": "the table has 400 rows",
        "explain m payments.csv --row 1 --class 2": "no class '2'",
    }.items():
        outcome = steelyard(line)
        assert (outcome.status, fault in outcome.err) == (2, True)


def test_a_scorecard_is_printed_whole_beside_what_it_costs(steelyard, monkeypatch):
    monkeypatch.setattr(_candidates, "_default_models", lambda: ["logistic", "spline-logistic"])
    monkeypatch.setattr(_candidates, "_rebalanced", lambda *_: [])
    blend = steelyard(f"{FIT} --json").json["metrics"]["average_precision"]
    fitted = steelyard(f"{FIT} --model scorecard")
    assert f"the default blend has average precision {blend:.3f} and the scorecard" in fitted.out
    card, printed = steelyard("explain m --json").json["scorecard"], steelyard("explain m").out
    page = load("m").to_html()
    assert card["terms"]
    for term in card["terms"]:
        for band in term["bands"]:
            assert f"{band['log_odds'][0]:+.3f}" in printed
            assert band["label"] in page


def test_the_waterfall_ends_at_the_rows_log_odds():
    plt.switch_backend("agg")
    X, y = payments(400)
    model = quick().fit(X, y)
    display = ReasonsDisplay.from_explanation(model.explain(X[:3]), 2, max_columns=4)
    first, *_, last = display.bars_
    assert first.get_x() == pytest.approx(display.base)
    assert last.get_x() + last.get_width() == pytest.approx(logit(model.predict_proba(X)[2, 0]))
    assert display.ax_.get_yticklabels()[-1].get_text() == "3 other columns"
    assert ReasonsDisplay.from_estimator(model, X[2:3]).contributions == display.contributions
    with pytest.raises(InvalidParameterError, match="has 3 rows"):
        ReasonsDisplay(model.explain(X[:3]), 3)
    plt.close("all")


def test_effects_follow_the_true_slope():
    X, y = normal_rows(4000)
    model, problem = quick().fit(X, y)._model, prepare(X, y, ColumnOptions()).problem
    telling, noise = column_effects(model, problem, [0, 1], 1, 1)
    inner = telling.bands[1:-1]
    middles = [X[(X[:, 0] >= band.low) & (X[:, 0] < band.high), 0].mean() for band in inner]
    slope = np.polyfit(middles, [band.log_odds[0] for band in inner], 1)[0]
    assert slope == pytest.approx(2, abs=0.3)
    assert max(abs(band.log_odds[0]) for band in noise.bands) < 0.4


def test_the_report_shows_effects_as_text():
    X, y = payments(1500)
    page = quick().fit(X, y).to_html(X=X, y=y)
    effects = page.split('<section id="effects">')[1].split("</section>")[0]
    assert "amount" in effects
    assert "it&#39;s &lt;b&gt;" in effects
    assert "nan" not in effects
