"""The exact median of a column that is never held whole.

Each part reports a few of its values with their ranks. Those bracket the median, and the next
pass looks only inside the bracket, until every part can report all that it has there.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steelyard._core.arrays import Floats, Indices

Bracket = tuple[float, float]
EVERYTHING: Bracket = (-np.inf, np.inf)


@dataclass(frozen=True)
class RankedValues:
    values: Floats  # Distinct and ascending, with the least and the greatest in the bracket.
    below: Indices  # How many of the part's values are less than each...
    up_to: Indices  # ...and how many are no greater.
    before: int  # How many lie before the bracket.
    complete: bool


def marks_of(values: Floats, bracket: Bracket, most: int) -> RankedValues:
    low, high = bracket
    before = int((values < low).sum())
    inside = np.sort(values[(values >= low) & (values <= high)])
    marks = np.unique(inside)
    if not (complete := len(marks) <= most):
        # Evenly by rank, but not among the ties at either end, which no pass would get rid of.
        between = inside[(inside > inside[0]) & (inside < inside[-1])]
        spaced = between[np.linspace(0, len(between) - 1, most).astype(np.intp)]
        marks = np.unique(np.concatenate([inside[[0, -1]], spaced]))
    below, up_to = (before + np.searchsorted(inside, marks, side) for side in ("left", "right"))
    return RankedValues(marks, below, up_to, before, complete)


def narrowed(parts: list[RankedValues], n_values: int) -> Bracket:
    """Bounds on the two middle values. They are those values if all the marks are complete."""
    values = np.concatenate([part.values for part in parts])
    order = np.argsort(values, kind="stable")
    values, before = values[order], sum(part.before for part in parts)
    # Between two marks, a part's values may lie just after the first or just before the second.
    earliest = [np.diff(np.append(p.below, p.up_to[-1:])) for p in parts]
    latest = [np.diff(p.up_to, prepend=p.before) for p in parts]
    low, high = (
        values[np.searchsorted(before + np.cumsum(np.concatenate(masses)[order]), rank, "right")]
        for masses, rank in ((earliest, (n_values - 1) // 2), (latest, n_values // 2))
    )
    return float(low), float(high)
