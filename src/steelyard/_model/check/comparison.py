"""Two models on the same rows: paired differences, and the decisions that change."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from steelyard._core import sparse
from steelyard._core.arrays import Floats, Indices
from steelyard._core.words import listed
from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.goals import FBeta
from steelyard._evaluation.decisions.promises import Budget, Promise
from steelyard._evaluation.evaluate import Evaluation
from steelyard._evaluation.scored import Scored
from steelyard._evaluation.stats.confusion import Confusion, ratio
from steelyard._evaluation.stats.discrimination import Linearised
from steelyard._evaluation.stats.intervals import TAIL, Estimate, Moments
from steelyard._evaluation.stats.stability import SparseSums
from steelyard._io.cells.spellings import match_label
from steelyard._model.model import Model
from steelyard.exceptions import DataError

_DRAWS, _FEWEST_DRAWS, _MAX_DRAWN_CELLS = 2000, 200, 2_000_000
_FOR_THREE_TESTS = 1.22  # Widens a 95% interval to one of 100 − 5/3 %.
_LOWER_IS_BETTER = ("cost", "log_loss")


@dataclass(frozen=True)
class PairedDifference:
    """One measure of two models on the same rows.

    Attributes
    ----------
    old, new : float
    difference : Estimate
        New minus old, with a paired interval.
    """

    old: float
    new: float
    difference: Estimate


@dataclass(frozen=True)
class ModelComparison:
    """A model against an older one, each deciding by its own rule.

    Attributes
    ----------
    verdict : {"better", "worse", "mixed", "unclear", "unknown"}
        Of the new model. "unknown" if there are too few labelled rows to tell.
    better, worse : tuple of str
        The measures that the verdict rests on.
    measures : dict of PairedDifference
        `roc_auc`, `average_precision` and `log_loss`, and those of `GoalStatus` for the new
        model's goal. Empty if the verdict is "unknown".
    changed : int
        The rows that the two decide differently.
    newly_flagged, no_longer_flagged : int or None
        Of those rows. None among many classes.
    newly_right, newly_wrong : int
        Of those rows, the labelled ones that only the new model, or only the old, gets right.
    cases_gained, cases_lost : int or None
        Of those, the positives.
    """

    verdict: Literal["better", "worse", "mixed", "unclear", "unknown"]
    better: tuple[str, ...]
    worse: tuple[str, ...]
    measures: dict[str, PairedDifference]
    changed: int
    newly_flagged: int | None
    no_longer_flagged: int | None
    newly_right: int
    newly_wrong: int
    cases_gained: int | None
    cases_lost: int | None


def matching_classes(new: Model, old: Model) -> Indices:
    """Map each class of the old model to the new one's code. Negative classes need not match."""
    names = list(map(str, new.classes))
    matches = [match_label(str(label), names) for label in old.classes]
    codes = np.array([-1 if name is None else names.index(name) for name in matches])
    if new.positive is None and old.positive is None:
        if sorted(codes) == list(range(len(names))):
            return codes
    elif old.positive is not None and codes[old.positive] == new.positive:
        return np.where(codes < 0, new.commonest_other, codes)
    sought = [listed(model.names[c] for c in model.judged) for model in (new, old)]
    raise DataError(
        f"This model looks for {sought[0]}, but the old one for {sought[1]}, so they cannot be "
        "compared. Fit both with the same classes, and the same positive one."
    )


def histories_for(new: Model, old: Model, history: Any) -> tuple[Any, Any]:
    """Return the `history` to pass to the new model and to the old, since only one may use it."""
    unused = old.schema.history and not new.schema.history
    return None if unused else history, history if old.schema.history else None


@contextmanager
def about_the_old_model() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise error.within("For the old model") from None


def in_terms_of(new: Model, old: Model, scored: Scored) -> Scored:
    """Return the old model's probabilities and decisions, by the classes of the new."""
    codes = matching_classes(new, old)
    probabilities = scored.probabilities @ np.eye(len(new.classes))[codes]
    return Scored(probabilities, codes[scored.row_decisions], notices=scored.notices)


@dataclass(frozen=True, eq=False)
class PairedTotals:
    """Counts and costs of two models' decisions, which can be summed over the parts of a table."""

    cells: SparseSums  # By truth, new and old decision: rows, their weights, and the squares.
    costs: tuple[Moments, ...]  # If they are the goal: old, new, and the difference.

    @classmethod
    def of(cls, model: Model, new: Scored, old: Scored) -> PairedTotals:
        goal, positive, codes, weights = model.goal, model.positive, new.row_labels, new.row_weights
        counted, costs = weights * (codes >= 0), []
        if isinstance(goal, Costs):
            costs = [scored.incurred_costs(goal, positive) for scored in (old, new)]
            costs.append(costs[1] - costs[0])
        size = _size(model)
        sides = np.array([codes, new.decisions, old.decisions], dtype=np.intp)
        sides = sides if positive is None else (sides == positive).astype(np.intp)
        sides[0, counted == 0] = size
        keys = np.ravel_multi_index(tuple(sides), (size + 1, size, size))
        cells = SparseSums.of(keys, np.ones(len(keys)), weights, weights**2)
        return cls(cells, tuple(Moments.of(cost, counted) for cost in costs))

    def __add__(self, other: PairedTotals) -> PairedTotals:
        costs = tuple(a + b for a, b in zip(self.costs, other.costs, strict=True))
        return PairedTotals(self.cells + other.cells, costs)


def compare_models(
    model: Model, totals: PairedTotals, new: Evaluation, old: Evaluation
) -> ModelComparison:
    """Compare two models. The evaluated rows may be a weighted sample of those in `totals`."""
    measures: dict[str, PairedDifference] = {}
    if new.linearised:
        for name, figure in new.linearised.items():
            measures[name] = _difference(old.linearised[name], figure)
        measures["log_loss"] = _difference(*(_log_loss(model, own.labelled) for own in (old, new)))
        measures |= _of_decisions(model, totals.cells)
        if totals.costs:
            before, now, change = (cost.mean for cost in totals.costs)
            measures["cost"] = PairedDifference(before.value, now.value, change)
    # More recall, precision or alerts than a promise or a budget asks for is no merit.
    aim = [] if isinstance(model.goal, Promise | Budget) else [model.goal._measure_name]
    names = ["roc_auc", "average_precision", *aim] if measures else []
    signs = {name: _sign(name, measures[name].difference) for name in names}
    better, worse = (tuple(name for name in names if signs[name] == way) for way in (1, -1))
    verdict: Any = "unclear" if measures else "unknown"
    if better or worse:
        verdict = "mixed" if better and worse else "better" if better else "worse"
    return ModelComparison(verdict, better, worse, measures, **_changes(model, totals.cells))


def _size(model: Model) -> int:
    """Return the size of the confusion matrix: 2 if one class is judged against the rest."""
    return len(model.classes) if model.positive is None else 2


def _difference(old: Linearised, new: Linearised) -> PairedDifference:
    return PairedDifference(old.value, new.value, (new - old).estimate)


def _log_loss(model: Model, scored: Scored) -> Linearised:
    codes, scores, weights = scored.row_labels, scored.probabilities, scored.row_weights
    right = scores[np.arange(len(codes)), codes]
    if model.positive is not None:
        right = np.where(codes == model.positive, right, 1 - scores[:, model.positive])
    losses, shares = -np.log(np.maximum(right, 1e-15)), weights / weights.sum()
    return Linearised(float(shares @ losses), shares * (losses - shares @ losses))


def _sign(name: str, change: Estimate) -> int:
    low, high = (
        change.value + _FOR_THREE_TESTS * (end - change.value) for end in (change.low, change.high)
    )
    return ((low > 1e-9) - (high < -1e-9)) * (-1 if name in _LOWER_IS_BETTER else 1)


def _of_decisions(model: Model, cells: SparseSums) -> dict[str, PairedDifference]:
    """Compare the decisions' metrics, with intervals from a paired Bayesian bootstrap."""
    size = _size(model)
    if size == 2:  # So that no empty cell looks certain.
        cells += SparseSums.of(np.arange(8), *np.zeros((3, 8)))
    labelled = cells.keys < size**3
    truth, new, old = np.unravel_index(cells.keys[labelled], (size,) * 3)
    weights, squares = cells.sums[1:, labelled]
    usual = ratio(np.bincount(truth, squares), np.bincount(truth, weights))[truth]
    unit = np.where(weights > 0, ratio(squares, weights), usual)
    n_draws = int(np.clip(_MAX_DRAWN_CELLS // len(unit), _FEWEST_DRAWS, _DRAWS))
    rows = ratio(weights, unit) + (0.25 if size == 2 else 0)
    drawn = np.vstack(
        [weights, np.random.RandomState(0).gamma(rows, size=(n_draws, len(rows))) * unit]
    )
    judged = np.unique(truth) if model.positive is None else [1]

    def by_class(classes: Indices, counted: Any = 1.0) -> Floats:
        places = np.arange(len(unit)), classes
        member = sparse.csr_matrix((counted * np.ones(len(unit)), places), (len(unit), size))
        return (drawn @ member)[:, judged]

    def figures(decided: Indices) -> dict[str, Floats]:
        tp, cases, flagged = by_class(truth, truth == decided), by_class(truth), by_class(decided)
        total = drawn.sum(axis=1, keepdims=True)
        counts = tp, flagged - tp, cases - tp, total - cases - flagged + tp
        own = Confusion(*(np.maximum(count, 0) for count in counts))
        found = {"recall": own.recall, "precision": own.precision}
        if model.positive is not None:
            found["alert_rate"] = flagged / total
        found |= {"f1": own.f1, "g_mean": own.g_mean, "mcc": own.mcc}
        if isinstance(model.goal, FBeta):
            found["f_beta"] = model.goal._measure(own)
        return {name: values.mean(axis=1) for name, values in found.items()}

    before, found = figures(old), {}
    for name, now in figures(new).items():
        change = now - before[name]
        value, (low, high) = float(change[0]), np.quantile(change[1:], [TAIL, 1 - TAIL]).tolist()
        estimate = Estimate(value, min(low, value), max(high, value))
        found[name] = PairedDifference(float(before[name][0]), float(now[0]), estimate)
    return found


def _changes(model: Model, cells: SparseSums) -> dict[str, Any]:
    size = _size(model)
    truth, new, old = np.unravel_index(cells.keys, (size + 1, size, size))

    def rows(where: Any) -> int:
        return int(cells.sums[0, where & (new != old)].sum())

    of_positive = {
        "newly_flagged": rows(new == 1),
        "no_longer_flagged": rows(old == 1),
        "cases_gained": rows((truth == 1) & (new == 1)),
        "cases_lost": rows((truth == 1) & (old == 1)),
    }
    return {
        "changed": rows(True),
        "newly_right": rows(new == truth),
        "newly_wrong": rows(old == truth),
        **(dict.fromkeys(of_positive) if model.positive is None else of_positive),
    }
