import re

import numpy as np
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsClassifier

import steelyard
from steelyard.decision import Costs
from steelyard.exceptions import SteelyardError
from steelyard.under_sampling import RandomUnderSampler
from tests.app.report.helpers import quick_study, signal_and_noise, text_of

X, y = signal_and_noise()
LIMIT = 2_000_000


@pytest.fixture(scope="module")
def page(study):
    return study.to_html(by="channel")


def test_sections_come_in_order(page, study):
    order = ["verdict", "data", "comparison", "threshold", "subgroups", "columns", "reproduce"]
    assert re.findall(r'<section id="(\w+)"', page) == order
    assert study.finding in text_of(page, "verdict")
    assert study.advice in text_of(page, "verdict")
    for result in study:
        span = result.metrics["average_precision"]
        assert f"{span.mean:.3f} {span.low:.3f} to {span.high:.3f}" in text_of(page, "comparison")


def test_noise_gives_no_winner_and_scores_are_not_called_probabilities(page, study):
    assert study.winner is None
    assert "No treatment clearly beats doing nothing" in page
    assert "▲" not in page
    assert "probabilit" not in text_of(page, "threshold")


def test_a_win_that_only_moves_the_threshold_is_not_advised():
    study = quick_study(*signal_and_noise(2000), metric="recall")
    assert study.winner == "weights"
    assert f"How the untreated {study.advised.model} model finds" in text_of(study.to_html(by=0))


def test_a_true_winner_leads():
    ring = np.random.default_rng(0).normal(size=(900, 2))
    study = quick_study(ring, np.hypot(*ring.T) < 0.5, [("near", KNeighborsClassifier())])
    page = study.to_html()
    assert "near beats doing nothing" in page
    assert re.findall("<option>(.*?)<", page) == ["near", "none"]


def test_the_call_shown_repeats_the_study(page, study, payments):
    call = re.search(r"steelyard\.compare\(.*\)", text_of(page, "reproduce"))[0]
    names = {"X": payments.drop("fraud", "customer"), "y": payments["fraud"]}
    again = eval(call.removesuffix(")") + "n_jobs=1)", {"steelyard": steelyard, **names})
    assert again.to_html(by="channel") == page


def test_a_goal_gets_its_table_and_sets_the_prices():
    study = quick_study(X, y, goal=Costs(false_alarm=3, miss=70))
    page = study.to_html()
    assert f"weights {study['weights'].goal['cost'].mean:.3f}" in text_of(page, "comparison")
    assert "a miss costs 70" in text_of(page, "comparison")
    assert re.findall(r'-price" [^>]*value="(\d+)"', page) == ["3", "70"]
    assert "goal=Costs(false_alarm=3, miss=70)" in text_of(page, "reproduce")


def test_holds_no_cells(payments):
    table = payments.drop("fraud").with_columns(ref=pl.format("R-{}", pl.int_range(pl.len())))
    page = quick_study(table, payments["fraud"], []).to_html(by=["customer", "ref", "date"])
    assert not re.search(r"C\d{5}|R-\d|\d\d:\d\d", page)
    assert text_of(page).count("Not shown") == 2
    assert "looks like an id" in text_of(page, "data")


def test_margins_have_no_calibration_and_skipped_methods_say_why():
    study = quick_study(X, y, ["threshold", "weights"], model="svm")
    page = study.to_html()
    assert "gives margins" in text_of(page)
    assert study.skipped[0].reason in text_of(page)
    views = dict(zip(re.findall("<option>(.*?)<", page), page.split("data-view=")[1:], strict=True))
    assert {"none", "weights"} <= views.keys()
    for name, view in views.items():  # The advised model may be another, with probabilities.
        assert ('data-chart="calibration"' in view) == (study[name].model != "svm")


def test_subgroups_follow_their_rows_past_zero_weights():
    weights = np.where(np.arange(400) < 100, 0, 0.001)
    side = np.where(np.arange(400) < 160, "early", "late")
    text = text_of(quick_study(X, y, sample_weight=weights).to_html(by={"when": side}), "subgroups")
    assert "early 7 of 60 " in text
    assert "late 30 of 240 " in text


def test_folds_in_time_count_only_the_rows_tested():
    study = quick_study(X, y, time=np.arange(400))
    tested = sum(len(fold.test.rows) for fold in study._scores["none"])
    assert tested < 400
    assert f"Each of these {tested} rows" in text_of(study.to_html())


@pytest.mark.slow
def test_many_classes_stay_under_the_limit():
    rng = np.random.default_rng(0)
    labels = np.arange(2800) % 70
    table = rng.normal(size=(70, 3))[labels] + rng.normal(size=(2800, 3))
    page = quick_study(table, labels, []).to_html()
    assert "the rarest 40 of 70" in text_of(page)
    assert len(page.encode()) < LIMIT


def test_many_methods_stay_under_the_limit():
    methods = [(f"{n} " + "长" * 300, RandomUnderSampler(random_state=n)) for n in range(42)]
    page = quick_study(*signal_and_noise(3000), methods, folds=2).to_html()
    assert page.count("<option>") == 40
    assert "41 长" in text_of(page, "comparison")
    assert len(page.encode()) < LIMIT


def test_writes_what_it_returns(study, page, tmp_path):
    assert study.to_html(tmp_path / "report.html", by="channel") is None
    assert (tmp_path / "report.html").read_bytes() == page.encode()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "chanel"}, "'channel'"),
        ({"by": np.zeros(7)}, "by has 7"),
        ({"path": "no/such/folder.html"}, "does not exist"),
        ({"path": 3}, "name of a file"),
    ],
)
def test_bad_arguments_are_explained(study, arguments, message):
    with pytest.raises(SteelyardError, match=message):
        study.to_html(**arguments)


def test_the_notebook_form_is_small_and_inert(study):
    card = study._repr_html_()
    assert study.finding in text_of(card)
    assert all(f">{result.name}<" in card for result in study)
    assert len(card) < 6000
    assert not re.search("<(script|style)", card)
