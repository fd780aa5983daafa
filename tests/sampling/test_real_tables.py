"""Categories, dates and missing values, in every kind of container."""

import datetime as dt
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from steelyard.over_sampling import SMOTE, SMOTENC, RandomOverSampler
from steelyard.under_sampling import EditedNearestNeighbours
from tests.tables import SAMPLERS, blobs, make

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")


@pytest.fixture(scope="module")
def table():
    X, y = blobs()
    days = (X[:, 0] * 100).astype(int).tolist()
    start = dt.datetime(2024, 3, 1, tzinfo=dt.UTC)
    frame = pl.DataFrame(
        {
            "float": pl.Series(np.where(np.arange(len(y)) % 9, X[:, 0], np.nan), nan_to_null=True),
            "small": pl.Series([d if d % 5 else None for d in days], dtype=pl.Int16),
            "huge": pl.Series([2**63 + 1 + 2 * (d + 999) for d in days], dtype=pl.UInt64),
            "text": [
                ["a", "b", None][int(code)] if label else "common"
                for code, label in zip(X[:, 3], y, strict=True)
            ],
            "level": pl.Series(np.where(X[:, 1] > 1, "high", "low")).cast(pl.Categorical),
            "flag": [None if d % 11 == 0 else d > 50 for d in days],
            "day": [start.date() + dt.timedelta(d) if d % 7 else None for d in days],
            "moment": pl.Series(
                [start + dt.timedelta(seconds=977 * d) for d in days]
            ).dt.convert_time_zone("Asia/Tokyo"),
            "wait": [dt.timedelta(minutes=d) for d in days],
            "money": pl.Series([Decimal(d) / 100 for d in days], dtype=pl.Decimal(9, 2)),
            "empty": pl.Series([None] * len(y), dtype=pl.Float64),
        }
    )
    return frame, y


@pytest.mark.parametrize("name", SAMPLERS)
def test_every_sampler_takes_a_real_table_and_makes_only_real_values(table, name):
    frame, y = table
    got, got_y = make(name).fit_resample(frame, y)
    assert got.schema == frame.schema
    for label in (0, 1):
        given, made = frame.filter(y == label), got.filter(got_y == label)
        for column in ("text", "level", "flag"):
            assert set(made[column]) <= set(given[column])
        for column in ("huge", "moment", "wait", "money") if name != "SVMSMOTE" else ():
            assert given[column].min() <= made[column].min()
            assert made[column].max() <= given[column].max()


def as_polars(result):
    if isinstance(result, pd.DataFrame):
        result = pa.Table.from_pandas(result, preserve_index=False)
    return pl.from_arrow(result)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.to_arrow(),
        lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
        lambda frame: frame.to_pandas().astype({"small": "Int16", "flag": "boolean"}),
    ],
    ids=["arrow", "pandas on arrow", "pandas"],
)
@pytest.mark.parametrize("name", ["SMOTE", "SMOTEENN", "ClusterCentroids", "GaussianUnderSampler"])
def test_containers_agree_and_keep_their_types(table, name, convert):
    frame, y = table
    if name == "ClusterCentroids":  # Larger clusters, since the centre of two rows is a tie.
        frame, y = frame[np.argsort(y, kind="stable")[:118]], np.sort(y)[:118]
    given = convert(frame)
    got, _ = make(name).fit_resample(given, y)
    want, _ = make(name).fit_resample(frame, y)
    assert type(got) is type(given)
    if isinstance(given, pa.Table):
        assert got.schema == given.schema
    else:
        assert got.dtypes.equals(given.dtypes)
    assert as_polars(got).cast(frame.schema).rows() == want.rows()


def test_rows_of_python_objects_agree_too(table):
    frame, y = table
    frame = frame.drop("huge")
    got, _ = SMOTE(random_state=0).fit_resample(frame.rows(), y)
    want, _ = SMOTE(random_state=0).fit_resample(frame, y)
    assert list(map(tuple, got)) == want.rows()


def test_the_mixed_distance_is_the_one_documented():
    X, y = blobs()
    frame = pd.DataFrame({"a": X[:, 0] * 1000, "b": X[:, 1], "c": X[:, 3].astype(str)})
    frame.loc[::6, "b"] = np.nan
    filled = frame[["a", "b"]].fillna(frame["b"].median())
    one_hot = [pd.get_dummies(frame["c"]), pd.get_dummies(frame["b"].isna())]
    by_hand = np.hstack([filled / filled.std(ddof=0), *one_hot])
    mixed, plain = EditedNearestNeighbours(), EditedNearestNeighbours()
    mixed.fit_resample(frame, y)
    plain.fit_resample(by_hand, y)
    assert (mixed.metric_, plain.metric_) == ("mixed", "euclidean")
    assert_array_equal(mixed.sample_indices_, plain.sample_indices_)


def test_a_missing_value_is_inherited_from_the_seed_and_sparse_agrees():
    X, y = blobs()
    X[::5, 1] = np.nan
    sampler = SMOTE(random_state=0)
    got, _ = sampler.fit_resample(X, y)
    assert_array_equal(np.isnan(got), np.isnan(X[sampler.plan_.source]))
    assert_allclose(sampler.fit_resample(sparse.csr_matrix(X), y)[0].toarray(), got)


@pytest.mark.parametrize("column", ["text", "day", "float"])
def test_the_plain_distance_names_the_column_and_the_argument(table, column):
    frame, y = table
    with pytest.raises(ValueError, match=f"column '{column}'.*metric='mixed'"):
        SMOTE(metric="euclidean").fit_resample(frame.select("money", column), y)


def test_smoothed_copies_move_numbers_and_keep_categories(table):
    frame, y = table
    sampler = RandomOverSampler(shrinkage=1.0, random_state=0)
    got, _ = sampler.fit_resample(frame, y)
    sources = frame[sampler.sample_indices_]
    assert got.schema == frame.schema
    assert got["text"].equals(sources["text"])
    assert (got["money"] != sources["money"]).sum() > 60


def test_repeated_and_numeric_column_names_survive():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=["a", "a", 3, 3]).astype({"a": "float32"})
    assert SMOTE().fit_resample(frame, y)[0].dtypes.equals(frame.dtypes)


def test_ten_thousand_categories_cost_no_more_memory_than_ten():
    X, y = blobs((19_000, 1000))
    peaks = []
    for n_categories in (10, 10, 10_000):  # The first run pays for imports.
        X[:, 3] = np.arange(len(y)) % n_categories
        tracemalloc.start()
        SMOTENC([3], random_state=0).fit_resample(X, y)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize("value", [np.inf, -1e300])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_number_without_a_distance_is_refused_beside_missing_values(value, container):
    X, y = blobs()
    X[3, 2], X[0, 0] = value, np.nan
    with pytest.raises(ValueError, match=r"finite numbers.*column 2"):
        EditedNearestNeighbours().fit_resample(container(X), y)
