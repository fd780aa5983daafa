"""What the exported decision rules of both formats share."""

from __future__ import annotations

from steelyard._decisions.costs import Costs
from steelyard.exceptions import ExportError

# Another runtime's last digits differ. Probabilities that are this close, as a ratio, are equal.
TIE_TOLERANCE = 1e-12


def cut_above(threshold: float) -> float:
    """A threshold may be the very probability of many rows, none of which is above it."""
    if not 0 < threshold < 1:
        return float(threshold)
    return float(threshold + TIE_TOLERANCE * min(threshold, 1 - threshold))


def costs_of(goal: Costs) -> list[float | str]:
    """Of an alert and of a miss: a number, or a column's name."""
    for name, cost in goal._given.items():
        if isinstance(cost, tuple):
            raise ExportError(
                f"The model cannot be exported: its Costs has a list as {name}, which fits only "
                "the rows it was made for. Name a column instead, with with_goal(Costs(...))."
            )
    return [cost if isinstance(cost, str) else float(cost) for cost in goal._given.values()]
