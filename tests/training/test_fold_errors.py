"""An error inside a fold is reported with the remedy of the user's interface."""

import pytest
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier

from steelyard import RareEventClassifier, compare
from steelyard._core.progress import Progress
from steelyard.exceptions import DataError, Remedy


class Refusing(DummyClassifier):
    def fit(self, X, y, sample_weight=None):
        raise DataError("No.", remedy=Remedy("Pass it.", "Give --it."))


@pytest.mark.parametrize(("interface", "end"), [("python", "Pass it."), ("command line", "--it.")])
def test_the_remedy_is_worded_for_the_interface(interface, end):
    X, y = make_classification(150, n_features=4, weights=[0.8], random_state=0)
    progress = Progress()
    progress.interface = interface
    options = {"model": Refusing(), "n_jobs": 1, "progress": progress}
    with pytest.raises(DataError, match=end):
        RareEventClassifier(treatment="none", **options).fit(X, y)
    with pytest.raises(DataError, match=end):
        compare(X, y, methods=[], folds=2, repeats=1, tune=False, **options)
