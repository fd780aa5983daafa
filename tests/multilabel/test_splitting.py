import numpy as np
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_validate

from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.multilabel import IterativeStratifiedKFold, IterativeStratifiedShuffleSplit
from tests.multilabel.helpers import labelled


def literal_folds(Y, n_folds, rng):
    Y = Y[rng.permutation(len(Y))]
    rows, labels = (
        np.full(n_folds, len(Y) / n_folds),
        np.tile(Y.sum(axis=0) / n_folds, (n_folds, 1)),
    )
    fold = np.full(len(Y), -1)

    def send(row, demand):
        fold[row] = max(range(n_folds), key=lambda f: (demand[f], rows[f], rng.random()))
        rows[fold[row]] -= 1
        labels[fold[row]] -= Y[row]

    while (left := Y[fold < 0].sum(axis=0)).any():
        j = min(np.flatnonzero(left), key=lambda j: (left[j], rng.random()))
        for row in np.flatnonzero((fold < 0) & (Y[:, j] == 1)):
            send(row, labels[:, j])
    for row in np.flatnonzero(fold < 0):
        send(row, rows)
    return [Y[fold == f] for f in range(n_folds)]


def unevenness(folds):
    return np.std([[len(fold), *fold.sum(axis=0)] for fold in folds], axis=0)


def test_it_balances_as_the_literal_version_does():
    X, Y = labelled()
    rng, ours, theirs = np.random.default_rng(0), [], []
    for seed in range(40):
        splits = IterativeStratifiedKFold(7, shuffle=True, random_state=seed).split(X, Y)
        ours.append(unevenness([Y[test] for _, test in splits]))
        theirs.append(unevenness(literal_folds(Y, 7, rng)))
    error = np.sqrt((np.var(ours, axis=0) + np.var(theirs, axis=0)) / 40)
    assert (np.abs(np.mean(ours, axis=0) - np.mean(theirs, axis=0)) <= 4 * error + 1e-9).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_folds_part_the_rows_and_the_rarest_label_differs_by_at_most_one(seed):
    X, Y = labelled(403, seed)
    splits = list(IterativeStratifiedKFold().split(X, sparse.csr_array(Y)))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(403))
    assert all(sorted([*train, *test]) == list(range(403)) for train, test in splits)
    assert np.ptp([Y[test, -1].sum() for _, test in splits]) <= 1
    again = IterativeStratifiedKFold().split(X, Y)
    assert [test.tolist() for _, test in again] == [test.tolist() for _, test in splits]


@pytest.mark.parametrize("routing", [False, True])
def test_groups_stay_whole(routing):
    X, Y = labelled(600)
    groups = np.char.add("g", np.random.default_rng(0).integers(150, size=600).astype(str))
    given = {"params": {"groups": groups}} if routing else {"groups": groups}
    with config_context(enable_metadata_routing=routing):
        found = cross_validate(
            DummyClassifier(), X, Y, cv=IterativeStratifiedKFold(), return_indices=True, **given
        )["indices"]
    for train, test in zip(found["train"], found["test"], strict=True):
        assert not set(groups[train]) & set(groups[test])
        assert Y[test].sum(axis=0) == pytest.approx(Y.sum(axis=0) / 5, rel=0.15, abs=2)


def test_a_shuffle_split_gives_each_label_its_share():
    X, Y = labelled(500)
    splitter = IterativeStratifiedShuffleSplit(3, test_size=0.3, random_state=0)
    tests = [test for _, test in splitter.split(X, Y)]
    assert len({tuple(test) for test in tests}) == splitter.get_n_splits() == 3
    for test in tests:
        assert Y[test].sum(axis=0) == pytest.approx(0.3 * Y.sum(axis=0), abs=1)


def test_bad_input_is_refused():
    X, Y = labelled()
    with pytest.raises(DataError, match="2 groups are too few"):
        next(IterativeStratifiedKFold().split(X, Y, np.arange(160) % 2))
    with pytest.raises(DataError, match="groups is missing in 1 rows"):
        next(IterativeStratifiedKFold().split(X, Y, [None, *range(159)]))
    with pytest.raises(DataError, match="inconsistent numbers"):
        next(IterativeStratifiedKFold().split(X[1:], Y))
    with pytest.raises(InvalidParameterError, match="shuffle=True"):
        IterativeStratifiedKFold(random_state=0)
