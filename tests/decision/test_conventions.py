import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from steelyard.decision import ClassWeightClassifier, ThresholdClassifier


def cannot_hold(model):
    if isinstance(model, ThresholdClassifier) and model.goal != "prior":
        moved = "predict follows the goal, not the largest probability"
        return {"check_classifiers_train": moved}
    return {}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [
        ThresholdClassifier(LogisticRegression()),
        ThresholdClassifier(LogisticRegression(), "mcc", cv=2),
        ClassWeightClassifier(LogisticRegression()),
    ],
    expected_failed_checks=cannot_hold,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
