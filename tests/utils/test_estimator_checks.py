from unittest import SkipTest

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state
from threadpoolctl import threadpool_limits

from steelyard import ensemble
from steelyard.base import FunctionSampler
from steelyard.under_sampling.base import BaseUnderSampler
from steelyard.utils import estimator_checks as checks
from tests.tables import SAMPLERS, make

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.exceptions.SteelyardWarning")


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """On tables this small, threads spend longer waiting for each other than working."""
    with threadpool_limits(1):
        yield


class KeepSome(BaseUnderSampler):
    """A user's sampler, which can be given one fault."""

    def __init__(self, *, sampling_strategy="auto", random_state=None, fault=None):
        self.sampling_strategy = sampling_strategy
        self.random_state = random_state
        self.fault = fault

    def _fit_resample(self, X, y):
        rng = check_random_state(None if self.fault == "unseeded" else self.random_state)
        sizes = {"keeps all": {}, "cuts all": dict.fromkeys(range(3), 60)}.get(
            self.fault, self.sampling_strategy_
        )
        rows = np.concatenate(
            [rng.permutation(np.flatnonzero(y == c))[: sizes.get(c)] for c in np.unique(y)]
        )
        self.sample_indices_ = np.sort(rows) if self.fault == "wrong indices" else rows
        if self.fault == "writes":
            X *= 2
        return X[rows], y[rows]


def samplers():
    return [*map(make, SAMPLERS), FunctionSampler()]


def classifiers():
    return [getattr(ensemble, name)(n_estimators=2) for name in ensemble.__all__]


@checks.parametrize_with_checks([*samplers(), KeepSome(), *classifiers()])
def test_passes(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", samplers() + classifiers(), ids=lambda e: type(e).__name__)
@pytest.mark.parametrize(
    "check", [checks.check_param_validation, checks.check_dataframe_column_names_consistency]
)
def test_passes_the_optional_checks(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    ("fault", "check", "message"),
    [
        ("unseeded", checks.check_samplers_fit_resample, "does not repeat"),
        ("writes", checks.check_samplers_fit_resample, "changes its input"),
        ("keeps all", checks.check_samplers_fit_resample, "asks for 60"),
        ("cuts all", checks.check_samplers_sampling_strategy_fit_resample, "asks for|leaves"),
        ("wrong indices", checks.check_samplers_sample_indices, "sample_indices_"),
        (None, checks.check_param_validation, "fault|random_state"),
    ],
)
def test_finds_a_fault(fault, check, message):
    with pytest.raises(AssertionError, match=message):
        check("KeepSome", KeepSome(fault=fault))


@pytest.mark.parametrize(
    ("check", "estimator"),
    [
        (checks.check_target_type, FunctionSampler(validate=False)),
        (checks.check_samplers_one_label, FunctionSampler(validate=False)),
        (checks.check_classifier_on_multilabel_or_multioutput_targets, DecisionTreeClassifier()),
    ],
)
def test_finds_a_missing_refusal(check, estimator):
    with pytest.raises(AssertionError, match="should raise ValueError"):
        check("Lenient", estimator)


@pytest.mark.parametrize(
    "check",
    [
        checks.check_samplers_sparse,
        checks.check_samplers_pandas,
        checks.check_samplers_pandas_sparse,
        checks.check_samplers_list,
        checks.check_samplers_preserve_dtype,
    ],
)
def test_finds_a_lost_container(check):
    def to_arrays(X, y):
        return np.asarray(X.toarray() if hasattr(X, "toarray") else X, float), np.asarray(y)

    with pytest.raises(AssertionError, match="Careless"):
        check("Careless", FunctionSampler(func=to_arrays, validate=False))


def test_tags_choose_the_checks():
    def names(estimator):
        return {check.func.__name__ for _, check in checks.estimator_checks_generator(estimator)}

    extra = names(make("RandomUnderSampler")) - names(KeepSome())
    assert extra == {"check_samplers_nan", "check_samplers_string"}
    assert all("classifier" in name for name in names(LogisticRegression()))


def test_expected_failures_are_marked_or_skipped():
    expected = {"check_target_type": "takes any target"}
    mark = checks.parametrize_with_checks([KeepSome()], expected_failed_checks=lambda _: expected)
    marked = [case.marks[0] for case in mark.args[1] if hasattr(case, "marks")]
    assert [(m.name, m.kwargs["reason"]) for m in marked] == [("xfail", "takes any target")]
    sampler, check = next(
        checks.estimator_checks_generator(KeepSome(), expected_failed_checks=expected, mark="skip")
    )
    with pytest.raises(SkipTest, match="takes any target"):
        check(sampler)


def test_needs_an_instance():
    with pytest.raises(TypeError, match=r"Pass KeepSome\(\)"):
        checks.parametrize_with_checks([KeepSome])
