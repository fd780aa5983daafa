"""The engine against brute force, with ties going to the lower row."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import sklearn  # noqa: F401  (Loads OpenMP, as importing any sampler does.)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from steelyard._core.labels import Labels
from steelyard._core.points import Points
from steelyard._kernels import threads
from steelyard._kernels.neighbours import nearest, own_class_witnesses, tomek_links

STYLES = {
    "smooth": lambda rng, shape: rng.normal(size=shape),
    "float32": lambda rng, shape: rng.normal(size=shape).astype(np.float32),
    "grid": lambda rng, shape: rng.integers(0, 3, shape) * 0.1,
    "offset": lambda rng, shape: rng.normal(size=shape) + 1e12,
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-140,
    "outliers": lambda rng, shape: (
        rng.normal(size=shape) * np.where(rng.random(shape) < 0.02, 1e45, 1)
    ),
    "far clumps": lambda rng, shape: (
        rng.normal(size=shape) * 1e-4 + 1e6 * rng.integers(0, 2, (shape[0], 1))
    ),
    "near ties": lambda rng, shape: rng.integers(0, 2, shape) + rng.normal(size=shape) * 1e-11,
}


def squared_distances(points):
    numbers = points.numbers.toarray() if points.is_sparse else points.numbers
    total = np.zeros((len(points), len(points)))
    for column in numbers.T.astype(np.float64):
        total += (column[:, None] - column) ** 2
    return total + points.mismatch * (points.codes[:, None] != points.codes).sum(axis=2)


def ranking(points, among, sign=1):
    keys = sign * squared_distances(points)
    np.fill_diagonal(keys, np.inf)
    return among[np.argsort(keys[:, among], axis=1, kind="stable")]


@st.composite
def point_sets(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n_rows, width = (
        draw(st.sampled_from([14, 64, 65, 200, 700])),
        draw(st.sampled_from([1, 2, 7, 33])),
    )
    numbers = STYLES[draw(st.sampled_from(list(STYLES)))](rng, (n_rows, width))
    if draw(st.integers(0, 4)) == 0:
        numbers = sparse.csr_matrix(
            np.pad(numbers * (rng.random(numbers.shape) < 0.4), [(0, 0), (0, 300)])
        )
    codes = rng.integers(0, 4, (n_rows, draw(st.sampled_from([0, 0, 2]))), dtype=np.int32)
    return Points(numbers, codes, 0.7), rng


@given(point_sets(), st.integers(1, 5), st.booleans())
def test_nearest_and_farthest(case, k, farthest):
    points, rng = case
    queries, among = (
        rng.permutation(len(points)),
        np.sort(rng.permutation(len(points))[: len(points) // 2]),
    )
    found = nearest(points, k, queries, among, farthest=farthest)
    assert_array_equal(found.rows, ranking(points, among, -1 if farthest else 1)[queries, :k])
    assert_array_equal(
        found.squared_distances, squared_distances(points)[queries[:, None], found.rows]
    )


@given(point_sets(), st.integers(1, 5), st.sampled_from([2, 3, 20]), st.sampled_from([0.02, 0.6]))
def test_witnesses_and_tomek_links(case, k, n_classes, rare_share):
    points, rng = case
    rows = np.arange(len(points))
    y = rng.integers(1, n_classes, len(rows)) * (rng.random(len(rows)) < rare_share)
    y[:2] = 0, 1
    labels, ranked = Labels.encode(y), ranking(points, rows)
    witnesses = own_class_witnesses(points, labels, k, rows)
    own_class_run = np.logical_and.accumulate(y[ranked[:, :-1]] == y[:, None], axis=1)
    assert_array_equal(witnesses >= 0, own_class_run[:, :k])
    for row in rows[:30]:
        assert set(witnesses[row]) - {-1} <= set(ranked[row, :-1][own_class_run[row]])
    first = ranked[:, 0]
    assert_array_equal(tomek_links(points, labels), rows[(first[first] == rows) & (y[first] != y)])


@pytest.mark.parametrize("style", ["grid", "smooth"])
def test_a_table_large_enough_for_threads_and_for_thinning_copies(style):
    rng = np.random.default_rng(0)
    points, rows = Points.plain(STYLES[style](rng, (4500, 5))), np.arange(4500)
    y, ranked = (rng.random(4500) < 0.02).astype(int), ranking(points, rows)[:, :4]
    for n_jobs in (1, 2):
        assert_array_equal(nearest(points, 4, rows, n_jobs=n_jobs).rows, ranked)
        witnesses = own_class_witnesses(points, Labels.encode(y), 4, rows, n_jobs=n_jobs)
        assert_array_equal(witnesses[:, -1] >= 0, (y[ranked] == y[:, None]).all(axis=1))


def search_a_large_table(_=None):
    points = Points.plain(np.random.default_rng(0).normal(size=(5000, 10)))
    return nearest(points, 3, np.arange(5000)).rows


def test_calls_from_several_threads_agree():
    with ThreadPoolExecutor(4) as pool:
        for rows in pool.map(search_a_large_table, range(4)):
            assert_array_equal(rows, search_a_large_table())


@pytest.mark.skipif(sys.platform != "linux", reason="fork is only safe on Linux")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_search():
    before = search_a_large_table()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(search_a_large_table).get(timeout=120), before)


def test_thread_limits_are_honoured(monkeypatch):
    assert threads.thread_count(1) == 1
    with threadpool_limits(1):
        assert threads.thread_count(None) == 1
    inside = joblib.Parallel(2, prefer="threads")(
        joblib.delayed(threads.thread_count)(-1) for _ in "ab"
    )
    assert inside == [1, 1]
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    assert threads.thread_count(8) == 1


def test_a_failure_in_any_thread_reaches_the_caller():
    def work(start, stop):
        if stop == 1000:
            raise OverflowError

    with pytest.raises(OverflowError):
        threads.run_in_chunks(work, 1000, 1e6, None)
