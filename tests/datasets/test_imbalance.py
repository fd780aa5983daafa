import numpy as np
import pandas as pd
import pytest

from steelyard.datasets import make_imbalance
from steelyard.exceptions import DataError, InvalidParameterError
from tests.tables import blobs, counts

X, y = blobs((50, 50, 50))


@pytest.mark.parametrize(
    "arguments",
    [
        {"sampling_strategy": {0: 5, 2: 20}},
        {"sampling_strategy": lambda y, size: {1: size}, "size": 7},
    ],
)
def test_keeps_the_rows_that_imbalanced_learn_keeps(oracle, arguments):
    def theirs():
        from imblearn.datasets import make_imbalance

        return make_imbalance(X, y, random_state=3, **arguments)

    np.testing.assert_equal(make_imbalance(X, y, random_state=3, **arguments), oracle(theirs))


def test_a_frame_keeps_its_index_and_text_labels():
    frame = pd.DataFrame(X, index=np.arange(150) + 500)
    labels = pd.Series(np.array(["a", "b", "c"])[y], index=frame.index)
    kept, kept_labels = make_imbalance(frame, labels, sampling_strategy={"b": 4})
    assert counts(kept_labels) == {"a": 50, "b": 4, "c": 50}
    pd.testing.assert_frame_equal(kept, frame.loc[kept_labels.index])


def test_prints_class_sizes_only_when_verbose(capsys):
    make_imbalance(X, y, sampling_strategy={0: 5})
    assert not capsys.readouterr().out
    make_imbalance(X, y, sampling_strategy={0: 5}, verbose=True)
    assert "after: {0: 5, 1: 50, 2: 50}" in capsys.readouterr().out


@pytest.mark.parametrize("strategy", [None, "auto", 0.5, [0]])
def test_needs_class_sizes(strategy):
    with pytest.raises(InvalidParameterError, match="dict of class sizes"):
        make_imbalance(X, y, sampling_strategy=strategy)


def test_cannot_add_rows():
    with pytest.raises(DataError, match="at most 50"):
        make_imbalance(X, y, sampling_strategy={0: 51})
