"""The papers' behaviour."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from steelyard._core.labels import Labels
from steelyard._core.points import Points
from steelyard._sampling.algorithms.condensing import NeighbourVote, select_one_side
from steelyard._sampling.algorithms.task import Task
from steelyard.under_sampling import (
    CondensedNearestNeighbour,
    EditedNearestNeighbours,
    NearMiss,
    NeighbourhoodCleaningRule,
    RepeatedEditedNearestNeighbours,
)
from tests.tables import blobs, counts, make, others_by_distance


def test_wilsons_rule_drops_a_row_when_two_of_three_disagree():
    X, y = blobs()
    enn = EditedNearestNeighbours(kind_sel="mode", sampling_strategy="all")
    enn.fit_resample(X, y)
    against = (y[others_by_distance(X)[:, :3]] != y[:, None]).sum(axis=1)
    assert_array_equal(enn.plan_.dropped, np.flatnonzero(against >= 2))


@pytest.mark.parametrize("classifier", [None, KNeighborsClassifier(1, metric="manhattan")])
def test_harts_store_gets_every_row_of_its_class_right(classifier):
    X, y = blobs((600, 80))
    cnn = CondensedNearestNeighbour(
        n_neighbors=classifier, n_seeds_S=60, as_published=True, random_state=0
    )
    X_new, y_new = cnn.fit_resample(X, y)
    assert (cnn.estimators_[0].fit(X_new, y_new).predict(X) == y).all()
    assert len(set(cnn.sample_indices_)) == len(y_new) < 400


@pytest.mark.parametrize("name", ["CondensedNearestNeighbour", "OneSidedSelection"])
def test_condensing_all_classes_spares_the_minority(name):
    assert counts(make(name, sampling_strategy="all").fit_resample(*blobs(gap=5))[1])[1] == 40


@pytest.mark.parametrize("layout", ["smooth", "grid", "misleading sample"])
def test_near_miss_keeps_the_closest_rows_of_a_large_class(layout):
    X, y = np.random.default_rng(0).normal(size=(6060, 4)), np.arange(6060) >= 6000
    if layout == "grid":
        X = X.round()
    if layout == "misleading sample":  # Only the rows that suggest the cut-off are close.
        X[:6000][np.arange(6000) % 32 > 0] += 10
    scores = np.sort(cdist(X[:6000], X[6000:]))[:, :3].sum(axis=1)
    near_miss = NearMiss()
    near_miss.fit_resample(X, y)
    assert_array_equal(near_miss.sample_indices_[:60], np.argsort(scores, kind="stable")[:60])


@pytest.mark.parametrize("decimals", [0, 9], ids=["ties", "smooth"])
def test_one_sided_selection_with_a_large_store(decimals):
    X, y = blobs((900, 300))
    X, seeds = X.round(decimals), np.flatnonzero(y == 0)[[5, 400, 800]]
    task = Task("OSS", Points.plain(X), Labels.encode(y), {0: 0})
    store = np.union1d(np.flatnonzero(y), seeds)
    wrong = (y == 0) & (y[store[cdist(X, X[store], "sqeuclidean").argmin(axis=1)]] == 1)
    kept = select_one_side(task, 0, seeds, NeighbourVote(task, 1, None))
    assert_array_equal(np.sort(kept), np.union1d(seeds, np.flatnonzero(wrong)))


def test_repeated_editing_can_undo_the_pass_that_goes_too_far():
    X, y = blobs((80, 70), gap=0.4)
    assert counts(RepeatedEditedNearestNeighbours().fit_resample(X, y)[1])[0] < 70
    assert counts(RepeatedEditedNearestNeighbours(as_published=True).fit_resample(X, y)[1])[0] >= 70


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_neighbourhood_cleaning_as_published_in_the_users_metric(metric):
    X, y = blobs()
    search = NearestNeighbors(n_neighbors=4, metric=metric)
    ncr = NeighbourhoodCleaningRule(n_neighbors=search, as_published=True)
    ncr.fit_resample(X, y)
    near = others_by_distance(X, metric)[:, :3]
    outvoted = (y[near] != y[:, None]).sum(axis=1) >= 2
    suspects = {*np.flatnonzero(outvoted), *near[outvoted & (y == 1)].ravel()}
    assert set(ncr.plan_.dropped) == {row for row in suspects if y[row] == 0}


@pytest.mark.parametrize("n_neighbors", [1, NearestNeighbors(n_neighbors=2, metric="manhattan")])
def test_a_twin_of_another_class_counts_whichever_comes_first(n_neighbors):
    X, y = np.array([[5.0], [5], [0], [1], [2], [9], [9.5]]), np.array([0, 1, 0, 0, 0, 1, 1])
    for order in (slice(None), slice(None, None, -1)):
        X_new, y_new = EditedNearestNeighbours(n_neighbors=n_neighbors).fit_resample(
            X[order], y[order]
        )
        assert sorted(X_new[y_new == 0, 0]) == [0, 1, 2]
