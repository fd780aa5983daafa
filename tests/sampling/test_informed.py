import sys

import numpy as np
import pytest
from scipy.optimize import brentq, minimize
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from steelyard._sampling.algorithms.informed import N_LEVELS, draw_by_chance, level_chances
from steelyard.exceptions import InvalidParameterError, SteelyardWarning
from steelyard.under_sampling import InformedUnderSampler
from tests.tables import blobs, counts

COEFFICIENTS = np.array([-6.0, 1.5, -1.0, 0.0])


def logistic_table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, (rng.random(n_rows) < expit(COEFFICIENTS[0] + X @ COEFFICIENTS[1:])).astype(int)


class FixedPilot(BaseEstimator):
    """Learns nothing, so that every draw has the same chances."""

    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        return expit(np.outer(2 * X[:, 0] - 1, [-1, 1]))


@pytest.mark.parametrize("total", [1, 40, 900, 1999])
@pytest.mark.parametrize("uniform_share", [0.1, 1])
def test_the_chances_are_those_found_by_bisection(total, uniform_share):
    levels = np.random.default_rng(0).integers(3, 90, 2000)
    scores = 0.5 ** (levels / 8)
    t = (1 - uniform_share) * scores / scores.mean() + uniform_share
    scale = brentq(lambda scale: np.minimum(1, scale * t).sum() - total, 0, 1e3)
    found = level_chances(np.bincount(levels, minlength=N_LEVELS), total, uniform_share)
    np.testing.assert_allclose(found[levels], np.minimum(1, scale * t), rtol=1e-6)


def test_a_draw_gives_every_row_its_chance_and_every_cell_its_share():
    rng = np.random.RandomState(0)
    levels, cell = rng.randint(40, size=200), rng.randint(6, size=200)
    chances = level_chances(np.bincount(levels, minlength=N_LEVELS), 90, 0.1)[levels]
    assert (chances == 1).any()
    times = np.zeros(200)
    for first in (np.arange(2000) + 0.5) / 2000:
        drawn = draw_by_chance(chances, cell, 90, first, rng)
        assert len(set(drawn)) == 90
        assert (np.abs(np.bincount(cell[drawn]) - np.bincount(cell, chances)) < 1).all()
        times[drawn] += 1
    assert (np.abs(times / 2000 - chances) <= 4.5 * np.sqrt(chances * (1 - chances) / 2000)).all()


def test_frequencies_of_inclusion_match_the_stated_chances():
    X, y = blobs((120, 15))
    sampler, times = (
        InformedUnderSampler(sampling_strategy=0.5, pilot=FixedPilot(), n_components=2),
        0,
    )
    for seed in range(300):
        sampler.set_params(random_state=seed).fit_resample(X, y)
        times += np.bincount(sampler.sample_indices_, minlength=135)
    chances = sampler.plan_.inclusion
    assert np.bincount(y, chances) == pytest.approx([30, 15])
    assert chances[y == 0].min() >= 0.1 * 30 / 120
    assert chances[y == 0].max() > 10 * chances[y == 0].min()
    assert (np.abs(times / 300 - chances) <= 4.5 * np.sqrt(chances * (1 - chances) / 300)).all()
    np.testing.assert_array_equal(sampler.chances_, chances[sampler.sample_indices_])
    np.testing.assert_array_equal(sampler.sample_weight_, 1 / sampler.chances_)


@pytest.mark.parametrize("pilot", ["lightgbm", "forest", LogisticRegression()])
def test_offsets_and_weights_recover_a_logistic_model(pilot):
    X, y = logistic_table(60_000)
    sampler = InformedUnderSampler(sampling_strategy=0.5, pilot=pilot, random_state=0)
    X_new, y_new = sampler.fit_resample(X, y)
    assert counts(y_new) == {0: 2 * y.sum(), 1: y.sum()}

    def fit(X, y, offsets, weights):
        design, signs = np.column_stack([np.ones(len(X)), X]), 1 - 2 * y
        return minimize(
            lambda beta: np.sum(weights * np.logaddexp(0, signs * (design @ beta + offsets))),
            np.zeros(4),
        ).x

    unseen, _ = logistic_table(60_000, seed=1)
    rate = expit(COEFFICIENTS[0] + unseen @ COEFFICIENTS[1:]).mean()
    for correction in ((sampler.log_odds_offset_, 1), (0, sampler.sample_weight_)):
        found = fit(X_new, y_new, *correction)
        assert found == pytest.approx(COEFFICIENTS, abs=0.2)
        assert expit(found[0] + unseen @ found[1:]).mean() == pytest.approx(rate, rel=0.1)
    assert abs(fit(X_new, y_new, 0, 1)[1] - COEFFICIENTS[1]) > 0.5


def test_no_row_is_scored_by_a_pilot_that_saw_it():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 2)), np.arange(1000) % 10 == 0
    sampler = InformedUnderSampler(pilot=KNeighborsClassifier(1), random_state=0)
    y_new = sampler.fit_resample(X, y)[1]
    offsets = sampler.log_odds_offset_[y_new]
    assert np.mean(offsets == offsets.min()) < 0.3


def test_the_offset_is_of_the_greater_label_or_of_each_class():
    X, y = blobs((150, 20))
    sampler = InformedUnderSampler(pilot=FixedPilot(), random_state=0)
    y_new = sampler.fit_resample(X, np.array(["usual", "odd"])[y])[1]
    common = y_new == "usual"
    np.testing.assert_allclose(sampler.log_odds_offset_[common], np.log(sampler.chances_[common]))

    y_new = sampler.fit_resample(*blobs((150, 90, 20)))[1]
    assert counts(y_new) == {0: 20, 1: 20, 2: 20}
    np.testing.assert_allclose(sampler.log_odds_offset_[range(60), y_new], np.log(sampler.chances_))
    assert not sampler.log_odds_offset_[:, 2].any()


@pytest.mark.parametrize(
    ("sizes", "strategy", "expected"),
    [
        ((50, 1), "auto", {0: 1, 1: 1}),
        ((2, 1), "auto", {0: 1, 1: 1}),
        ((30, 30), "auto", {0: 30, 1: 30}),
        ((50, 20, 9), {0: 0, 1: 5}, {1: 5, 2: 9}),
        ((9, 9), {0: 0, 1: 0}, {}),
    ],
)
def test_tiny_and_empty_classes(sizes, strategy, expected):
    sampler = InformedUnderSampler(sampling_strategy=strategy, random_state=0)
    assert counts(sampler.fit_resample(*blobs(sizes))[1]) == expected
    assert np.isfinite(sampler.log_odds_offset_).all()


def test_without_lightgbm_there_is_a_way_out(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    X, y = blobs()
    with pytest.raises(InvalidParameterError, match=r"OpenMP.*pilot='forest'"):
        InformedUnderSampler(pilot="lightgbm").fit_resample(X, y)
    with pytest.warns(SteelyardWarning, match="OpenMP.*A forest is the pilot"):
        found = InformedUnderSampler(random_state=0).fit_resample(X, y)[0]
    expected = InformedUnderSampler(pilot="forest", random_state=0).fit_resample(X, y)[0]
    np.testing.assert_array_equal(found, expected)
