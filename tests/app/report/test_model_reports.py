import html
import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from steelyard.classifier import RareEventClassifier, load
from steelyard.decision import Costs
from steelyard.exceptions import SteelyardError
from tests.app.report.helpers import signal_and_noise, text_of

X, y = signal_and_noise(1600)
FIT = "fit in.csv --target fraud --drop customer --model logistic --method none --jobs 1 -o m.zip"


def quick_model(*goal, **options):
    quick = {"model": "logistic", "treatment": "none", "n_jobs": 1, "random_state": 0}
    return RareEventClassifier(*goal, **quick | options)


@pytest.fixture(scope="module")
def model():
    return quick_model(Costs(false_alarm=2, miss=9)).fit(X, y)


def tile(page, name):
    return float(re.search(rf'id="{name}">([\d,.]+)<', page)[1].replace(",", ""))


def test_the_slider_starts_at_the_models_rule_and_costs(model):
    page, truth = model.to_html(), y[model.held_out_rows_] == 1
    flags = model.held_out_proba_[:, 1] > 2 / 11
    assert tile(page, "catches") == (flags & truth).sum()
    assert tile(page, "cost") == 2 * (flags & ~truth).sum() + 9 * (~flags & truth).sum()
    assert f"catches {flags[truth].mean():.1%} of the cases" in text_of(page, "verdict")


def test_a_loaded_model_offers_only_exact_cuts(model, tmp_path):
    model.save(tmp_path / "m.zip")
    loaded = load(tmp_path / "m.zip")
    view = json.loads(html.unescape(re.search("data-view='(.*?)'", loaded.to_html())[1]))
    flags = model.held_out_proba_[:, 1] > np.array(view["thresholds"])[:, None]
    assert len(flags) > 100
    assert view["tp"] == (flags @ y[model.held_out_rows_]).tolist()
    assert view["fp"] == (flags @ (1 - y[model.held_out_rows_])).tolist()
    with pytest.raises(SteelyardError, match="loaded model"):
        loaded.to_html(by=y)


@pytest.mark.parametrize("holdout", ["auto", 0.3])
def test_columns_are_judged_on_rows_that_the_model_has_not_seen(holdout):
    """On its training rows, a forest would seem to need the noise too."""
    forest = quick_model(model="forest", holdout=holdout).fit(X[:800], y[:800])
    text = text_of(forest.to_html(X=X[:800], y=y[:800]), "columns").replace("−", "-")
    losses = re.findall(r"column (\d) \S+ (\S+) to", text)
    assert [name for name, low in losses if float(low) > 0] == ["2"]
    assert ("twin" in text) == (holdout == "auto")


def test_subgroups_of_a_model_use_its_decisions(model):
    side = np.where(X[:, 0] > 0, "east", "west")
    cases = ((side == "east") & (y == 1))[model.held_out_rows_]
    recall = (model.held_out_proba_[cases, 1] > model.threshold_).mean()
    expected = f"east {cases.sum()} of {(side == 'east').sum()} {recall:.1%}"
    assert expected in text_of(model.to_html(by=side), "subgroups")


def test_a_model_of_noise_is_not_advised(model):
    assert "Do not act" in quick_model("prior").fit(X[:, :1], y).to_html()
    assert "Do not act" not in model.to_html()


def test_many_classes_and_costs_by_row():
    labels = np.where(np.arange(len(y)) % 5 == 1, 2, y)
    page = quick_model().fit(X, labels).to_html(X=X, y=labels, by=0)
    assert re.findall("<option>(.*?)<", page) == ["class 1", "class 2", "class 0"]
    table = pl.DataFrame({"signal": X[:, 2], "amount": np.exp(X[:, 0] + 3)})
    by_row = quick_model(Costs(review=3, miss="amount")).fit(table, y)
    assert "no single threshold" in text_of(by_row.to_html(X=table, y=y, by="amount"))
    with pytest.raises(SteelyardError, match="Pass X and y"):
        by_row.to_html(by=y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"by": "region"}, "keeps no rows"), ({"X": X}, "both"), ({"X": X, "y": 1 - y}, "same rows")],
)
def test_bad_arguments_are_explained(model, arguments, message):
    with pytest.raises(SteelyardError, match=message):
        model.to_html(**arguments)


def test_notebooks_show_the_result_once_there_is_one(model):
    assert model.summary_.explanation in text_of(model._repr_mimebundle_()["text/html"])
    assert "sk-container" in quick_model()._repr_mimebundle_()["text/html"]
    assert "sk-container" in quick_model()._repr_html_()


def test_fit_and_check_write_reports(run, payments):
    assert run(f"{FIT} --report m.zip")[0] == 2
    assert run(f"{FIT} --report fit.html --by channel")[0] == 0
    order = ["verdict", "data", "comparison", "threshold", "subgroups", "columns", "reproduce"]
    sections = re.findall(r'<section id="(\w+)"', Path("fit.html").read_text("utf-8"))
    assert sections == [*order[:3], "effects", *order[3:]]

    newer = payments.with_columns(pl.col("amount") * 20)
    newer.write_csv("new.csv")
    assert run("check m.zip new.csv --report m.zip")[0] == 2
    assert run("check m.zip new.csv --report check.html --by channel,customer")[0] == 1
    page = Path("check.html").read_text("utf-8")
    assert re.findall(r'<section id="(\w+)"', page) == order
    assert "Column 'amount' has drifted" in text_of(page, "verdict")
    assert tile(page, "alerts") == (load("m.zip").predict(newer) == 1).sum()
    assert not re.search(r"C\d{5}", page)

    payments.drop("fraud").write_csv("new.csv")
    assert run("check m.zip new.csv --report check.html --by channel")[0] == 0
    text = text_of(Path("check.html").read_text("utf-8"))
    assert "the goal could not be checked" in text
    assert f"phone {(payments['channel'] == 'phone').sum()} " in text
    assert "Recall" not in text
