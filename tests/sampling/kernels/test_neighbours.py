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

from steelyard._core import threads
from steelyard._core.labels import Labels
from steelyard._core.passes import is_within
from steelyard._core.points import Points
from steelyard._sampling.kernels import frame, neighbours
from steelyard._sampling.kernels.neighbours import (
    any_within,
    nearest,
    own_class_witnesses,
    tomek_links,
)
from steelyard._sampling.kernels.search import index_rows
from steelyard.combine import SMOTEENN
from tests.sampling.kernels.hard_tables import STYLES, ranking, squared_distances


@pytest.fixture(autouse=True, scope="module")
def pack_every_wide_table():
    """However small or unsuited it is, and cut the queries into several blocks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frame, "_PACKED_WORK", 0)
        patch.setattr(frame, "_MAX_CLOSE_PAIRS", np.inf)
        patch.setattr(neighbours, "_BLOCK_QUERIES", 600)
        yield


def all_witnesses(points, labels, k, n_jobs=None):
    found = np.full((len(points), k), -2)
    asked = np.ones(len(points), dtype=bool)
    for rows, witnesses in own_class_witnesses(points, labels, k, asked, n_jobs=n_jobs):
        found[rows] = witnesses
    assert found.min() >= -1
    return found


@st.composite
def point_sets(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n_rows, width = (
        draw(st.sampled_from([14, 64, 65, 200, 700])),
        draw(st.sampled_from([1, 2, 7, 16, 33, 131, 270])),
    )
    n_rows = min(n_rows, 200) if width > 100 else n_rows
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
    witnesses = all_witnesses(points, labels, k)
    own_class_run = np.logical_and.accumulate(y[ranked[:, :-1]] == y[:, None], axis=1)
    assert_array_equal(witnesses >= 0, own_class_run[:, :k])
    for row in rows[:30]:
        assert set(witnesses[row]) - {-1} <= set(ranked[row, :-1][own_class_run[row]])
    first = ranked[:, 0]
    assert_array_equal(tomek_links(points, labels), rows[(first[first] == rows) & (y[first] != y)])


@given(point_sets(), st.sampled_from([0.03, 0.2, 0.7]))
def test_kept_trees_forget_the_rows_that_have_gone(case, share_gone):
    points, rng = case
    y = (rng.random(len(points)) < 0.1).astype(int)
    y[:2] = 0, 1
    labels, trees, left = Labels.encode(y), {}, np.ones(len(y), dtype=bool)
    for _ in range(3):
        among = np.flatnonzero(left)
        ranked = ranking(points, among)[:, :2]
        for rows, found in own_class_witnesses(points, labels, 2, left, among, trees=trees):
            assert left[found[found >= 0]].all()
            assert_array_equal(found[:, -1] >= 0, (y[ranked[rows]] == y[rows, None]).all(axis=1))
        left[4:] &= rng.random(len(y) - 4) > share_gone


def test_a_surplus_copy_takes_the_place_of_one_that_has_gone():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    X[:200], y, trees = 0, np.arange(3000) >= 2900, {}
    for gone in (0, 50):
        asked, among = np.arange(3000) == 60, np.arange(gone, 3000)
        blocks = own_class_witnesses(Points.plain(X), Labels.encode(y), 2, asked, among, 1, trees)
        ((_, found),) = blocks
        assert (found >= gone).all()
        assert gone or len(trees[0].rows) < 2900


@given(point_sets())
def test_any_within_includes_the_edge(case):
    points, rng = case
    rows, among = np.arange(len(points)), np.flatnonzero(rng.random(len(points)) < 0.5)
    least = squared_distances(points)[:, among].min(axis=1)
    edge = np.sort(least)[3 * len(least) // 4]
    index = index_rows(points, among, 1, len(rows), None)
    for reach in (edge, np.nextafter(edge, 0)):
        assert_array_equal(any_within(index, rows, reach), least <= reach)


@pytest.mark.parametrize("style", STYLES)
def test_every_hard_table_when_packed(style):
    rng = np.random.default_rng(0)
    points, rows = Points.plain(STYLES[style](rng, (200, 141))), np.arange(200)
    y, ranked = (rng.random(200) < 0.2).astype(int), ranking(points, rows)[:, :3]
    assert_array_equal(nearest(points, 3, rows).rows, ranked)
    assert_array_equal(
        nearest(points, 3, rows, farthest=True).rows, ranking(points, rows, -1)[:, :3]
    )
    witnesses = all_witnesses(points, Labels.encode(y), 3)
    assert_array_equal(witnesses[:, -1] >= 0, (y[ranked] == y[:, None]).all(axis=1))


@pytest.mark.parametrize("style", ["grid", "smooth"])
def test_a_table_large_enough_for_threads_and_for_thinning_copies(style):
    rng = np.random.default_rng(0)
    points, rows = Points.plain(STYLES[style](rng, (4500, 5))), np.arange(4500)
    y, ranked = (rng.random(4500) < 0.02).astype(int), ranking(points, rows)[:, :4]
    for n_jobs in (1, 2):
        assert_array_equal(nearest(points, 4, rows, n_jobs=n_jobs).rows, ranked)
        witnesses = all_witnesses(points, Labels.encode(y), 4, n_jobs)
        assert_array_equal(witnesses[:, -1] >= 0, (y[ranked] == y[:, None]).all(axis=1))


def test_surplus_copies_are_judged_like_any_row():
    rng = np.random.default_rng(0)
    points, rows = Points.plain(rng.integers(0, 6, (3000, 3)) * 0.1), np.arange(3000)
    y, asked = (rng.random(3000) < 0.2).astype(int), rng.random(3000) < 0.3
    expected = np.logical_and.accumulate(y[ranking(points, rows)[:, :3]] == y[:, None], axis=1)
    blocks = own_class_witnesses(points, Labels.encode(y), 3, asked)
    queries, found = map(np.concatenate, zip(*blocks, strict=True))
    assert_array_equal(np.sort(queries), rows[asked])
    assert_array_equal(found >= 0, expected[queries])
    assert not (found == queries[:, None]).any()


def test_n_jobs_also_limits_checking_and_copying_the_rows(monkeypatch):
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 1)
    monkeypatch.setattr(threads, "_helpers", lambda: pytest.fail("A helper was asked for."))
    X, y = np.random.default_rng(0).normal(size=(300, 4)), np.arange(300) < 50
    sampler = SMOTEENN(n_jobs=1, random_state=0)
    assert len(sampler.fit_resample(X, y)[0]) == len(sampler.plan_)


def test_chunks_cover_every_item_once_even_if_the_pool_is_shut_down():
    for _ in range(2):
        runs = []
        threads.run_in_chunks(lambda *run, runs=runs: runs.append(run), 1001, 1e5, None, 8)
        assert [item for run in sorted(runs) for item in range(*run)] == list(range(1001))
        threads._helpers().shutdown()
    threads._helpers.cache_clear()


@pytest.mark.parametrize("cell", [0, 2**16 - 1, 2**16, 2**20 + 4])
def test_one_odd_cell_is_found_by_whichever_thread_meets_it(cell):
    values = np.zeros(2**20 + 5)
    assert is_within(values, 1)
    for values[cell] in (np.nan, -1, 1):
        assert not is_within(values, 1)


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
