import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_class_weight

from steelyard.decision import ClassWeightClassifier, Costs, class_weights
from steelyard.exceptions import InvalidParameterError
from tests.decision.helpers import Echo, blobs, either_routing, routed


def test_balanced_weights_equal_scikit_learns():
    _, y = blobs((40, 9, 3))
    expected = compute_class_weight("balanced", classes=np.arange(3), y=y)
    assert class_weights(y) == pytest.approx(dict(enumerate(expected)))


def test_weights_by_cost():
    costs = Costs(false_alarm=2, miss=7)
    assert class_weights([0, 1, 1], costs) == {0: 7, 1: 2}
    assert class_weights([0, 1, 2], costs, pos_label=1) == {0: 2, 1: 7, 2: 2}
    matrix = Costs(matrix=[[0, 1, 3], [5, 1, 7], [9, 9, 0]])
    assert class_weights(list("abc"), matrix) == {"a": 2, "b": 5, "c": 9}
    assert class_weights(list("ab"), {"b": 4}) == {"a": 1, "b": 4}
    assert class_weights(list("ab"), {"a": 2, "b": 4, "absent": 9}) == {"a": 2, "b": 4}


@either_routing
@pytest.mark.parametrize("class_weight", ["balanced", {1: 5.0}, None])
def test_weights_reach_only_the_last_step_of_nested_pipelines(routing, class_weight):
    X, y = blobs()
    inner = make_pipeline(StandardScaler(), make_pipeline(LogisticRegression()))
    with routed(routing):
        model = ClassWeightClassifier(inner, class_weight).fit(X, y)
    expected = make_pipeline(StandardScaler(), LogisticRegression(class_weight=class_weight))
    assert_allclose(model.predict_proba(X), expected.fit(X, y).predict_proba(X))


def test_balancing_counts_the_rows_own_weights():
    X, y = blobs()
    weights = np.linspace(1, 5, len(y))
    model = ClassWeightClassifier(Echo()).fit(X, y, sample_weight=weights)
    assert_allclose(np.bincount(y, model.estimator_.weights_), weights.sum() / 2)
    assert_allclose(model.estimator_.weights_ / weights, [model.class_weight_[k] for k in y])


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        (ClassWeightClassifier(KNeighborsClassifier()), {}, "does not take sample_weight"),
        (ClassWeightClassifier(Echo(), "auto"), {}, "'class_weight'"),
        (ClassWeightClassifier(Echo(), {"1": 3}), {}, "weight for '1'"),
        (ClassWeightClassifier(Echo(), {1: -3}), {}, "class 1"),
        (ClassWeightClassifier(make_pipeline(Echo())), {"echo__sample_weight": 1}, "replace"),
    ],
)
def test_unusable_arguments_name_their_cause(model, params, message):
    with pytest.raises(InvalidParameterError, match=message):
        model.fit(*blobs(), **params)
