"""What all samplers share, and the classes to derive a new one from."""

from __future__ import annotations

import inspect
from abc import ABCMeta, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.metadata_routing import UNCHANGED, MetadataRequest, get_routing_for_object

from steelyard._core.labels import Labels
from steelyard._core.params import BOOLEAN, CALLABLE, NONE, Rules, check_params, instance
from steelyard._core.plan import Plan
from steelyard._core.strategy import SAMPLING_TYPE, SIZED_TYPES, Targets, resolve
from steelyard._core.tables import Table, Target, as_table, is_dask, length_of, take_rows
from steelyard._core.tables.vectors import require_length
from steelyard.exceptions import DataError

__all__ = ["BaseSampler", "FunctionSampler", "Plan", "SamplerMixin", "is_sampler"]


class SamplerMixin(metaclass=ABCMeta):
    """Gives `fit` and `fit_resample` to a class that writes `_fit_resample`."""

    _estimator_type = "sampler"
    _sampling_type: ClassVar[Any]
    _rules: ClassVar[Rules] = {}
    _resample_requests: Mapping[str, bool | str | None] = {}
    sampling_strategy: Any

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Check the arguments and the data, and work out `sampling_strategy_`."""
        carried = _given(sample_weight=sample_weight, groups=groups)
        if is_dask(X):
            from steelyard._sampling.dask.collections import fit_collection

            fit_collection(self, X, y, carried)
        else:
            self._check_input(X, _in_memory(y), carried)
        return self

    def fit_resample(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> tuple[Any, ...]:
        """Resample a table and its labels.

        Parameters
        ----------
        X : array, list, sparse matrix, pandas, polars or Arrow table, or Dask frame or array
            One row for each sample. Dask is taken by the samplers that work on large tables.
        y : vector, single column, or one-hot rows
            The class of each row.
        sample_weight, groups : vector, optional
            Values that follow their rows. They do not affect which rows are chosen.

        Returns
        -------
        tuple
            `X` and `y` in the containers and types that they came in, followed by whichever of
            `sample_weight` and `groups` was given.
        """
        carried = _given(sample_weight=sample_weight, groups=groups)
        if is_dask(X):
            from steelyard._sampling.dask.collections import resample_collection

            return resample_collection(self, X, y, carried, params)
        carried = {name: _in_memory(values) for name, values in carried.items()}
        table, target, targets = self._check_input(X, _in_memory(y), carried)
        return self._resample(table, target, targets, carried, params)

    def fit_sample(self, X: Any, y: Any, **params: Any) -> tuple[Any, ...]:
        """The old name of `fit_resample`."""
        return self.fit_resample(X, y, **params)

    def set_fit_resample_request(self, **requests: bool | str | None) -> Self:
        """Request metadata for `fit_resample`, as scikit-learn's `set_fit_request` does for `fit`.

        Any argument of the sampler's `fit_resample` or `_fit_resample` can be requested.
        """
        name = type(self).__name__
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "This method is only available when metadata routing is enabled. Call "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        known = self.get_metadata_routing().fit
        takes_any = any(p.kind is p.VAR_KEYWORD for p in self._metadata_parameters())
        if not takes_any and (unknown := sorted(requests.keys() - known.requests.keys())):
            raise TypeError(
                f"Unexpected args: {name}.fit_resample does not take {', '.join(unknown)}. "
                f"It takes {', '.join(sorted(known.requests))}."
            )
        changed = {key: alias for key, alias in requests.items() if alias != UNCHANGED}
        for key, alias in changed.items():
            known.add_request(param=key, alias=alias)  # It refuses an alias that is no name.
        self._resample_requests = {**self._resample_requests, **changed}
        return self

    def get_metadata_routing(self) -> Any:
        """scikit-learn routes nothing to `fit_resample`, so its requests stand under `fit`."""
        routing = get_routing_for_object(super().get_metadata_routing())  # type: ignore[misc]
        if not isinstance(routing, MetadataRequest):
            return routing
        named = (p for p in self._metadata_parameters() if p.kind is not p.VAR_KEYWORD)
        requests = {p.name: None for p in named if p.name not in routing.fit.requests}
        for cls in reversed(type(self).__mro__):
            for attribute, defaults in vars(cls).items():
                if attribute.endswith("__metadata_request__fit_resample"):
                    requests |= defaults
        for key, alias in {**requests, **self._resample_requests}.items():
            routing.fit.add_request(param=key, alias=alias)
        return routing

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()  # type: ignore[misc]
        if self._resample_requests:
            twin._resample_requests = self._resample_requests
        return twin

    def _metadata_parameters(self) -> list[inspect.Parameter]:
        """What the methods that a subclass writes take after X and y."""
        methods = [self._fit_resample]
        if type(self).fit_resample is not SamplerMixin.fit_resample:
            methods.append(self.fit_resample)
        after_y = (list(inspect.signature(method).parameters.values())[2:] for method in methods)
        return [p for own in after_y for p in own if p.kind is not p.VAR_POSITIONAL]

    @abstractmethod
    def _fit_resample(self, X: Any, y: Any, **params: Any) -> tuple[Any, ...]:
        """Resample checked arrays. Set `sample_indices_` to let weights and groups follow."""

    def _check_input(
        self, X: Any, y: Any, carried: dict[str, Any]
    ) -> tuple[Table, Target, Targets]:
        check_params(self, self._rules)
        SAMPLING_TYPE.check("_sampling_type", self._sampling_type, type(self).__name__)
        table, target = as_table(X), Target(y)
        for name, values in {"y": target.labels, **carried}.items():
            require_length(name, length_of(values), table.n_rows)
        return table, target, self._targets_for(table, target.labels)

    def _targets_for(self, table: Table, labels: Labels) -> Targets:
        self._record_features(table)
        return self._resolve_strategy(labels)

    def _resolve_strategy(self, labels: Labels) -> Targets:
        labels.require_several()
        if self._sampling_type not in SIZED_TYPES:
            self.sampling_strategy_ = self.sampling_strategy
            return {}
        targets = resolve(self.sampling_strategy, labels, self._sampling_type)
        self.sampling_strategy_ = OrderedDict((labels.label(c), n) for c, n in targets.items())
        return targets

    def _record_features(self, table: Table) -> None:
        self.n_features_in_ = table.shape[1]
        if table.names is not None and all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, dtype=object)
        else:
            vars(self).pop("feature_names_in_", None)

    def _resample(
        self,
        table: Table,
        target: Target,
        targets: Targets,
        carried: dict[str, Any],
        params: dict[str, Any],
    ) -> tuple[Any, ...]:
        vars(self).pop("sample_indices_", None)
        handled = _accepted_by(self._fit_resample, carried)
        X, y, *rest = self._fit_resample(
            self._as_array(table), target.labels.values, **handled, **params
        )
        kept = getattr(self, "sample_indices_", None)
        known = kept is not None and len(kept) == length_of(y)
        self.plan_ = Plan(table.n_rows, np.asarray(kept)) if known else None
        if not (handled and rest):
            rest = [*self._carry(carried), *rest]
        return table.wrap(X), target.wrap(y), *rest

    def _as_array(self, table: Table) -> Any:
        return check_array(table.native, accept_sparse=["csr", "csc"], estimator=self)

    def _carry(self, carried: dict[str, Any], *, keep_index: bool = False) -> list[Any]:
        if self.plan_ is not None:
            rows = self.plan_.source
            return [take_rows(values, rows, keep_index=keep_index) for values in carried.values()]
        if carried:
            raise DataError(
                f"{type(self).__name__} does not say where its rows come from, so "
                f"{' and '.join(carried)} cannot follow them. Set sample_indices_ in "
                "_fit_resample, or take and return them there."
            )
        return []


class BaseSampler(SamplerMixin, OneToOneFeatureMixin, BaseEstimator):
    """The base of every sampler.

    A subclass sets `_sampling_type` to "over-sampling", "under-sampling", "clean-sampling",
    "ensemble" or "bypass", and writes ``_fit_resample(self, X, y)``. That gets checked arrays,
    may read `sampling_strategy_`, and returns arrays, which go back into the caller's containers.

    Attributes
    ----------
    sampling_strategy_ : OrderedDict
        By label, the rows to add (over-sampling) or to keep (under-sampling). A cleaning
        method uses only the keys.
    plan_ : Plan or None
        After `fit_resample`, where each output row came from, if the sampler says.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only for a table whose column names are all text.
    """

    _holds_rows: ClassVar[tuple[str, ...]] = ()  # Fitted attributes with values of training rows.

    def __init__(self, sampling_strategy: Any = "auto") -> None:
        self.sampling_strategy = sampling_strategy

    def __getstate__(self) -> dict[str, Any]:
        """Leave all that holds values of the training rows out of a pickle."""
        private = {"_searches", *self._holds_rows}
        state = {name: it for name, it in super().__getstate__().items() if name not in private}
        if isinstance(plan := state.get("plan_"), Plan) and plan.offsets is not None:
            state["plan_"] = None  # Offsets are differences from rows, and can give them away.
        return state

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = dict(self.__dict__)
        return other

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "sampler"
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags


class FunctionSampler(BaseSampler):
    """Make a sampler out of a function.

    Parameters
    ----------
    func : callable, optional
        Called as ``func(X, y, **kw_args)``; returns the new `X` and `y`. None changes nothing.
    accept_sparse : bool, default=True
        Whether `X` may be sparse.
    kw_args : dict, optional
        More arguments for `func`.
    validate : bool, default=True
        If False, `func` gets the input as it is and its result is returned as it is, so that
        regression targets work.

    Examples
    --------
    >>> FunctionSampler(func=lambda X, y: (X[1:], y[1:])).fit_resample([[5], [6], [7]], [0, 0, 1])
    ([[6], [7]], [0, 1])
    """

    _sampling_type = "bypass"
    _rules: ClassVar[Rules] = {
        "func": CALLABLE | NONE,
        "accept_sparse": BOOLEAN,
        "kw_args": instance("a dict", dict) | NONE,
        "validate": BOOLEAN,
    }

    def __init__(
        self,
        *,
        func: Callable[..., tuple[Any, ...]] | None = None,
        accept_sparse: bool = True,
        kw_args: dict[str, Any] | None = None,
        validate: bool = True,
    ) -> None:
        super().__init__()
        self.func = func
        self.accept_sparse = accept_sparse
        self.kw_args = kw_args
        self.validate = validate

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Check the arguments, and the data if `validate` is set."""
        check_params(self, self._rules)
        self.sampling_strategy_ = self.sampling_strategy
        if self.validate:
            table, _, _ = self._check_input(
                X, y, _given(sample_weight=sample_weight, groups=groups)
            )
            self._as_array(table)
        return self

    def fit_resample(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> tuple[Any, ...]:
        """Return what `func` makes of `X` and `y`."""
        carried = _given(sample_weight=sample_weight, groups=groups)
        if self.validate:
            return super().fit_resample(X, y, **carried, **params)
        self.fit(X, y)
        self.plan_ = Plan(length_of(X), np.arange(length_of(X))) if self.func is None else None
        return self._fit_resample(X, y, **carried, **params)

    def _as_array(self, table: Table) -> Any:
        formats = ["csr", "csc"] if self.accept_sparse else False
        return check_array(table.native, accept_sparse=formats, estimator=self)

    def _fit_resample(self, X: Any, y: Any, **params: Any) -> tuple[Any, ...]:
        if self.func is None:
            self.sample_indices_ = np.arange(length_of(X))
            return X, y, *params.values()
        if refused := set(params) - set(_accepted_by(self.func, params)):
            raise DataError(
                f"func does not take {' or '.join(sorted(refused))}, which therefore cannot follow "
                "the rows. Give it that argument, and return the resampled values after X and y."
            )
        return self.func(X, y, **(self.kw_args or {}), **params)


def is_sampler(estimator: Any) -> bool:
    """Whether `estimator` is a sampler, as opposed to a pipeline or any other estimator."""
    return getattr(estimator, "_estimator_type", None) == "sampler"


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _in_memory(values: Any) -> Any:
    return values.compute() if is_dask(values) else values


def _accepted_by(function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    if not arguments:
        return {}
    parameters = inspect.signature(function).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return {name: value for name, value in arguments.items() if takes_any or name in parameters}
