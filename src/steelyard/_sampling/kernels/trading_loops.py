"""Compiled loops that even out a family of samples by trading rows between any two cells."""

from steelyard._core.arrays import Floats, Indices
from steelyard._core.kernels.jit import inlined, kernel
from steelyard._sampling.kernels.ordering_loops import dot


@inlined
def _may_leave(
    room: Indices, leaves: int, enters: int, first: int, other_first: int, cover: int
) -> bool:
    """Whether the samples that hold only the first position can swap one group for another."""
    n_samples = room.shape[0]
    for c in range(cover):
        sample = (first + c) % n_samples
        shared = (sample - other_first) % n_samples < cover
        if not shared and (room[sample, leaves, 0] <= 0 or room[sample, enters, 1] <= 0):
            return False
    return True


@inlined
def _count(room: Indices, sample: int, group: int, rows: int) -> None:
    room[sample, group, 0] += rows
    room[sample, group, 1] -= rows


@kernel
def trade_rows(
    measures: Floats,
    groups: Indices,
    rows: Indices,
    first: Indices,
    cover: Indices,
    hops: Indices,
    room: Indices,
    errors: Floats,
    move: Floats,
) -> None:
    """Swap rows between positions wherever that brings the samples' sums of `measures` together.

    Position p belongs to `cover[p]` samples, from `first[p]` on, cyclically. Only positions of
    equal cover trade, so no row's chance changes. `groups[row]` are the groups whose quotas the
    row counts towards, and `room[sample, group]` how many rows a sample may lose and gain there;
    it comes in as for empty samples. With no `room`, rows trade only within their groups.
    """
    n_rows, n_samples, width = len(rows), errors.shape[0], errors.shape[1]
    n_levels = groups.shape[1] if len(room) else 0
    for p in range(n_rows):
        for c in range(cover[p]):
            sample = (first[p] + c) % n_samples
            for j in range(width):
                errors[sample, j] += measures[rows[p], j]
            for level in range(n_levels):
                _count(room, sample, groups[rows[p], level], 1)
    for hop in hops:
        for p in range(n_rows):
            q = p + hop if p + hop < n_rows else p + hop - n_rows
            a, b, held = rows[p], rows[q], cover[p]
            allowed = held == cover[q] and first[p] != first[q]
            for level in range(groups.shape[1]):
                here, there = groups[a, level], groups[b, level]
                if allowed and here != there:
                    allowed = (
                        n_levels > 0
                        and _may_leave(room, here, there, first[p], first[q], held)
                        and _may_leave(room, there, here, first[q], first[p], held)
                    )
            if not allowed:
                continue
            for j in range(width):
                move[j] = measures[b, j] - measures[a, j]
            apart = abs(first[p] - first[q])
            change = min(held, apart, n_samples - apart, n_samples - held) * dot(move, move)
            for c in range(held):
                change += dot(move, errors[(first[p] + c) % n_samples])
                change -= dot(move, errors[(first[q] + c) % n_samples])
            if change >= 0:
                continue
            rows[p], rows[q] = b, a
            for c in range(held):
                gains, loses = (first[p] + c) % n_samples, (first[q] + c) % n_samples
                for j in range(width):
                    errors[gains, j] += move[j]
                    errors[loses, j] -= move[j]
                for level in range(n_levels):
                    _count(room, gains, groups[a, level], -1)
                    _count(room, gains, groups[b, level], 1)
                    _count(room, loses, groups[b, level], -1)
                    _count(room, loses, groups[a, level], 1)
