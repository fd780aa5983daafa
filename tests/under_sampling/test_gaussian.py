from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.datasets import make_blobs, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from steelyard._sampling.algorithms.gaussian_pool import resemblance
from steelyard._sampling.algorithms.systematic import _Family, deal_from_cells, draw_from_cells
from steelyard.exceptions import ComponentLimitWarning
from steelyard.under_sampling import GaussianUnderSampler, RandomUnderSampler
from tests.tables import blobs, counts

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.ComponentLimitWarning")


def three_gaussians():
    centres = [[0, 0], [8, 8], [-6, -6], [4, 4]]
    X, blob = make_blobs([900, 500, 100, 130], centers=centres, random_state=0)
    # Equal spreads in both columns keep the blobs round once they are standardised.
    return X, (blob == 3).astype(int)


def coordinates(gus, X):
    return (X - gus.projections_[0].centre) @ gus.projections_[0].axes


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_the_mixture_and_its_criteria_are_scikit_learns(covariance_type):
    X, y = three_gaussians()
    gus = GaussianUnderSampler(n_components="bic", covariance_type=covariance_type, random_state=0)
    gus.fit_resample(X, y)
    Z, ours = coordinates(gus, X[y == 0]), gus.mixtures_[0]
    theirs = GaussianMixture(3, covariance_type=covariance_type, reg_covar=1e-3, random_state=0)
    assert gus.n_components_ == {0: 3}
    assert list(gus.criteria_[0]) == list(range(1, 11))
    assert gus.criteria_[0][3] == pytest.approx(ours.bic(Z), rel=1e-5)
    assert gus.aic_[0][3] == pytest.approx(ours.aic(Z), rel=1e-5)
    assert ours.score(Z) == pytest.approx(theirs.fit(Z).score(Z), abs=1e-3)


def test_cells_are_components_and_chi_squared_intervals():
    X, y = three_gaussians()
    gus = GaussianUnderSampler(n_components=3, n_intervals=7, random_state=0)
    gus.fit_resample(np.column_stack([X, X.sum(axis=1), np.ones(len(y))]), y)
    Z = coordinates(gus, np.column_stack([X, X.sum(axis=1), np.ones(len(y))])[y == 0])
    mixture, component = gus.mixtures_[0], gus.mixtures_[0].predict(Z)
    gaps = Z - mixture.means_[component]
    squared = np.einsum("ni,nij,nj->n", gaps, np.linalg.inv(mixture.covariances_)[component], gaps)
    assert Z.shape[1] == 2
    assert_array_equal(
        gus.cells_[0], np.column_stack([component, stats.chi2.cdf(squared, 2) * 7 // 1])
    )


@pytest.mark.parametrize("draw", ["spread", "guided", "random"])
@pytest.mark.parametrize("size", [1, 130, 1100])
def test_each_cell_gets_its_share_and_the_total_is_exact(draw, size):
    X, y = three_gaussians()
    gus = GaussianUnderSampler({0: size}, draw=draw, random_state=0)
    assert counts(gus.fit_resample(X, y)[1]) == {0: size, 1: 130}
    cell = gus.cells_[0] @ [10, 1]
    drawn = np.isin(np.flatnonzero(y == 0), gus.sample_indices_)
    assert np.abs(np.bincount(cell, drawn) - np.bincount(cell) * size / 1500).max() < 1
    assert_allclose(gus.plan_.inclusion, np.where(y == 0, size / 1500, 1))


@given(st.integers(2, 60), st.data())
def test_over_all_starts_every_position_is_drawn_equally_often(n_rows, data):
    count = data.draw(st.integers(1, n_rows - 1))
    size = _Family.drawn(n_rows, count, np.random.RandomState(0)).size
    times = np.zeros(n_rows)
    for shift in range(n_rows):
        family = _Family(n_rows, count, size, shift)
        first, cover = family.holders()
        for member in range(size):
            positions = family.positions(member)
            assert_array_equal(positions, np.flatnonzero((member - first) % size < cover))
            times[positions] += 1
    assert (times == count * size).all()


@pytest.mark.parametrize("count", [7, 25])
def test_evening_out_the_samples_favours_no_row(count):
    rng = np.random.RandomState(0)
    Z = stats.zscore(rng.lognormal(size=(40, 2))).astype(np.float32)
    cell, runs = (Z[:, 0] > 0).astype(np.intp), 3000
    times = np.bincount(np.concatenate([draw_from_cells(cell, count, rng, Z) for _ in range(runs)]))
    chance = count / 40
    assert np.abs(times - runs * chance).max() < 4 * np.sqrt(runs * chance * (1 - chance))


@pytest.mark.parametrize("guided", [False, True])
def test_trading_across_cells_favours_no_row(guided):
    rng = np.random.RandomState(0)
    Z = stats.zscore(rng.lognormal(size=(20, 2))).astype(np.float32)
    cell, runs = np.argsort(Z[:, 0]).argsort() // 3, 1200
    options = {"component": cell // 3, "guide": np.exp(Z[:, 1]) if guided else None}
    samples = [next(deal_from_cells(cell, 7, rng, Z, **options)) for _ in range(runs)]
    times = np.bincount(np.concatenate(samples))
    assert np.abs(times - runs * 0.35).max() < 4 * np.sqrt(runs * 0.35 * 0.65)


@settings(deadline=None, max_examples=60, derandomize=True)
@given(st.integers(2, 80), st.integers(1, 30), st.data())
def test_every_dealt_sample_keeps_the_quotas_of_cells_and_components(n_rows, n_cells, data):
    count = data.draw(st.integers(1, n_rows - 1))
    rng = np.random.RandomState(data.draw(st.integers(0, 99)))
    Z, cell = rng.normal(size=(n_rows, 2)).astype(np.float32), rng.randint(n_cells, size=n_rows)
    for sample in islice(deal_from_cells(cell, count, rng, Z, component=cell // 4), 12):
        drawn = np.isin(np.arange(n_rows), sample)
        assert drawn.sum() == len(sample) == count
        for group in (cell, cell // 4):
            assert np.abs(np.bincount(group, drawn) - np.bincount(group) * count / n_rows).max() < 1


def test_resemblance_is_a_weighted_logistic_model():
    own, others = np.random.RandomState(0).normal([[[0]], [[1]]], size=(2, 80, 3))
    model = LogisticRegression(class_weight={0: 20 / 80, 1: 40 / 80}, tol=1e-8)
    model.fit(np.vstack([own, others]), np.repeat([0, 1], 80))
    assert_allclose(
        resemblance(own, own, others, 20, 40), model.predict_proba(own)[:, 1], atol=1e-4
    )


def test_a_guided_draw_steadies_a_linear_model():
    y = (np.arange(1560) < 60).astype(int)
    X = np.random.RandomState(0).normal(size=(1560, 6)) + y[:, None]

    def scatter(draw):
        samplers = [
            GaussianUnderSampler(n_components=1, draw=draw, random_state=s) for s in range(8)
        ]
        models = [LogisticRegression().fit(*gus.fit_resample(X, y)) for gus in samplers]
        return np.std([model.predict_proba(X)[:, 1] for model in models], axis=0).mean()

    assert scatter("guided") < 0.7 * scatter("spread")


def test_the_sample_keeps_mean_and_variance_better_than_a_random_one():
    X, _ = make_moons(1100, noise=0.1, random_state=0)
    y = (np.arange(1100) < 100).astype(int)

    def errors(sampler):
        samples = [
            sampler.set_params(random_state=s).fit_resample(X, y)[0][:100] for s in range(12)
        ]
        moments = np.array([[part.mean(axis=0), part.var(axis=0)] for part in [X[100:], *samples]])
        return np.sqrt(((moments[1:] - moments[0]) ** 2).mean(axis=(0, 2)))

    random = errors(RandomUnderSampler())
    assert (errors(GaussianUnderSampler(max_components=5)) < 0.2 * random).all()
    assert (errors(GaussianUnderSampler(max_components=5, draw="random")) < 0.8 * random).all()


@pytest.mark.parametrize(
    ("n_rows", "draw"), [(3000, "spread"), (3000, "guided"), (32_000, "spread")]
)
def test_far_outliers_do_not_bend_the_bulk_of_a_sample(n_rows, draw):
    rng = np.random.RandomState(0)
    X = np.exp(1.3 * rng.normal(size=(n_rows, 1)) + 0.6 * rng.normal(size=(n_rows, 8)))
    y = (np.arange(n_rows) < n_rows // 6).astype(int)

    def distance(sampler):
        kept = [sampler.set_params(random_state=s).fit_resample(X, y)[0] for s in range(3)]
        pairs = [(X[y == 0], part[: y.sum()]) for part in kept]
        return np.mean([stats.ks_2samp(*pair, method="asymp").statistic for pair in pairs])

    gus = GaussianUnderSampler(n_components=3, draw=draw)
    assert distance(gus) < distance(RandomUnderSampler())


RNG = np.random.default_rng(0)
AWKWARD = {
    "constant": np.ones((60, 3)),
    "two distinct rows": np.tile([[0, 1], [1, 5]], (30, 1)),
    "discrete": RNG.integers(1, 4, (60, 4)),
    "fewer rows than columns": RNG.normal(size=(60, 150)),
    "very wide": RNG.normal(size=(60, 900)),
    "wide and sparse": sparse.random(60, 20_000, 0.002, format="csr", random_state=0),
    "text only": RNG.choice(list("abcdef"), (60, 2)),
    "ids": np.array([[f"id{row}"] for row in range(60)]),
    "all missing": np.full((60, 2), np.nan),
    "huge and tiny": RNG.normal(size=(60, 2)) * [1e120, 1e-120],
}


@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize(("covariance_type", "draw"), [("full", "spread"), ("spherical", "guided")])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_tables(case, covariance_type, draw):
    y = np.repeat([0, 1, 2], [45, 10, 5])
    gus = GaussianUnderSampler(covariance_type=covariance_type, draw=draw, random_state=0)
    assert counts(gus.fit_resample(AWKWARD[case], y)[1]) == {0: 5, 1: 5, 2: 5}
    assert len(set(gus.sample_indices_)) == 15
    assert np.isfinite(list(gus.criteria_[0].values())).all()


def test_reaching_the_limit_is_reported():
    with pytest.warns(
        ComponentLimitWarning, match="AIC chose the most components allowed, 2, for class 0"
    ):
        GaussianUnderSampler(max_components=2).fit_resample(*three_gaussians())


def test_the_sample_does_not_depend_on_the_threads():
    X, y = blobs((9000, 100))
    gus = GaussianUnderSampler(max_components=4, random_state=0)
    want, _ = gus.fit_resample(X, y)
    with threadpool_limits(1):
        assert_array_equal(gus.fit_resample(X, y)[0], want)
