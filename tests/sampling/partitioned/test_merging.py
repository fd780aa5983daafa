"""What is merged across parts equals what is worked out from the whole, or is fairly drawn."""

import threading
from collections import Counter
from dataclasses import replace

import dask
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from steelyard._core.choices import systematic_quotas
from steelyard._core.runner import Runner
from steelyard._core.tables import as_table, view_of
from steelyard._sampling.algorithms.gaussian import assign
from steelyard._sampling.dask import collections as _collections
from steelyard._sampling.kernels.mixture import CellFinder
from steelyard._sampling.partitioned import gaussian as _gaussian
from steelyard._sampling.partitioned import space as _space
from steelyard._sampling.partitioned.random import random_quotas
from steelyard._sampling.partitioned.space import EVERYTHING, marks_of, narrowed
from steelyard.over_sampling import SMOTE
from steelyard.under_sampling import GaussianUnderSampler, RandomUnderSampler
from tests.sampling.partitioned.helpers import as_if_large, cut, mixed


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@given(st.integers(0, 10**6), st.sampled_from([3, 100, 10**6]), st.floats(0, 0.9), st.booleans())
def test_the_median_is_exact_within_a_few_passes(seed, n_levels, share_of_ties, in_order):
    rng = np.random.default_rng(seed)
    values = rng.integers(n_levels, size=rng.integers(1, 5000)).astype(float)
    values[rng.random(len(values)) < share_of_ties] = values[0]
    parts = np.split(np.sort(values) if in_order else values, np.sort(rng.integers(5000, size=6)))
    bracket = EVERYTHING
    for _ in range(6):
        marks = [marks_of(part, bracket, 32) for part in parts]
        bracket = narrowed(marks, len(values))
    assert np.median(bracket) == np.median(values)


def test_the_mixed_space_is_that_of_the_whole_table_bit_for_bit(monkeypatch):
    monkeypatch.setattr(_space, "_ALL_MARKS", 0)
    X, y = mixed()
    rng = np.random.default_rng(0)
    X["far"] = np.where(np.arange(400) < 95, np.nan, 1e9 + rng.normal(size=400) / 1000)
    X["constant"], X["empty"] = 0.1, np.nan
    source, _ = _collections._open(SMOTE(), cut(X, [3, 90, 250]), y, {})
    space = _space.learn_encoder(source, "auto")
    ours = _space.Block.of_gathered(space, source.gather_classes([0, 1, 2])).points()
    theirs = view_of(as_table(X), "auto").points
    np.testing.assert_array_equal(ours.numbers, theirs.numbers)
    np.testing.assert_array_equal(*(p.codes[:, None] == p.codes for p in (ours, theirs)))


def test_random_quotas_are_hypergeometric():
    rng, sizes = np.random.default_rng(0), np.array([12, 0, 5, 23])
    quotas = np.array([random_quotas(sizes, 15, False, rng) for _ in range(3000)])
    assert (quotas.sum(axis=1) == 15).all()
    for size, drawn in zip(sizes, quotas.T, strict=True):
        expected = stats.hypergeom.pmf(np.arange(size + 1), 40, size, 15)
        seen = np.bincount(drawn, minlength=size + 1) / len(drawn)
        np.testing.assert_allclose(seen, expected, atol=0.025)


def test_quotas_for_ten_billion_rows():
    rng, sizes = np.random.default_rng(0), np.full(50_000, 200_001)
    for count in (10**7, 9 * 10**9):
        assert random_quotas(sizes, count, False, rng).sum() == count
        quotas = systematic_quotas(sizes, count, rng)
        assert (quotas.sum(), np.ptp(quotas) <= 1) == (count, True)


@pytest.mark.parametrize("method", [RandomUnderSampler, GaussianUnderSampler], ids=["rus", "gus"])
def test_every_row_has_the_same_chance(method, monkeypatch):
    as_if_large(monkeypatch)
    monkeypatch.setattr(_gaussian, "POOL_CELLS", 9 * 30)
    X, y = np.random.default_rng(0).exponential(size=(60, 1)), np.arange(60) >= 48
    source, _ = _collections._open(SMOTE(), cut(X, [2, 9]), y, {})
    source = replace(source, run=Runner(1), handles=dask.compute(*source.handles))
    kept = Counter()
    for seed in range(200):
        sampler = method(random_state=seed)
        sampler.n_components = 1
        outcome = _collections.resample_source(sampler, source)
        kept.update(source.gather(outcome.choices, "").rows.tolist())
    assert stats.chisquare([kept[row] for row in range(48)]).pvalue > 0.05


@pytest.mark.parametrize("draw", ["random", "spread"])
def test_gus_keeps_its_quotas_over_the_whole_table(draw, monkeypatch):
    """Each part holds less than one row's share of a cell, so no part could round by itself."""
    as_if_large(monkeypatch)
    monkeypatch.setattr(_gaussian, "POOL_CELLS", 10 * 2000)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 2)) + 9 * (np.arange(12_000) > 8000)[:, None]
    y, fitted = rng.random(12_000) < 0.01, []
    monkeypatch.setattr(_gaussian, "CellFinder", lambda *a: fitted.append(a[0]) or CellFinder(*a))
    sampler = GaussianUnderSampler(n_components=2, draw=draw, random_state=0)
    sampler.fit_resample(cut(X, list(range(600, 12_000, 600))), y)
    kept = sampler.sample_indices_.compute()
    kept = kept[~y[kept]]
    Z = sampler.projections_[False].transform(X).astype(np.float32)
    component, interval = assign(fitted[0], Z, 10)
    cell = component * 10 + interval
    owed = np.bincount(cell[~y]) * y.sum() / (~y).sum()
    slack = 1 + (draw == "spread") * y.sum() / 2000
    assert np.abs(np.bincount(cell[kept], minlength=20) - owed).max() < slack


def test_the_runner_keeps_order_and_does_not_run_far_ahead():
    started, lock = [], threading.Lock()

    def square(number):
        with lock:
            started.append(number)
        return number**2

    results = Runner(2).map(square, range(100))
    assert [next(results) for _ in range(3)] == [0, 1, 4]
    results.close()
    assert max(started) <= 5
