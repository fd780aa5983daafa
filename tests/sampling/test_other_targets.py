"""What the samplers for many labels and for numeric targets all promise."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict, cross_validate
from sklearn.neighbors import NearestNeighbors

from steelyard.exceptions import DataError, InvalidParameterError
from steelyard.multilabel import MLROS, MLRUS, MLSMOTE, MLSOL, MLeNN
from steelyard.over_sampling import SMOTE
from steelyard.pipeline import make_pipeline
from steelyard.regression import SMOGN, SMOTER, WERCS, DenseWeight
from tests.multilabel.helpers import labelled
from tests.sampling.partitioned.helpers import mixed

X, LABELS = labelled(400)
NUMBERS = np.exp(X[:, 0])
MULTILABEL = [MLROS, MLRUS, MLeNN, MLSMOTE, MLSOL]
REGRESSION = [SMOTER, SMOGN, WERCS, DenseWeight]
each_sampler = pytest.mark.parametrize("kind", MULTILABEL + REGRESSION)


def make(kind):
    seeded = "random_state" in kind().get_params()
    return kind(random_state=0) if seeded else kind(), LABELS if kind in MULTILABEL else NUMBERS


def arrow_table(values):
    return pa.table({str(j): column for j, column in enumerate(values.T)})


def plain(values):
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def type_of(values):
    return type(values), str(getattr(values, "dtypes", getattr(values, "dtype", None)))


TABLES = [np.ndarray.tolist, sparse.csr_array, sparse.csc_matrix, pd.DataFrame, pl.DataFrame]
VECTORS = [np.ndarray.tolist, pd.Series, pl.Series, pa.array, lambda y: pa.chunked_array([y])]


@each_sampler
def test_every_container_gives_the_same_rows_and_comes_back(kind):
    sampler, y = make(kind)
    X_expected, y_expected = sampler.fit_resample(X, y)
    targets = TABLES if y.ndim == 2 else VECTORS
    for as_X, as_y in zip([*TABLES, arrow_table], [*targets, np.asarray], strict=True):
        X_new, y_new = sampler.fit_resample(as_X(X), as_y(y))
        assert (type_of(X_new), type_of(y_new)) == (type_of(as_X(X)), type_of(as_y(y)))
        np.testing.assert_allclose(plain(X_new), X_expected, atol=1e-12)
        np.testing.assert_allclose(plain(y_new), y_expected)


@pytest.mark.parametrize("kind", [MLSMOTE, MLSOL])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, pd.DataFrame, arrow_table])
def test_labels_keep_their_type(kind, dtype, container):
    Y = container(LABELS.astype(dtype))
    Y_new = kind(random_state=0).fit_resample(X, Y)[1]
    assert type_of(Y_new) == type_of(Y)
    np.testing.assert_array_equal(plain(Y_new), kind(random_state=0).fit_resample(X, LABELS)[1])


def test_an_integer_target_is_rounded_and_a_column_stays_a_column():
    y = np.rint(100 * NUMBERS)
    expected = np.rint(SMOGN(random_state=0).fit_resample(X, y)[1])
    for given in (pd.Series(y, name="price", dtype="Int32"), y.astype(int)[:, None]):
        y_new = SMOGN(random_state=0).fit_resample(X, given)[1]
        assert (type_of(y_new), y_new.shape) == (type_of(given), given.shape)
        assert getattr(y_new, "name", None) == getattr(given, "name", None)
        np.testing.assert_array_equal(np.ravel(y_new), expected)


@each_sampler
def test_a_mixed_table_keeps_its_types_and_weights_and_groups_follow(kind):
    (sampler, y), frame = make(kind), mixed()[0]
    y = (pd.DataFrame if y.ndim == 2 else pd.Series)(y, frame.index)
    weights, groups, before = np.arange(400.0), [f"g{n}" for n in range(400)], frame.copy()
    X_new, y_new, *carried = sampler.fit_resample(frame, y, sample_weight=weights, groups=groups)
    plan = sampler.plan_
    pd.testing.assert_frame_equal(frame, before)
    assert X_new.dtypes.equals(frame.dtypes)
    assert X_new.index.equals(y_new.index)
    assert X_new.index.is_unique
    assert carried[0].tolist() == plan.source.tolist()
    assert carried[1] == [f"g{n}" for n in plan.source]
    pd.testing.assert_frame_equal(
        X_new[~plan.synthetic].reset_index(drop=True),
        frame.iloc[plan.source[~plan.synthetic]].reset_index(drop=True),
    )
    assert X_new["amount"].isna().tolist() == frame["amount"].iloc[plan.source].isna().tolist()
    assert set(X_new["huge"]) <= set(frame["huge"])
    assert set(X_new["day"]) <= set(frame["day"])
    assert sampler.feature_names_in_.tolist() == frame.columns.tolist()
    restored = pickle.loads(pickle.dumps(sampler)).plan_
    assert restored.n_input == 400 if sampler.plan_.offsets is None else restored is None


@each_sampler
def test_a_pipeline_resamples_only_the_training_rows_of_each_fold(kind):
    sampler, y = make(kind)
    weights, pipeline = 1 + np.arange(400) % 3, make_pipeline(sampler, Ridge())
    params = {"ridge__sample_weight": weights}
    model = cross_validate(pipeline, X, y, cv=2, params=params, return_estimator=True)["estimator"][
        0
    ]
    X_new, y_new, carried = sampler.fit_resample(X[200:], y[200:], sample_weight=weights[200:])
    expected = Ridge().fit(X_new, y_new, carried * getattr(sampler, "sample_weight_", 1))
    np.testing.assert_allclose(model[-1].coef_, expected.coef_)
    assert cross_val_predict(pipeline, X, y, cv=2).shape == y.shape


@pytest.mark.parametrize("kind", [MLSMOTE, MLSOL, SMOGN])
def test_a_neighbours_estimator_is_taken(kind):
    sampler, y = make(kind)
    other = clone(sampler).set_params(k_neighbors=NearestNeighbors(n_neighbors=6, metric="cosine"))
    ours, theirs = sampler.fit_resample(X, y)[0], other.fit_resample(X, y)[0]
    assert ours.shape == theirs.shape
    assert not np.allclose(ours, theirs)


@each_sampler
def test_bad_input_is_refused(kind):
    sampler, y = make(kind)
    with pytest.raises(DataError, match="X and y have inconsistent numbers of samples: 399 and"):
        sampler.fit_resample(X[1:], y)
    with pytest.raises(DataError, match="X and groups"):
        sampler.fit(X, y, groups=[1])
    with pytest.raises(InvalidParameterError, match="whole table in memory"):
        sampler.fit_resample(da.from_array(X), y)


def test_a_class_sampler_points_to_these():
    with pytest.raises(DataError, match=r"steelyard\.multilabel"):
        SMOTE().fit_resample(X, LABELS)
    with pytest.raises(DataError, match=r"steelyard\.regression"):
        SMOTE().fit_resample(X, NUMBERS)
