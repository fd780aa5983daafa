"""The cube method (Deville and Tillé, 2004), as a rival to GUS's own balanced draw."""

import numpy as np
from scipy.linalg import null_space

from .datasets import Array

_SETTLED = 1e-9


def cube_sample(measures: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` rows with equal chances, whose means of `measures` are nearly those of all rows.

    Chances walk at random to 0 or 1, in directions that change no total. When none is left,
    the last measure is given up, so list the most important first.
    """
    totals = np.column_stack([np.ones(len(measures)), measures])
    chance = np.full(len(totals), count / len(totals))
    undecided, kept = rng.permutation(len(totals)), totals.shape[1]
    while len(undecided) > 1:
        block, waiting = undecided[: 2 * kept + 8], undecided[2 * kept + 8 :]
        directions = null_space(totals[block, :kept].T).T
        if not len(directions):
            kept -= 1
            continue
        chance[block] = _fly(chance[block], directions, rng)
        unsettled = (chance[block] > _SETTLED) & (chance[block] < 1 - _SETTLED)
        undecided = np.concatenate([block[unsettled], waiting])
    return np.flatnonzero(chance > 0.5)


def _fly(chance: Array, directions: Array, rng: np.random.Generator) -> Array:
    """Each direction settles one row, which the remaining directions must then leave alone."""
    while len(directions):
        way = directions[0]
        moving = np.flatnonzero(np.abs(way) > _SETTLED)
        to_one, to_zero = (1 - chance[moving]) / way[moving], -chance[moving] / way[moving]
        ahead, back = np.maximum(to_one, to_zero), np.minimum(to_one, to_zero)
        i, j = ahead.argmin(), back.argmax()
        # These odds make the expected step 0, which is what keeps every row's chance.
        forward = rng.uniform() * (ahead[i] - back[j]) < -back[j]
        step, row = (ahead[i], moving[i]) if forward else (back[j], moving[j])
        chance = np.clip(chance + step * way, 0, 1)
        pivot = np.abs(directions[:, row]).argmax()
        directions = directions - np.outer(
            directions[:, row] / directions[pivot, row], directions[pivot]
        )
        directions[pivot] = directions[-1]
        directions = directions[:-1]
    return chance
