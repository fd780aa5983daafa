"""Checks of what a sampler does to the classes."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from steelyard._core.strategy import SIZED_TYPES
from steelyard.exceptions import ShortfallWarning
from steelyard.utils._checks import check_sampling_strategy
from steelyard.utils.estimator_checks._support import (
    class_sizes,
    refuses,
    resample,
    sample_dataset_generator,
    seeded,
)

_SIZE_TOLERANCE = 0.1  # Methods that round a quota for each row or cluster miss their total a bit.


def check_target_type(name: str, estimator_orig: Any) -> None:
    """Continuous and multilabel targets raise ValueError."""
    X, y = sample_dataset_generator()
    with refuses(name, "a continuous target"):
        resample(estimator_orig, X, X[:, 0])
    with refuses(name, "a multilabel target"):
        resample(estimator_orig, X, np.column_stack([y > 0, y > 1, y < 2]).astype(int))


def check_samplers_one_label(name: str, sampler_orig: Any) -> None:
    """A target with a single class raises ValueError."""
    X, y = sample_dataset_generator()
    with refuses(name, "a target with one class"):
        resample(sampler_orig, X, np.zeros_like(y))


def check_samplers_fit(name: str, sampler_orig: Any) -> None:
    """`fit` returns the sampler, and sets `sampling_strategy_` and `n_features_in_`."""
    X, y = sample_dataset_generator()
    sampler = seeded(sampler_orig)
    assert sampler.fit(X, y) is sampler, f"{name}.fit must return self."
    assert hasattr(sampler, "sampling_strategy_"), f"{name}.fit must set sampling_strategy_."
    assert sampler.n_features_in_ == X.shape[1], f"{name}.fit must set n_features_in_."


def check_samplers_fit_resample(name: str, sampler_orig: Any) -> None:
    """The input is left alone, a seed repeats the result, and class sizes follow the strategy.

    A size may miss by a tenth, or by more if the sampler gives a `ShortfallWarning`.
    """
    X, y = sample_dataset_generator()
    X_out, y_out = resample(sampler_orig, X, y)
    for given, original in zip((X, y), sample_dataset_generator(), strict=True):
        assert np.array_equal(given, original), f"{name} changes its input. Work on a copy."
    assert X_out.shape == (len(y_out), X.shape[1]), (
        f"{name} returns X of shape {X_out.shape} for {len(y_out)} labels and {X.shape[1]} columns."
    )
    X_again, _ = resample(sampler_orig, X, y)
    assert X_out.shape == X_again.shape and np.allclose(X_out, X_again), (  # noqa: PT018
        f"{name} does not repeat its result. Draw only from check_random_state(self.random_state)."
    )
    _check_sizes(name, seeded(sampler_orig))


def check_samplers_sampling_strategy_fit_resample(name: str, sampler_orig: Any) -> None:
    """A dict, or a cleaner's list, is followed, and the class that it leaves out stays whole."""
    strategy = {
        "over-sampling": {0: 140},
        "under-sampling": {2: 80},
        "clean-sampling": [2],
    }.get(sampler_orig._sampling_type)
    if strategy is not None and "sampling_strategy" in sampler_orig.get_params():
        _check_sizes(name, seeded(sampler_orig).set_params(sampling_strategy=strategy))


def check_samplers_sample_indices(name: str, sampler_orig: Any) -> None:
    """`sample_indices_`, if it is set, gives the input row behind each output row."""
    X, y = sample_dataset_generator()
    sampler = seeded(sampler_orig)
    X_out, y_out, *_ = sampler.fit_resample(X, y)
    if not hasattr(sampler, "sample_indices_"):
        return
    rows = sampler.sample_indices_
    message = f"{name}.sample_indices_ does not give the rows that it returned."
    assert np.array_equal(y[rows], y_out), message
    if sampler._sampling_type != "over-sampling":  # Those may add noise to their copies.
        assert np.array_equal(X[rows], X_out), message


def _check_sizes(name: str, sampler: Any) -> None:
    X, y = sample_dataset_generator()
    with warnings.catch_warnings(record=True, action="always") as caught:
        y_out = sampler.fit_resample(X, y)[1]
    kind = sampler._sampling_type
    # A chain such as SMOTEENN promises no sizes, and says so by keeping its raw argument.
    is_chain = sampler.sampling_strategy_ is sampler.sampling_strategy
    if kind not in SIZED_TYPES or is_chain:
        return
    excused = any(issubclass(warning.category, ShortfallWarning) for warning in caught)
    asked: Mapping[Any, int] = check_sampling_strategy(sampler.sampling_strategy, y, kind)
    for label, before in class_sizes(y).items():
        after = class_sizes(y_out)[label]
        found = f"{name} takes class {label} from {before} rows to {after}"
        if label not in asked:
            assert after == before, f"{found}, but sampling_strategy leaves that class out."
            continue
        over = kind == "over-sampling"
        assert after >= before if over else after <= before, f"{found}, which is not {kind}."
        if kind != "clean-sampling" and not excused:
            wanted = asked[label] + (before if over else 0)
            assert abs(after - wanted) <= _SIZE_TOLERANCE * wanted, (
                f"{found}, but sampling_strategy asks for {wanted}. If the method cannot promise "
                "that, give a ShortfallWarning."
            )
