"""On a Dask collection, a sampler gives what it gives in memory."""

import logging
import warnings
from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from steelyard._sampling.dask import collections as _collections
from steelyard._sampling.partitioned import cleaning as _cleaning
from steelyard._sampling.partitioned import neighbours as _neighbours
from steelyard._sampling.partitioned import space as _space
from steelyard.combine import SMOTEENN
from steelyard.exceptions import DataError, InvalidParameterError, SteelyardWarning
from steelyard.over_sampling import (
    ADASYN,
    SMOTE,
    SMOTENC,
    SVMSMOTE,
    BorderlineSMOTE,
    RandomOverSampler,
)
from steelyard.pipeline import make_pipeline
from steelyard.under_sampling import (
    AllKNN,
    EditedNearestNeighbours,
    GaussianUnderSampler,
    NearMiss,
    RandomUnderSampler,
    TomekLinks,
)
from steelyard.utils import Ratio
from tests.sampling.partitioned.helpers import as_if_large, cut, mixed, numbers

EDGES = [3, 3, 90, 250]
SAMPLERS = {
    "rus": RandomUnderSampler(random_state=0),
    "rus-replacement": RandomUnderSampler(random_state=0, replacement=True),
    "gus": GaussianUnderSampler(n_components=2, random_state=0),
    "near-miss": NearMiss(),
    "near-miss-2": NearMiss(version=2, sampling_strategy=Ratio(0.5)),
    "enn": EditedNearestNeighbours(),
    "enn-wilson": EditedNearestNeighbours(kind_sel="mode", sampling_strategy="all"),
    "tomek": TomekLinks(sampling_strategy="all"),
    "ros": RandomOverSampler(random_state=0),
    "ros-smoothed": RandomOverSampler(random_state=0, shrinkage=0.5),
    "smote": SMOTE(random_state=0),
    "adasyn": ADASYN(random_state=0),
    "borderline": BorderlineSMOTE(random_state=0),
    "borderline-2": BorderlineSMOTE(random_state=0, kind="borderline-2", m_neighbors=4),
}
pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.ShortfallWarning")


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def in_memory(sampler, X, y):
    """The result in the order that a collection has: the input's, and then the new rows."""
    sampler = clone(sampler)
    X_new, y_new = sampler.fit_resample(X, y)
    if sampler._sampling_type == "over-sampling":
        return X_new, y_new, sampler
    order = np.argsort(sampler.sample_indices_, kind="stable")
    return X_new.take(order, axis=0), y_new.take(order), sampler


@pytest.mark.parametrize("name", SAMPLERS)
def test_an_array_gives_the_same_rows(name):
    X, y = numbers()
    *expected, fitted = in_memory(SAMPLERS[name], X, y)
    sampler = clone(SAMPLERS[name])
    X_new, y_new = sampler.fit_resample(cut(X, EDGES), cut(y, [100, 101]))
    assert (X_new.shape, X_new.dtype) == (expected[0].shape, expected[0].dtype)
    for ours, theirs in zip(dask.compute(X_new, y_new), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert sampler.sampling_strategy_ == fitted.sampling_strategy_
    assert getattr(sampler, "metric_", None) == getattr(fitted, "metric_", None)
    if hasattr(fitted, "sample_indices_"):
        assert sorted(sampler.sample_indices_.compute()) == sorted(fitted.sample_indices_)


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_frame_of_mixed_types_gives_the_same_rows(name):
    X, y = mixed()
    X_expected, y_expected, _ = in_memory(SAMPLERS[name], X, y)
    X_new, y_new = dask.compute(*clone(SAMPLERS[name]).fit_resample(cut(X, EDGES), y))
    pd.testing.assert_frame_equal(X_new, X_expected, check_categorical=False, check_exact=True)
    pd.testing.assert_series_equal(y_new, y_expected)


@st.composite
def crowded_tables(draw):
    """Few distinct values, so that most distances tie; cut anywhere."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n_rows, n_classes = draw(st.integers(8, 90)), draw(st.integers(2, 4))
    X = rng.integers(draw(st.integers(2, 9)), size=(n_rows, 2)) / 7
    X[rng.random(X.shape) < draw(st.sampled_from([0, 0.2]))] = np.nan
    y = np.where(rng.random(n_rows) < 0.5, 1, rng.integers(n_classes, size=n_rows))
    y[:n_classes] = np.arange(n_classes)
    y = np.sort(y) if draw(st.booleans()) else y
    return X, y, sorted(rng.integers(n_rows, size=draw(st.integers(0, 10))).tolist())


@settings(max_examples=25)
@given(crowded_tables(), st.integers(1, 5), st.sampled_from(["all", "mode", "tomek", "near-miss"]))
def test_neighbours_are_exact_among_ties(table, k, rule):
    X, y, edges = table
    sampler = {
        "tomek": TomekLinks(sampling_strategy="all"),
        "near-miss": NearMiss(n_neighbors=1),
    }.get(rule, EditedNearestNeighbours(n_neighbors=k, kind_sel=rule, sampling_strategy="all"))
    expected = sorted(in_memory(sampler, X, y)[2].sample_indices_)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_neighbours, "BATCH_CELLS", 14 * 20)
        patch.setattr(_space, "_ALL_MARKS", 0)
        sampler.fit_resample(cut(X, edges), y)
    assert sampler.sample_indices_.compute().tolist() == expected


@pytest.mark.parametrize("name", ["rus", "rus-replacement", "gus", *list(SAMPLERS)[8:]])
def test_large_draws_have_the_same_counts_and_repeat(name, monkeypatch):
    X, y = mixed()
    _, expected, _ = in_memory(SAMPLERS[name], X, y)
    as_if_large(monkeypatch)
    X_new, y_new = clone(SAMPLERS[name]).fit_resample(cut(X, EDGES), y)
    again, _ = clone(SAMPLERS[name]).fit_resample(cut(X, EDGES), y)
    X_new, y_new, again = dask.compute(X_new, y_new, again, scheduler="threads")
    assert Counter(y_new) == Counter(expected)
    pd.testing.assert_frame_equal(X_new, again)
    if name in ("rus", "gus"):
        assert X_new.index.is_unique
        assert y_new.equals(y[X_new.index])


@pytest.mark.parametrize("name", ["smote", "adasyn", "borderline"])
def test_large_draws_lie_between_the_same_neighbours(name, monkeypatch):
    X, y = numbers(200, shares=(0.85, 0.15))
    sampler = clone(SAMPLERS[name]).set_params(sampling_strategy={1: 6000})
    plan = in_memory(sampler, X, y)[2].plan_
    start, end = (X[rows] for rows in np.unique([plan.source[200:], plan.partner[200:]], axis=1))
    as_if_large(monkeypatch)
    sampler.set_params(sampling_strategy={1: 500})
    made = sampler.fit_resample(cut(X, [50]), y)[0].compute()[200:, None]
    to_start, to_end, length = (
        np.linalg.norm(gap, axis=-1) for gap in (made - start, made - end, end - start)
    )
    assert (to_start + to_end - length).min(axis=1).max() < 1e-9
    assert len(np.unique(made, axis=0)) == len(made)


STRATEGIES = {
    "majority": "majority",
    "all": "all",
    "ratio": Ratio(0.3),
    "dict": {0: 50, 2: 0},
    "nothing": {0: 0, 1: 0, 2: 0},
    "function": lambda y: {label: count // 2 for label, count in Counter(y).items()},
}


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("name", ["rus", "gus", "near-miss"])
def test_every_strategy_gives_the_same_counts(name, strategy, monkeypatch):
    X, y = numbers()
    sampler = clone(SAMPLERS[name]).set_params(sampling_strategy=STRATEGIES[strategy])
    expected = Counter(in_memory(sampler, X, y)[1])
    as_if_large(monkeypatch)
    assert Counter(sampler.fit_resample(cut(X, [200]), y)[1].compute()) == expected


def test_unknown_lengths_and_values_that_follow_their_rows():
    X, y = mixed()
    frame = cut(X.assign(label=y, weight=np.arange(400.0)), EDGES)
    frame = frame[frame["count"] > 0]
    present = X["count"] > 0
    X_new, y_new, weights, groups = SMOTE(random_state=0).fit_resample(
        frame[list(X)],
        frame["label"].repartition(npartitions=2),
        sample_weight=frame["weight"].to_dask_array(),
        groups=X.index[present].tolist(),
    )
    expected = SMOTE(random_state=0).fit_resample(
        X[present], y[present], sample_weight=np.flatnonzero(present), groups=X.index[present]
    )
    assert isinstance(y_new, dd.Series)
    assert X_new.assign(label=y_new).compute()["label"].equals(expected[1])
    assert (X_new["count"].to_dask_array().compute() == expected[0]["count"]).all()
    assert (weights.compute() == expected[2]).all()
    assert (groups.compute() == expected[3]).all()


@pytest.mark.parametrize("shape", ["one-hot", "column", "list"])
def test_other_forms_of_y(shape):
    X, y = numbers()
    given = {"one-hot": np.eye(3)[y], "column": y[:, None], "list": y.tolist()}[shape]
    expected = RandomOverSampler(random_state=0).fit_resample(X, given)[1]
    lazy = given if shape == "list" else cut(given, [2])
    y_new = RandomOverSampler(random_state=0).fit_resample(cut(X, EDGES), lazy)[1]
    np.testing.assert_array_equal(y_new.compute(), expected)


def test_sparse_chunks_can_be_drawn_but_not_measured():
    X, y = numbers()
    lazy = da.from_array(X, (150, -1)).map_blocks(sparse.csr_matrix)
    X_new, _ = RandomOverSampler(random_state=0).fit_resample(lazy, y)
    expected, _ = RandomOverSampler(random_state=0).fit_resample(X, y)
    np.testing.assert_array_equal(X_new.compute().toarray(), expected)
    with pytest.raises(DataError, match="sparse chunks"):
        SMOTE().fit_resample(lazy, y)


@pytest.mark.parametrize("kind", ["array", "frame"])
@pytest.mark.parametrize("scaled", [False, True], ids=["raw", "scaled"])
@pytest.mark.filterwarnings("error::UserWarning", "ignore:The `numpy.may_share_memory")
def test_pipelines(kind, scaled):
    X, y = numbers()
    X, y = (X, y) if kind == "array" else (pd.DataFrame(X).add_prefix("x"), pd.Series(y))
    steps = [StandardScaler()] * scaled + [SMOTE(random_state=0), TomekLinks()]
    model = make_pipeline(*steps, LogisticRegression())
    assert dask.is_dask_collection(model[-3:-1].fit_resample(cut(X, [150]), y)[0])
    expected = clone(model).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.fit(cut(X, [150]), cut(y, [150])).predict_proba(X), expected)


def explode(block):
    raise AssertionError("nothing should be computed")


@pytest.mark.parametrize(
    ("sampler", "advice"),
    [
        pytest.param(SVMSMOTE(), "Use SMOTE,", id="svm"),
        pytest.param(SMOTENC([0]), "Use SMOTE,", id="subclass"),
        pytest.param(AllKNN(), "Use EditedNearestNeighbours", id="all-knn"),
        pytest.param(SMOTEENN(), "Use SMOTE,", id="combined"),
        pytest.param(NearMiss(version=3), "version=1", id="version"),
        pytest.param(SMOTE(k_neighbors=NearestNeighbors(p=1)), "a number", id="estimator"),
    ],
)
def test_other_methods_refuse_at_once(sampler, advice):
    X = da.zeros((9, 2)).map_blocks(explode, meta=np.empty((0, 0)))
    with pytest.raises(InvalidParameterError, match=advice):
        sampler.fit_resample(X, X[:, 0])


def test_bad_input_is_refused_as_in_memory():
    X, y = numbers()
    lazy, gappy = cut(X, EDGES), np.where(np.arange(400)[:, None] == 399, np.nan, X)
    cases = {
        "inconsistent numbers of samples: 400 and 399": (SMOTE(), lazy, y[1:]),
        "starts at row 250.*missing labels": (SMOTE(), lazy, gappy[:, 0] * 0 + y),
        "1 class": (SMOTE(), lazy, y * 0),
        "at least 100 rows of class 1": (SMOTE(k_neighbors=99), lazy, y),
        "has missing values": (SMOTE(metric="euclidean"), cut(gappy, EDGES), y),
        "finite": (TomekLinks(), cut(np.nan_to_num(gappy, nan=np.inf), EDGES), y),
        "must be 2D": (SMOTE(), lazy[:, 0], y),
        "0 rows": (SMOTE(), lazy[:0], y[:0]),
    }
    for message, (sampler, features, labels) in cases.items():
        with pytest.raises(DataError, match=message):
            sampler.fit_resample(features, labels)


def test_a_collection_that_changes_between_passes_is_refused():
    X, y = numbers()
    shuffles = iter(range(99))
    restless = cut(y, []).map_blocks(lambda block: np.roll(block, next(shuffles)), meta=y[:0])
    with pytest.raises(DataError, match="Persist"):
        SMOTE().fit_resample(cut(X, []), restless)


def test_a_minority_that_does_not_fit_is_refused_before_any_row_is_read(monkeypatch):
    monkeypatch.setattr(_collections, "free_memory", lambda: 1000)
    X = da.zeros((400, 2)).map_blocks(explode, meta=np.empty((0, 0)))
    with pytest.raises(DataError, match=r"holds all \d+ rows of 1, 2 .*RandomUnderSampler"):
        EditedNearestNeighbours().fit_resample(X, numbers()[1])


def test_the_cost_is_logged_and_a_long_one_is_a_warning(monkeypatch, caplog):
    X, y = numbers()
    with caplog.at_level(logging.INFO, "steelyard"), warnings.catch_warnings(action="error"):
        TomekLinks().fit_resample(cut(X, EDGES), y)
    assert f"{2 * 400 * (y > 0).sum():.1e} pairs" in caplog.text
    monkeypatch.setattr(_cleaning, "editing_pairs", lambda *_: 1e18)
    with pytest.warns(SteelyardWarning, match=r"1.0e\+18 pairs.* days"):
        EditedNearestNeighbours().fit_resample(cut(X, EDGES), y)


def test_parquet_files_whose_partitions_dask_fuses(tmp_path):
    X, y = mixed()
    whole = X.assign(label=y).reset_index(drop=True)
    dd.from_pandas(whole, npartitions=8).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    sampler, columns = EditedNearestNeighbours(), ["amount", "shop", "word"]
    X_new, y_new = sampler.fit_resample(frame[columns], frame["label"])
    expected = in_memory(sampler, whole[columns], whole["label"])[0]
    assert (
        X_new.assign(label=y_new)
        .compute()["label"]
        .equals(frame["label"].compute()[expected.index])
    )


@pytest.mark.parametrize("column", [1.5, np.nan, "word"], ids=["constant", "empty", "text"])
def test_gus_on_columns_that_tell_nothing(column, monkeypatch):
    as_if_large(monkeypatch)
    y = np.repeat([0, 1, 2], [60, 2, 1])
    X = pd.DataFrame({"only": [column] * 63})
    y_new = GaussianUnderSampler(random_state=0).fit_resample(cut(X, [30]), y)[1]
    assert y_new.compute().tolist() == [0, 1, 2]


def test_x_and_y_join_again_though_the_index_repeats():
    X, y = mixed()
    X, y = X.set_axis(np.arange(400) % 7), y.set_axis(np.arange(400) % 7)
    X_new, y_new = RandomUnderSampler(random_state=0).fit_resample(cut(X, EDGES), y)
    X_expected, y_expected, _ = in_memory(RandomUnderSampler(random_state=0), X, y)
    joined = X_new.assign(label=y_new)
    assert len(joined) == len(y_expected)
    assert (
        joined[["count", "label"]].compute().equals(X_expected[["count"]].assign(label=y_expected))
    )
