"""Shapley values of many games at once: by enumeration, or from sampled permutations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import comb

import numpy as np

from steelyard._core.arrays import Floats, Indices, Mask

MAX_ENUMERATED = 10
_SAMPLED_COALITIONS, _MIN_PAIRS = 320, 4

# A value function: maps games and their (coalition, player) masks to (coalition, output).
Worth = Callable[[Indices, Mask], Floats]


@dataclass(frozen=True)
class _Enumeration:
    """Every coalition but the empty and the full one, each numbered by its members as bits."""

    n_players: int

    @property
    def size(self) -> int:
        return int(2**self.n_players) - 2

    def members(self, coalitions: Indices) -> Mask:
        return ((coalitions[:, None] + 1) >> np.arange(self.n_players) & 1).astype(bool)

    def values(self, empty: Floats, between: Floats, full: Floats) -> Floats:
        n, worth = self.n_players, np.concatenate([empty, between, full], axis=1)
        members = self.members(np.arange(-1, self.size + 1))
        by_size, values = np.array([1 / (n * comb(n - 1, size)) for size in range(n)]), []
        for player in range(n):
            without = np.flatnonzero(~members[:, player])
            weights = by_size[members[without].sum(axis=1)]
            gains = worth[:, without + (1 << player)] - worth[:, without]
            # Unlike those of `sum`, its last digits do not depend on the number of games.
            values.append((gains * weights[:, None]).cumsum(axis=1)[:, -1].copy())
        return np.stack(values, axis=1)


@dataclass(frozen=True, eq=False)
class _Permutations:
    """Random orders and their reverses (antithetic sampling), exact for pairwise interactions.

    The orders depend on nothing but the number of players.
    """

    ranks: Indices  # (order, player)

    @classmethod
    def draw(cls, n_players: int, n_pairs: int) -> _Permutations:
        rng = np.random.RandomState(0)
        ranks = np.array([rng.permutation(n_players) for _ in range(n_pairs)])
        return cls(np.vstack([ranks, n_players - 1 - ranks]))

    @property
    def size(self) -> int:
        return self.ranks.size - len(self.ranks)

    def members(self, coalitions: Indices) -> Mask:
        order, last = np.divmod(coalitions, self.ranks.shape[1] - 1)
        return self.ranks[order] <= last[:, None]

    def values(self, empty: Floats, between: Floats, full: Floats) -> Floats:
        walks = np.split(between, len(self.ranks), axis=1)
        gains = [
            np.diff(walk, axis=1, prepend=empty, append=full)[:, ranks]
            for walk, ranks in zip(walks, self.ranks, strict=True)
        ]
        return np.mean(gains, axis=0)


def shapley_values(
    worth: Worth, active: Mask, empty: Floats, full: Floats, *, additive: bool, batch: int
) -> tuple[Floats, Mask]:
    """Return (game, player, output) values that sum to `full - empty`, and which are exact.

    `active` is (game, player): the others change nothing in that game. `worth` gets up to `batch`
    coalitions at a time. In `additive` games, any one order gives the exact values.
    """
    values, counts = np.zeros((*active.shape, len(empty))), active.sum(axis=1)
    for n in np.unique(counts[counts > 0]).tolist():
        design: _Enumeration | _Permutations = _Enumeration(n)
        if additive and n > 1:
            design = _Permutations(np.arange(n)[None])
        elif n > MAX_ENUMERATED:
            design = _Permutations.draw(n, max(_MIN_PAIRS, _SAMPLED_COALITIONS // (2 * n)))
        games = np.flatnonzero(counts == n)
        players = np.nonzero(active[games])[1].reshape(len(games), n)
        between = np.empty((len(games) * design.size, len(empty)))
        for start in range(0, len(between), batch):
            stop = min(start + batch, len(between))
            game, coalition = np.divmod(np.arange(start, stop), design.size)
            members = np.zeros((stop - start, active.shape[1]), dtype=bool)
            np.put_along_axis(members, players[game], design.members(coalition), axis=1)
            between[start:stop] = worth(games[game], members)
        values[games[:, None], players] = design.values(
            np.tile(empty, (len(games), 1, 1)),
            between.reshape(len(games), design.size, len(empty)),
            full[games, None],
        )
    return values, (counts <= MAX_ENUMERATED) | additive
