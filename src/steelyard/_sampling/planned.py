"""Samplers that answer with a plan, and so never touch a container."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags, check_random_state

from steelyard._core.arrays import Floats, Indices
from steelyard._core.delegation import settings_in
from steelyard._core.labels import Labels
from steelyard._core.params import N_JOBS, Rules, check_params, one_of
from steelyard._core.plan import Plan, new_rows_of, with_categories
from steelyard._core.strategy import Targets
from steelyard._core.tables import Metric, Table, Target, View, view_of
from steelyard._core.threads import default_jobs
from steelyard._sampling.algorithms.task import Draws, Task
from steelyard.base import BaseSampler
from steelyard.exceptions import InvalidParameterError, Remedy

DISTANCE_RULES: Rules = {"metric": one_of("auto", "euclidean", "mixed"), "n_jobs": N_JOBS}


class PlannedSampler(BaseSampler):
    _selects_rows: ClassVar[bool] = False  # Whether a plan without new rows is `sample_indices_`.
    _partition_rules: ClassVar[Rules] = {}  # See `_partitioned.protocol`.
    random_state: Any

    @abstractmethod
    def _plan(self, table: Table, labels: Labels, targets: Targets) -> Plan: ...

    def _resample(
        self,
        table: Table,
        target: Target,
        targets: Targets,
        carried: dict[str, Any],
        params: dict[str, Any],
    ) -> tuple[Any, ...]:
        if not only_plans(self):
            return super()._resample(table, target, targets, carried, params)
        if params:
            raise TypeError(f"{type(self).__name__} takes no parameter {next(iter(params))!r}.")
        with default_jobs(getattr(self, "n_jobs", None)):
            plan = self._fit_plan(table, target.labels, targets)
            keep_index = self._sampling_type != "over-sampling" and new_rows_of(plan) is None
            X = self._apply(plan, table, keep_index)
        return (
            X,
            target.take(plan.source, keep_index=keep_index),
            *self._carry(carried, keep_index=keep_index),
        )

    def _fit_plan(self, table: Table, labels: Labels, targets: Targets) -> Plan:
        self.plan_ = plan = self._plan(table, labels, targets)
        if self._selects_rows:
            self.sample_indices_ = plan.source
        return plan

    def _apply(self, plan: Plan, table: Table, keep_index: bool) -> Any:
        return table.apply(plan, keep_index=keep_index)

    def _fit_resample(self, X: Any, y: Any, **params: Any) -> tuple[Any, ...]:
        """For subclasses that wrap this method, as they would in imbalanced-learn."""
        names = getattr(self, "feature_names_in_", None)
        table, target, targets = self._check_input(X, y, {})
        if names is not None:
            self.feature_names_in_ = names
        plan = self._fit_plan(table, target.labels, targets)
        return self._apply(plan, table, False), target.take(plan.source)

    def _draws(self) -> Draws:
        return lambda: check_random_state(self.random_state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        anything = getattr(self, "metric", "auto") != "euclidean"
        tags.input_tags.allow_nan = tags.input_tags.string = anything
        tags.input_tags.three_d_array = True
        return tags


class DistanceSampler(PlannedSampler):
    """A sampler that measures distance between rows."""

    metric: Metric
    n_jobs: int | None

    @abstractmethod
    def _plan_points(self, task: Task, view: View) -> Plan: ...

    def _plan_gathered(self, task: Task, view: View, n_rows: int) -> Plan:
        """Over-sample the classes that were gathered from partitions of `n_rows` in all."""
        return self._plan_points(task, view)

    def _view(self, table: Table) -> View:
        return view_of(table, self.metric)

    def _plan(self, table: Table, labels: Labels, targets: Targets) -> Plan:
        view = self._view(table)
        self.metric_ = view.metric
        plan = self._plan_points(Task(type(self).__name__, view.points, labels, targets), view)
        return with_categories(plan, view.category_columns)


def only_plans(sampler: Any) -> bool:
    """Whether `_plan` is all that `sampler` does, with no step added by a user's subclass."""
    return getattr(type(sampler), "_fit_resample", None) is PlannedSampler._fit_resample


def weights_rows(sampler: Any) -> bool:
    """Whether a model must be fitted with the `sample_weight_` that `sampler` gives its rows."""
    return getattr(sampler, "_weights_rows", False)


def weights_within_classes(sampler: Any, codes: Indices) -> Floats:
    """Return the sampler's weights with a mean of 1 in each class, which keeps its balance."""
    totals = np.bincount(codes, sampler.sample_weight_)
    return sampler.sample_weight_ * np.bincount(codes)[codes] / totals[codes]


def refuse_lost_weights(sampler: Any, owner: str, *, takes_own: bool = False) -> None:
    """Refuse a sampler that weights its rows, or holds one that does.

    With `takes_own`, `owner` passes on the weights of `sampler` itself.
    """
    for _, part in settings_in(sampler):
        if weights_rows(part) and not (takes_own and part is sampler):
            raise InvalidParameterError(
                f"{owner} cannot pass on the weights of {type(part).__name__} here, and without "
                "them its rows are a biased sample.",
                code="weights_lost",
                remedy=Remedy(
                    "Put that sampler in a Pipeline before a model that takes sample_weight, or "
                    "use GaussianUnderSampler or RandomUnderSampler, which need no weights."
                ),
            )


def plan_of(sampler: Any, table: Table, labels: Labels) -> Plan:
    """Fit a sampler that is a step of another, without building its output if possible."""
    if only_plans(sampler) and type(sampler).fit_resample is BaseSampler.fit_resample:
        check_params(sampler, sampler._rules)
        return sampler._fit_plan(table, labels, sampler._targets_for(table, labels))
    sampler.fit_resample(table.native, labels.values)
    if isinstance(getattr(sampler, "plan_", None), Plan):
        return sampler.plan_
    if not hasattr(sampler, "sample_indices_"):
        raise InvalidParameterError(
            f"{type(sampler).__name__} does not say where its rows come from, so it cannot be a "
            "step here. Use a sampler of steelyard's, or chain the two in a Pipeline."
        )
    return Plan(len(labels), sampler.sample_indices_)


def rows_kept_by(sampler: Any, table: Table, labels: Labels) -> Indices:
    plan = plan_of(sampler, table, labels)
    if new_rows_of(plan) is not None:
        raise InvalidParameterError(
            f"{type(sampler).__name__} makes new rows, but this step may only remove some. "
            "Use a cleaning sampler."
        )
    return plan.source
