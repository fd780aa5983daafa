"""Retire an argument of a sampler."""

from __future__ import annotations

import re
import warnings
from typing import Any

from steelyard.exceptions import InvalidParameterError

__all__ = ["deprecate_parameter"]


def deprecate_parameter(
    sampler: Any, version_deprecation: str, param_deprecated: str, new_param: str | None = None
) -> None:
    """Give a `FutureWarning` if an old argument is not None, and hand its value to the new one.

    Parameters
    ----------
    sampler : object
        The estimator that has the argument.
    version_deprecation : str
        The version that deprecated it, such as "1.3". Removal is announced for two minor
        versions later.
    param_deprecated : str
        The old argument's name.
    new_param : str, optional
        The attribute that takes over its value.

    Examples
    --------
    >>> from types import SimpleNamespace
    >>> sampler = SimpleNamespace(ratio=0.5, sampling_strategy="auto")
    >>> with warnings.catch_warnings(action="ignore"):
    ...     deprecate_parameter(sampler, "1.3", "ratio", "sampling_strategy")
    >>> sampler.sampling_strategy
    0.5
    """
    version = re.match(r"(\d+)\.(\d+)", str(version_deprecation))
    if version is None:
        raise InvalidParameterError(
            f"version_deprecation must be a version such as '1.3', but is {version_deprecation!r}."
        )
    value = getattr(sampler, param_deprecated)
    if value is None:
        return
    warnings.warn(
        f"{param_deprecated!r} is deprecated from {version_deprecation} and will be removed from "
        f"{type(sampler).__name__} in {version[1]}.{int(version[2]) + 2}. "
        + ("Leave it out." if new_param is None else f"Use {new_param!r} instead."),
        FutureWarning,
        stacklevel=2,
    )
    if new_param is not None:
        setattr(sampler, new_param, value)
