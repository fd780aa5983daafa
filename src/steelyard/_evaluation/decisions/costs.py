"""The goal of the least expected cost, with costs that may differ from row to row."""

from __future__ import annotations

import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steelyard._core.arrays import Floats
from steelyard._core.params import did_you_mean, real
from steelyard._core.tables import as_table
from steelyard._evaluation.decisions.goals import NAME_THE_CLASS, Goal, RuleInputs
from steelyard._evaluation.decisions.rules import (
    CostMatrixRule,
    DecisionRule,
    PerRowCostRule,
    ThresholdRule,
)
from steelyard._evaluation.stats.inputs import floats_or_nan
from steelyard.exceptions import DataError, InvalidParameterError, Remedy

Cost = float | str | tuple[float, ...]


def checked_cost(name: str, cost: Any) -> Cost:
    """Check that a cost is a number above 0, a column's name, or a number for each row."""
    if isinstance(cost, str):
        return cost
    if not hasattr(cost, "__len__"):
        real(0, open_low=True).check(name, cost, "Costs")
        return cost
    values = floats_or_nan(cost)
    if values.ndim != 1 or not (np.isfinite(values) & (values >= 0)).all():
        raise InvalidParameterError(
            f"The {name!r} parameter of Costs must be a number, a column's name, or a number of 0 "
            f"or more for each row, but is {reprlib.repr(cost)}."
        )
    return tuple(values.tolist())


def cost_per_row(cost: Cost, X: Any, n_rows: int) -> Floats:
    if isinstance(cost, str):
        return _from_column(cost, X)
    if isinstance(cost, tuple) and len(cost) != n_rows:
        raise DataError(
            f"Costs has {len(cost):,} costs, but there are {n_rows:,} rows to decide. Give these "
            "rows' costs through with_goal(Costs(...)), or name a column of X instead."
        )
    return np.broadcast_to(np.asarray(cost, dtype=np.float64), n_rows)


def _from_column(name: str, X: Any) -> Floats:
    table = as_table(X)
    if name not in (names := table.names or []):
        raise DataError(
            f"The costs are in column {name!r}, which the table does not have."
            + (did_you_mean(name, names) or " Add it, or give the costs as numbers.")
        )
    column = table.column(names.index(name))
    if column.kind in ("category", "time"):
        raise DataError(
            f"Column {name!r} holds costs, so it must hold numbers.",
            code="other_type",
            column=name,
            remedy="Convert it.",
        )
    values = column.floats()
    if (unfit := ~(np.isfinite(values) & (values >= 0))).any():
        raise DataError(
            f"Column {name!r} holds costs, but is missing or negative in {unfit.sum():,} of "
            f"{len(values):,} rows.",
            code="bad_cost",
            column=name,
            remedy="Give every row a cost of 0 or more.",
        )
    return values


@dataclass(frozen=True, kw_only=True, repr=False)
class Costs(Goal):
    """The goal of the least expected cost (Elkan, 2001).

    It is a formula, so it is only as good as the estimator's probabilities.

    Parameters
    ----------
    false_alarm, miss : float, str or array-like of shape (n_rows,), optional
        The costs of flagging a negative and of overlooking a positive. A row is flagged when
        p × miss > (1 − p) × false_alarm. A cost that differs by row is the name of a column of
        `X`, or an array with an entry for each row that is to be decided.
    review : float, str or array-like of shape (n_rows,), optional
        Instead of `false_alarm`: what every alert costs, right or wrong. A row is flagged when
        p × miss > review.
    matrix : array-like of shape (n_classes, n_classes), optional
        Instead of the two: `matrix[i][j]` is the cost of answering class `j` when the truth is
        class `i`, with the classes in sorted order. A gain is a negative cost.

    Examples
    --------
    >>> Costs(false_alarm=1, miss=20)
    Costs(false_alarm=1, miss=20)
    >>> Costs(review=5, miss="amount")
    Costs(review=5, miss='amount')
    >>> Costs(matrix=[[0, 1], [20, 0]])
    Costs(matrix=((0.0, 1.0), (20.0, 0.0)))
    """

    false_alarm: Any = None
    review: Any = None
    miss: Any = None
    matrix: Any = None

    _measure_name = "cost"

    def __post_init__(self) -> None:
        alert = [cost for cost in (self.false_alarm, self.review) if cost is not None]
        if (self.matrix is None) == (not alert and self.miss is None) or len(alert) > 1:
            raise InvalidParameterError(
                "Costs takes either false_alarm and miss, or review and miss, or matrix."
            )
        if self.matrix is None:
            for name in self._given:
                object.__setattr__(self, name, checked_cost(name, getattr(self, name)))
            if not self._per_row and self.review is not None and self.review >= self.miss:
                raise InvalidParameterError(
                    f"A review ({self.review}) costs no less than a miss ({self.miss}), so nothing "
                    "would be flagged. Check the two costs."
                )
        else:
            # Tuples keep the goal comparable, hashable and safe from later edits.
            object.__setattr__(self, "matrix", tuple(map(tuple, _checked(self.matrix).tolist())))

    def __repr__(self) -> str:
        if self.matrix is None:
            costs = (f"{name}={reprlib.repr(cost)}" for name, cost in self._given.items())
            return f"Costs({', '.join(costs)})"
        return f"Costs(matrix={self.matrix})"

    def __str__(self) -> str:
        if self.matrix is not None:
            return "the least expected cost under a cost matrix"
        costs = (_cost_in_words(name, cost) for name, cost in self._given.items())
        return f"the least expected cost, where {' and '.join(costs)}"

    @property
    def _given(self) -> dict[str, Any]:
        alert = "false_alarm" if self.review is None else "review"
        return {alert: getattr(self, alert), "miss": self.miss}

    @property
    def _per_row(self) -> bool:
        return any(isinstance(cost, str | tuple) for cost in self._given.values())

    @property
    def _columns(self) -> list[str]:
        return [cost for cost in self._given.values() if isinstance(cost, str)]

    def _of_rows(self, X: Any, n_rows: int) -> Floats:
        """Return each row's costs of a false alarm, of a right alert and of a miss."""
        alert, miss = (cost_per_row(cost, X, n_rows) for cost in self._given.values())
        return np.column_stack([alert, alert * (self.review is not None), miss])

    def _require_positive(self, positive: int | None, n_classes: int) -> None:
        if self._per_row:
            super()._require_positive(positive, n_classes)
        else:
            self._cost_matrix(n_classes, positive)

    def _regrets(self, classes: int, positive: int | None) -> NDArray[np.float64]:
        """Return what each decision costs beyond the right one, by true class."""
        matrix = self._cost_matrix(classes, positive)
        return matrix - np.diag(matrix)[:, None]

    def _cost_matrix(self, classes: int, positive: int | None) -> NDArray[np.float64]:
        """Return what each decision costs, by true class."""
        if self._per_row:
            raise InvalidParameterError(
                "Costs that differ by row cannot weigh whole classes. Give them as numbers, or "
                "pass them as sample_weight."
            )
        if self.matrix is not None:
            if (size := len(self.matrix)) != classes:
                raise InvalidParameterError(
                    f"The cost matrix is {size} × {size}, but y has {classes} classes. "
                    "Give a row and a column for each class, in sorted order."
                )
            return np.array(self.matrix)
        if positive is None:
            raise InvalidParameterError(
                f"false_alarm and miss describe one class against the rest, but y has {classes} "
                "classes.",
                code="no_positive_class",
                remedy=Remedy(
                    f"{NAME_THE_CLASS.python} Or use Costs(matrix=...).",
                    NAME_THE_CLASS.command_line,
                ),
            )
        matrix = np.zeros((classes, classes))
        matrix[:, positive], matrix[positive] = self._given.values()
        matrix[positive, positive] = self.review or 0
        return matrix

    def _rule(self, inputs: RuleInputs) -> DecisionRule:
        classes, positive = len(inputs.prior), inputs.positive
        self._require_positive(positive, classes)
        if self._per_row and positive is not None:
            return PerRowCostRule(positive)
        regrets = self._regrets(classes, positive)
        if positive is None or (classes > 2 and self.matrix is not None):
            return CostMatrixRule(regrets)
        false_alarm, miss = regrets[:, positive].max(), regrets[positive].max()
        return ThresholdRule(positive, float(false_alarm / (false_alarm + miss)))


def _cost_in_words(name: str, cost: Cost) -> str:
    event = f"a {name.replace('_', ' ')}"
    if isinstance(cost, tuple):
        return f"{event} has its row's cost"
    amount = f"its row's {cost!r}" if isinstance(cost, str) else f"{cost:g}"
    return f"{event} costs {amount}"


def _checked(matrix: Any) -> NDArray[np.float64]:
    costs = floats_or_nan(matrix)
    if costs.ndim != 2 or costs.shape[0] != costs.shape[1] or not np.isfinite(costs).all():
        raise InvalidParameterError(
            "The cost matrix must be square and hold finite numbers: a row for each true class, "
            "a column for each decision."
        )
    regrets = costs - np.diag(costs)[:, None]
    if (regrets < 0).any() or not regrets.any():
        raise InvalidParameterError(
            "In a cost matrix, no mistake may cost less than the right answer on its row's "
            "diagonal, and some must cost more. If it holds gains, negate it."
        )
    return costs
