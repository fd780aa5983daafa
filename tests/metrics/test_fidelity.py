import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist

from steelyard.exceptions import DataError
from steelyard.metrics import _energy, sample_fidelity


def skewed(n_rows, n_columns=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.gamma(2, size=(n_rows, n_columns)) @ rng.uniform(size=(n_columns, n_columns))
    X[:, 0] = X[:, 0].round()
    return X


def energy(X, sample):
    a, b = X / X.std(axis=0), sample / X.std(axis=0)
    return 2 * cdist(a, b).mean() - cdist(a, a).mean() - cdist(b, b).mean()


def brute_force(X, sample):
    mean = np.abs(sample.mean(axis=0) - X.mean(axis=0)) / X.std(axis=0)
    variance = np.abs(sample.var(axis=0) / X.var(axis=0) - 1)
    ks = np.array(
        [stats.ks_2samp(a, b, method="asymp")[0] for a, b in zip(X.T, sample.T, strict=True)]
    )
    overall = np.sqrt(np.mean(mean**2)), np.sqrt(np.mean(variance**2)), ks.mean(), energy(X, sample)
    return np.column_stack([mean, variance, ks]), overall


def values(errors):
    return [error.value for error in errors.values()]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("size", [40, 500])
def test_matches_scipy(container, size):
    X, sample = skewed(300), skewed(size, seed=1)
    found = sample_fidelity(container(X), container(sample))
    by_column, overall = brute_force(X, sample)
    assert np.array([values(e) for e in found.columns.values()]) == pytest.approx(by_column)
    assert values(found.errors) == pytest.approx(overall, rel=1e-5)
    assert (found.n_rows, found.n_sampled, found.exact) == (300, size, True)


@pytest.mark.parametrize("size", [30, 260])
@pytest.mark.parametrize("exact_rows", [4000, 0])
def test_random_samples_err_as_real_ones_do(size, exact_rows, monkeypatch):
    monkeypatch.setattr(_energy, "EXACT_ROWS", exact_rows)
    X, rng = skewed(120, 2), np.random.default_rng(0)
    draws = [np.r_[rng.permutation(120), rng.integers(120, size=140)][:size] for _ in range(120)]
    real = np.array([brute_force(X, X[rows])[1] for rows in draws])
    errors = sample_fidelity(X, X[draws[0]]).errors.values()
    for error, of_real in zip(errors, real.T, strict=True):
        assert error.random == pytest.approx(of_real.mean(), rel=0.25)
        assert 0.82 < np.mean((error.low <= of_real) & (of_real <= error.high)) <= 1


@pytest.mark.parametrize("n_columns", [1, 3, 300])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_projections_estimate_the_energy_distance(n_columns, container, monkeypatch):
    monkeypatch.setattr(_energy, "EXACT_ROWS", 0)
    X = np.random.default_rng(0).gamma(2, size=(200, n_columns))
    sample = X[np.argsort(X[:, 0])[2::5]]
    found = sample_fidelity(container(X), container(sample)).errors["energy"].value
    assert found == pytest.approx(energy(X, sample), rel=0.1 if n_columns > 1 else 1e-9)


def test_text_dates_and_gaps():
    days = np.arange(8).astype("datetime64[D]")
    gaps = [1.0, 2, 3, 4, 5, 6, None, np.inf]
    X = pl.DataFrame({"shop": [*"aaaabbc", None], "day": days, "gaps": gaps, "same": [1] * 8})
    found = sample_fidelity(X, X[[0, 1, 4, 5]].with_columns(pl.col("day").cast(pl.Datetime("ms"))))
    assert list(found.columns) == ["shop", "day", "gaps"]
    assert {key: e.value for key, e in found.columns["shop"].items()} == {"ks": 0.25}
    assert values(found.columns["day"]) == pytest.approx([1 / 5.25**0.5, 1 - 4.25 / 5.25, 0.25])
    assert values(found.columns["gaps"]) == pytest.approx([0, 4.25 / (35 / 12) - 1, 0.25])


def test_a_differing_category_adds_two_to_the_squared_distance():
    found = sample_fidelity([["a"], ["b"]], [["c"]])
    assert list(found.errors) == ["ks", "energy"]
    assert values(found.errors) == pytest.approx([1, 1.5 * 2**0.5])


@pytest.mark.parametrize(("scale", "offset"), [(1e200, 0), (1e-200, 0), (1, 1e9)])
def test_units_do_not_matter(scale, offset):
    X = skewed(100)
    moved = X * scale + offset
    expected = values(sample_fidelity(X, X[:20]).errors)
    assert values(sample_fidelity(moved, moved[:20]).errors) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "X", [skewed(50), np.ones((50, 2)), np.ones((1, 2))], ids=["varied", "constant", "one"]
)
def test_the_whole_table_has_no_error(X):
    for error in sample_fidelity(X, X[::-1]).errors.values():
        assert (error.value, error.random, error.finding) == (0, 0, "unclear")
        assert np.isnan(error.ratio)


def test_a_sample_of_nothing_but_gaps():
    X = pd.DataFrame({"a": [1.0, 2, None, None], "b": ["x", "y", None, None]})
    found = sample_fidelity(X, pd.DataFrame({"a": [None], "b": [np.nan]}))
    assert [values(errors) for errors in found.columns.values()] == [[0.5], [0.5]]


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (pl.DataFrame({"a": [1]}), "2 columns but the sample has 1"),
        (pl.DataFrame({"b": [1], "a": [1]}), "'b' where X has 'a'"),
        (pl.DataFrame({"a": ["x"], "b": [1]}), "'a' holds integer values in X"),
        (sparse.csr_array([[1, 2]]), "Only one"),
        (np.empty((0, 2)), "sample has no rows"),
    ],
    ids=["width", "order", "kind", "sparse", "empty"],
)
def test_refuses_a_sample_of_another_table(sample, message):
    with pytest.raises(DataError, match=message):
        sample_fidelity(pl.DataFrame({"a": [1, 2], "b": [3, 4]}), sample)
