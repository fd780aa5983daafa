"""Rows that are set aside, so that a promise rests on scores of the very model that is shipped."""

from __future__ import annotations

import numpy as np

from steelyard._core.arrays import Indices
from steelyard._decisions.goals import Goal, RuleInputs
from steelyard._decisions.promises import Promise
from steelyard._params import one_of, real
from steelyard._validation.out_of_fold import Split
from steelyard.exceptions import DataError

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


def set_aside(
    codes: Indices,
    share: float,
    groups: Indices | None,
    time: Indices | None,
    rng: np.random.RandomState,
) -> Split:
    """Training and held-out rows. The latter are whole groups, and the latest if there is time."""
    counts = np.bincount(codes)
    wanted = np.minimum(np.ceil(share * counts - 1e-9), counts - 1).astype(np.intp)
    if time is None:
        held = _drawn(codes, np.arange(len(codes)) if groups is None else groups, wanted, rng)
        train = ~held
    else:
        rare = int(np.where(counts > 0, counts, len(codes)).argmin())
        held = time >= np.sort(time[codes == rare])[-max(1, wanted[rare])]
        train = ~held
        if groups is not None:  # A group with rows on both sides keeps those of one side.
            shared = np.intersect1d(groups[train], groups[held])
            late = rng.uniform(size=len(shared)) < 0.5
            train &= ~np.isin(groups, shared[late])
            held &= ~np.isin(groups, shared[~late])
    if len(np.unique(codes[train])) < np.count_nonzero(counts) or len(np.unique(codes[held])) < 2:
        raise DataError(
            "No rows can be set aside that leave every class to learn from: the rarest lies in too "
            "few rows, groups or times. Collect more of it, or use a goal such as 'mcc'."
        )
    return np.flatnonzero(train), np.flatnonzero(held)


def _drawn(codes: Indices, groups: Indices, wanted: Indices, rng: np.random.RandomState) -> Indices:
    """Whole groups at random. Each is drawn, or not, for the sake of its rarest class."""
    place = rng.permutation(int(groups.max()) + 1)[groups]
    held, settled = np.zeros((2, len(codes)), dtype=bool)
    for code in np.argsort(np.bincount(codes), kind="stable"):
        waiting = np.sort(place[(codes == code) & ~settled])
        lacking = min(wanted[code] - np.count_nonzero(held[codes == code]), len(waiting))
        members = np.isin(place, waiting)
        if lacking > 0:
            held |= members & (place <= waiting[lacking - 1])
        settled |= members
    return held


def caveats(goal: Goal, facts: RuleInputs, *, grouped: bool = False) -> list[str]:
    """Why a promise holds only approximately here."""
    if not isinstance(goal, Promise) or facts.tally is None:
        return []
    tally, found = facts.tally, []
    if not facts.unseen:
        found.append(
            "The promise is approximate: it rests on out-of-fold scores, and the model was then "
            "fitted on those rows too. For a strict one, fit with this goal or with holdout=0.3."
        )
    if not tally.weighs_each_class_evenly:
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
