"""Chooses the checks that apply to an estimator, and hands them to pytest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from importlib import import_module
from typing import Any, Literal
from unittest import SkipTest

from sklearn.base import is_classifier
from sklearn.utils import get_tags

from steelyard._core.params import NONE, one_of
from steelyard.exceptions import InvalidParameterError
from steelyard.utils.estimator_checks import _containers, _estimators, _sampling

EstimatorCheck = Callable[[str, Any], None]


def estimator_checks_generator(
    estimator: Any,
    *,
    legacy: bool = True,
    expected_failed_checks: Mapping[str, str] | None = None,
    mark: Literal["xfail", "skip"] | None = None,
) -> Iterator[Any]:
    """The checks that apply to a sampler or classifier, going by its tags.

    Parameters
    ----------
    estimator : estimator
        An instance. It is cloned and seeded by each check.
    legacy : bool, default=True
        Has no effect; scikit-learn's function of this name takes it.
    expected_failed_checks : dict, optional
        By the name of a check, why it fails.
    mark : {"xfail", "skip"}, optional
        Whether those checks come as pytest parameters marked to fail, or raise `SkipTest`.

    Yields
    ------
    tuple
        The estimator and a check. ``check(estimator)`` raises if the check fails.

    Examples
    --------
    >>> from steelyard.under_sampling import RandomUnderSampler
    >>> for sampler, check in estimator_checks_generator(RandomUnderSampler()):
    ...     check(sampler)
    """
    (one_of("xfail", "skip") | NONE).check("mark", mark, "estimator_checks_generator")
    _require_instance(estimator)
    for check in _checks_for(estimator):
        bound = partial(check, type(estimator).__name__)
        reason = (expected_failed_checks or {}).get(check.__name__)
        if reason is None or mark is None:
            yield estimator, bound
        elif mark == "skip":
            yield estimator, partial(_skipped(check, reason), *bound.args)
        else:
            pytest = import_module("pytest")
            yield pytest.param(estimator, bound, marks=pytest.mark.xfail(reason=reason))


def parametrize_with_checks(
    estimators: Iterable[Any],
    *,
    legacy: bool = True,
    expected_failed_checks: Callable[[Any], Mapping[str, str]] | None = None,
) -> Any:
    """A pytest decorator that runs a test once for each estimator and check.

    Parameters
    ----------
    estimators : list of estimators
        Instances of samplers or classifiers.
    legacy : bool, default=True
        Has no effect; scikit-learn's function of this name takes it.
    expected_failed_checks : callable, optional
        Given an estimator, returns a dict from the name of a check to why it fails.

    Examples
    --------
    >>> from steelyard.over_sampling import SMOTE
    >>> @parametrize_with_checks([SMOTE()])
    ... def test_sampler(estimator, check):
    ...     check(estimator)
    """
    cases: list[Any] = []
    for estimator in estimators:
        _require_instance(estimator)
        expected = None if expected_failed_checks is None else expected_failed_checks(estimator)
        cases += estimator_checks_generator(
            estimator, expected_failed_checks=expected, mark="xfail"
        )
    return import_module("pytest").mark.parametrize("estimator, check", cases, ids=_test_id)


def _checks_for(estimator: Any) -> Iterator[EstimatorCheck]:
    if is_classifier(estimator):
        yield _estimators.check_classifier_on_multilabel_or_multioutput_targets
        yield _estimators.check_classifiers_with_encoded_labels
    if not hasattr(estimator, "_sampling_type"):
        return
    takes = get_tags(estimator).input_tags
    yield _sampling.check_target_type
    yield _sampling.check_samplers_one_label
    yield _sampling.check_samplers_fit
    yield _sampling.check_samplers_fit_resample
    yield _sampling.check_samplers_sampling_strategy_fit_resample
    yield _sampling.check_samplers_sample_indices
    if takes.sparse:
        yield _containers.check_samplers_sparse
        yield _containers.check_samplers_pandas_sparse
    if takes.string:
        yield _containers.check_samplers_string
    if takes.allow_nan:
        yield _containers.check_samplers_nan
    yield _containers.check_samplers_pandas
    yield _containers.check_samplers_list
    yield _containers.check_samplers_multiclass_ova
    yield _containers.check_samplers_2d_target
    yield _containers.check_samplers_preserve_dtype
    yield _containers.check_sampler_get_feature_names_out
    yield _containers.check_sampler_get_feature_names_out_pandas


def _require_instance(estimator: Any) -> None:
    if isinstance(estimator, type):
        name = estimator.__name__
        raise InvalidParameterError(f"The checks need an instance. Pass {name}(), not {name}.")


def _skipped(check: EstimatorCheck, reason: str) -> EstimatorCheck:
    def skip(name: str, estimator: Any) -> None:
        raise SkipTest(f"{check.__name__} is expected to fail for {name}: {reason}")

    skip.__name__ = check.__name__
    return skip


def _test_id(value: Any) -> str:
    return value.func.__name__ if isinstance(value, partial) else "".join(repr(value).split())
