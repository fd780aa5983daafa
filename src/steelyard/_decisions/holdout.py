"""How many rows to set aside, so that a promise rests on the very model that is shipped."""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._decisions.goals import Goal, RuleInputs
from steelyard._decisions.promises import Promise
from steelyard._params import one_of, real

HOLDOUT = one_of("auto") | real(0, 1, open_high=True)

_USUAL_SHARE, _LARGEST_SHARE = 0.3, 2 / 3
_AMPLE_POSITIVES, _AMPLE_ROWS = 2_000, 100_000


def holdout_share(holdout: str | float, goal: Goal, codes: Indices, positive: int | None) -> float:
    """The share of each class to set aside; 0 for none."""
    if not isinstance(holdout, str):
        return holdout
    if not goal._needs_holdout or positive is None:
        return 0.0
    found = int(np.count_nonzero(codes == positive))
    share = min(_USUAL_SHARE, max(_AMPLE_POSITIVES / found, _AMPLE_ROWS / len(codes)))
    if not isinstance(goal, Promise):
        return share
    needed = goal._positives_needed
    if needed > _LARGEST_SHARE * found + 1e-9:
        in_all = int(np.ceil(needed / _LARGEST_SHARE - 1e-9))
        raise goal._too_few(f"there are {found} in all; with some to learn from, it takes {in_all}")
    return max(share, needed / found)


def caveats(goal: Goal, inputs: RuleInputs, *, grouped: bool = False) -> list[str]:
    """Why a promise holds only approximately here."""
    if not isinstance(goal, Promise) or inputs.counts is None:
        return []
    counts, found = inputs.counts, []
    if not inputs.unseen:
        found.append(
            "The promise is approximate: it rests on out-of-fold scores, and the model was then "
            "fitted on those rows too. For a strict one, fit again with this goal."
        )
    if not counts.weighs_each_class_evenly:
        found.append(
            "The rows of a class have unequal weights, so the promise may be approximate: it "
            "counts them as the number of equal rows that they are worth."
        )
    if grouped:
        found.append(
            "Rows of one group may depend on each other, which makes the promise less certain than "
            "its confidence says."
        )
    return found
