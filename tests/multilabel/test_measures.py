import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import jaccard
from scipy.stats import gmean

from steelyard.exceptions import DataError, SteelyardWarning
from steelyard.multilabel import (
    MLROS,
    imbalance_ratio_per_label,
    label_distance,
    mean_imbalance_ratio,
    scumble,
)
from tests.multilabel.helpers import labelled, ratios

WORKED = np.array([[1, 0, 0], [1, 0, 0], [1, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize("make", [np.asarray, sparse.csc_array, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("dtype", [int, bool, float])
def test_the_worked_case(make, dtype):
    Y = make(WORKED.astype(dtype))
    assert imbalance_ratio_per_label(Y).tolist() == [1, 2.5, 5]
    assert mean_imbalance_ratio(Y) == pytest.approx(2.8333, abs=5e-5)
    assert scumble(Y, per_row=True) == pytest.approx([0, 0, 0, 0.09649, 0.25464, 0], abs=5e-6)
    assert scumble(Y) == pytest.approx(0.05852, abs=5e-6)


def test_only_c_is_a_minority_label_in_the_worked_case():
    sampler = MLROS(share=10, random_state=0)
    sampler.fit_resample(WORKED, WORKED)
    assert set(sampler.sample_indices_[6:]) == {4}


def test_scumble_and_label_distance_agree_with_their_definitions():
    _, Y = labelled()
    own = [ratios(Y)[row == 1] for row in Y]
    expected = [1 - gmean(values) / values.mean() if len(values) else 0 for values in own]
    assert scumble(Y, per_row=True) == pytest.approx(expected)
    assert label_distance(Y, Y[::-1]) == pytest.approx(list(map(jaccard, Y, Y[::-1])))
    assert label_distance([[0, 0]], [[0, 0]]).tolist() == [0]


def test_a_label_that_never_occurs_is_named_and_left_out():
    Y = pd.DataFrame(WORKED, columns=list("abc")).assign(never=0)
    with pytest.warns(SteelyardWarning, match="never occur.*'never'"):
        found = imbalance_ratio_per_label(Y), mean_imbalance_ratio(Y), scumble(Y)
    assert np.isnan(found[0][3])
    assert found[1:] == (mean_imbalance_ratio(WORKED), scumble(WORKED))


def test_a_stored_zero_is_no_label_and_stays_stored():
    Y = sparse.csr_matrix(WORKED, dtype=float)
    Y.data[0] = 0
    assert imbalance_ratio_per_label(Y).tolist() == [1, 2, 4]
    assert Y.nnz == 8


@pytest.mark.parametrize(
    ("Y", "message"),
    [
        (None, "requires y"),
        ([0, 1, 1], "two or more labels.*steelyard.over_sampling"),
        ([["a"], ["a", "b"]], "MultiLabelBinarizer"),
        ([{"a"}, {"a", "b"}], "MultiLabelBinarizer"),
        ([[0, 2], [1, 0]], "column 1 of the target holds 2 at position 0"),
        (pd.DataFrame({"a": [0, 1], "b": [1, None]}), "'b' of the target holds a missing value"),
        (pd.DataFrame({"a": [0, 1], "b": ["yes", "no"]}), "'b' of the target holds text"),
        ([[0, 0], [0, 0]], "No row of y has any label"),
    ],
)
def test_bad_labels_are_refused(Y, message):
    with pytest.raises(DataError, match=message):
        mean_imbalance_ratio(Y)
