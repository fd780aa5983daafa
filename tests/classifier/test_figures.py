"""A summary's figures are those that new rows give, also after saving."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import matthews_corrcoef

from steelyard import RareEventClassifier, load
from steelyard.decision import MinRecall

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")


def fit(X, y, goal="mcc", groups=None, **options):
    quick = {"model": "logistic", "treatment": "none", "n_jobs": 1, "random_state": 0}
    return RareEventClassifier(goal, **quick, **options).fit(X, y, groups=groups)


def table(seed, n, slope=0.8, intercept=-3.4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, (rng.random(n) < expit(slope * X[:, 0] + intercept)).astype(int)


def test_the_reported_mcc_is_that_of_new_rows(tmp_path):
    (new, truth), excess = table(99, 10_000), []
    for seed in range(10):
        model = fit(*table(seed, 600))
        said = model.summary_.goal.measures["mcc"].value
        excess.append(said - matthews_corrcoef(truth, model.predict(new)))
    assert abs(np.mean(excess)) < 0.04
    model.with_goal("prior").save(tmp_path / "m")
    assert load(tmp_path / "m").with_goal("mcc").summary_.goal == model.summary_.goal


def test_offsets_for_many_classes_find_nothing_in_noise():
    figures = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        model = fit(rng.normal(size=(200, 4)), rng.integers(4, size=200))
        figures.append(model.summary_.goal.measures["mcc"].value)
    assert np.mean(figures) < 0.04


def test_intervals_and_saved_counts_are_of_groups(tmp_path):
    (X, y), who = table(0, 600, 2, -1.5), np.repeat(np.arange(600), 9)
    jitter = np.random.default_rng(0).normal(0, 1e-3, (len(who), 4))
    single, grouped = fit(X, y, "prior"), fit(X[who] + jitter, y[who], "prior", groups=who)
    for name in ("recall", "precision", "alert_rate", "mcc"):
        one, many = (model.summary_.goal.measures[name] for model in (single, grouped))
        assert many.high - many.low == pytest.approx(one.high - one.low, rel=0.2)
    grouped.save(tmp_path / "m")
    promised = [m.with_goal(MinRecall(0.9)) for m in (single, load(tmp_path / "m"))]
    one, many = (model.summary_.goal.measures["recall"].value for model in promised)
    assert many == pytest.approx(one, abs=0.015)


def test_every_figure_is_on_the_scale_of_a_stated_prevalence():
    summary = fit(*table(0, 2000, 2, -1.5), prevalence=0.01).summary_
    precision = summary.metrics["average_precision"]
    assert precision < 0.4
    assert summary.candidates[0].average_precision == pytest.approx(precision, abs=0.01)
    assert summary.candidates[0].log_loss == pytest.approx(summary.metrics["log_loss"], abs=0.005)
    assert f"{precision:.3f}" in summary.explanation
    assert summary.curve[-1]["precision"] == pytest.approx(0.01)
