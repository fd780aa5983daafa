"""Find steelyard's estimators, to run a test on each."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from importlib import import_module

from sklearn.base import BaseEstimator, ClassifierMixin

from steelyard._core.params import one_of
from steelyard.base import SamplerMixin

__all__ = ["all_estimators"]

# Listed, because a search of the package would import Keras and every other optional library.
_MODULES = (
    "base",
    "calibration",
    "classifier",
    "combine",
    "decision",
    "ensemble",
    "metrics.pairwise",
    "over_sampling",
    "pipeline",
    "under_sampling",
)
# Their samplers take no class labels, so the checks for a "sampler" do not apply to them.
_OTHER_TARGETS = ("multilabel", "regression")
_BASE_OF = {"sampler": SamplerMixin, "classifier": ClassifierMixin}


def all_estimators(type_filter: str | Sequence[str] | None = None) -> list[tuple[str, type]]:
    """Every public estimator class that is not abstract.

    Parameters
    ----------
    type_filter : {"sampler", "classifier"} or a list of these, optional
        The kinds to return, of those that take class labels. By default all estimators.

    Returns
    -------
    list of (str, type)
        Names and classes, sorted by name.

    Examples
    --------
    >>> all_estimators("sampler")[0][0]
    'ADASYN'
    """
    bases: tuple[type, ...] = (BaseEstimator,)
    if type_filter is not None:
        kinds = type_filter if isinstance(type_filter, list | tuple) else [type_filter]
        for kind in kinds:
            one_of(*_BASE_OF).check("type_filter", kind, "all_estimators")
        bases = tuple(_BASE_OF[str(kind)] for kind in kinds)
    names = (*_MODULES, *_OTHER_TARGETS) if type_filter is None else _MODULES
    modules = [import_module(f"steelyard.{name}") for name in names]
    exported = {name: getattr(module, name) for module in modules for name in module.__all__}
    return [
        (name, value)
        for name, value in sorted(exported.items())
        if inspect.isclass(value) and issubclass(value, bases) and not inspect.isabstract(value)
    ]
