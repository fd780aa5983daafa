"""What holds for every sampler."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from steelyard.exceptions import NotApplicableError
from steelyard.utils import Ratio
from tests.tables import MODULE_OF, SAMPLERS, SELECTORS, blobs, counts, make

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")
each_sampler = pytest.mark.parametrize("name", SAMPLERS)


def follow(plan, X):
    rows = X[plan.source] + plan.step[:, None] * (X[plan.partner] - X[plan.source])
    if plan.offsets is not None:
        rows[plan.synthetic] += plan.offsets
    for column, donors in plan.donors.items():
        rows[:, column] = X[donors, column]
    return rows


@each_sampler
@settings(max_examples=5)
@given(seed=st.integers(0, 10**6), sizes=st.lists(st.integers(14, 70), min_size=2, max_size=4))
def test_the_plan_accounts_for_every_output_row(name, seed, sizes):
    X, y = blobs(sizes, seed)
    weights, groups = np.arange(len(y)) + 0.5, [f"g{row}" for row in range(len(y))]
    sampler = make(name)
    try:
        X_new, y_new, *carried = sampler.fit_resample(X, y, sample_weight=weights, groups=groups)
    except NotApplicableError:
        return
    plan = sampler.plan_
    assert_allclose(X_new, follow(plan, X), atol=1e-12)
    assert_array_equal(X_new[~plan.synthetic], X[plan.source[~plan.synthetic]])
    assert_array_equal(y_new, y[plan.source])
    assert_array_equal(carried[0], weights[plan.source])
    assert carried[1] == [groups[row] for row in plan.source]
    assert sorted({*plan.dropped, *plan.source[~plan.synthetic]}) == list(range(len(y)))
    assert_array_equal(getattr(sampler, "sample_indices_", plan.source), plan.source)


@each_sampler
def test_clones_and_pickles_give_the_same_rows(name):
    X, y = blobs()
    sampler = make(name)
    want, _ = sampler.fit_resample(X, y)
    restored = pickle.loads(pickle.dumps(sampler))
    if sampler.plan_.offsets is None:  # Offsets hold values of rows, and so are not pickled.
        assert_array_equal(restored.plan_.source, sampler.plan_.source)
    assert_array_equal(restored.fit_sample(X, y)[0], want)
    assert_array_equal(clone(sampler).fit_resample(X, y)[0], want)


@pytest.mark.parametrize("name", [n for n in SAMPLERS if n not in ("ClusterCentroids", "SMOTEN")])
def test_a_wide_sparse_table_gives_the_rows_of_its_dense_twin(name):
    X, y = blobs()
    X = np.hstack([X, np.zeros((len(y), 600))])
    X[::7, 5] = X[::7, 0]
    got, got_y = make(name).fit_resample(sparse.csr_array(X), y)
    want, want_y = make(name).fit_resample(X, y)
    assert isinstance(got, sparse.csr_array)
    assert_array_equal(got_y, want_y)
    if name != "GaussianUnderSampler":  # Its draw is sensitive to the last digit.
        assert_allclose(got.toarray(), want, atol=1e-12)


@pytest.mark.parametrize("name", SELECTORS)
def test_images_are_selected_as_their_flattened_rows_are(name):
    X, y = blobs()
    got, _ = make(name).fit_resample(X.reshape(-1, 2, 1, 2), y)
    assert_array_equal(got, make(name).fit_resample(X, y)[0].reshape(-1, 2, 1, 2))


@each_sampler
def test_only_samplers_that_drop_rows_keep_the_index(name):
    X, y = blobs()
    index = pd.Index([f"r{row}" for row in range(len(y))])
    sampler = make(name)
    X_new, y_new = sampler.fit_resample(pd.DataFrame(X, index), pd.Series(y, index))
    drops = name in SELECTORS and MODULE_OF[name] == "under_sampling"
    want = index[sampler.plan_.source] if drops else pd.RangeIndex(len(y_new))
    assert X_new.index.equals(want)
    assert y_new.index.equals(want)


@pytest.mark.parametrize(
    ("name", "want"),
    [
        ("SMOTE", {0: 100, 1: 60, 2: 50}),
        ("RandomOverSampler", {0: 100, 1: 60, 2: 50}),
        ("GaussianUnderSampler", {0: 40, 1: 40, 2: 20}),
        ("NearMiss", {0: 40, 1: 40, 2: 20}),
    ],
)
def test_a_ratio_for_many_classes(name, want):
    _, y_new = make(name, sampling_strategy=Ratio(0.5)).fit_resample(*blobs((100, 60, 20)))
    assert counts(y_new) == want


@each_sampler
def test_a_bad_argument_is_both_a_value_and_a_type_error(name):
    for parameter in make(name).get_params(deep=False):
        with pytest.raises(ValueError, match=parameter) as error:
            make(name, **{parameter: "nonsense"}).fit(*blobs())
        assert isinstance(error.value, TypeError)
