"""Compiled loops that line rows up for a systematic draw."""

import math

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.kernels.jit import inlined, kernel

_ROWS_TO_JUDGE_AXIS = 48
_POWER_STEPS = 4


@inlined
def dot(a: Floats, b: Floats) -> float:
    """In four running sums, which a processor overlaps, and always in the same order."""
    w = x = y = z = 0.0
    whole = len(a) // 4 * 4
    for j in range(0, whole, 4):
        w += a[j] * b[j]
        x += a[j + 1] * b[j + 1]
        y += a[j + 2] * b[j + 2]
        z += a[j + 3] * b[j + 3]
    for j in range(whole, len(a)):
        w += a[j] * b[j]
    return (w + x) + (y + z)


@inlined
def _partition(keys: Floats, rows: Indices, start: int, stop: int, middle: int) -> None:
    """Reorder a run so that no key before `middle` is above it, and none after is below."""
    while stop - start > 1:
        a, b, c = keys[start], keys[(start + stop) // 2], keys[stop - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        below = _move_forward(keys, rows, start, stop, pivot, False)
        if middle < below:
            stop = below
        elif below > start:
            start = below
        else:  # The pivot is the least key: step over all that equal it.
            start = _move_forward(keys, rows, start, stop, pivot, True)
            if middle < start or start == below:
                return


@inlined
def _move_forward(
    keys: Floats, rows: Indices, start: int, stop: int, pivot: float, or_equal: bool
) -> int:
    # Swapping always, and advancing sometimes, leaves no branch to mispredict.
    end = np.uintp(start)
    for i in range(np.uintp(start), np.uintp(stop)):
        key, row = keys[i], rows[i]
        keys[i], rows[i] = keys[end], rows[end]
        keys[end], rows[end] = key, row
        end += np.uintp((key < pivot) | (or_equal & (key == pivot)))
    return np.intp(end)  # type: ignore[return-value]


@kernel
def order_in_space(
    Z: Floats,
    rows: Indices,
    bounds: Indices,
    finest: int,
    keys: Floats,
    scratch: Floats,
    stack: Indices,
) -> None:
    """Reorder each run `rows[bounds[i]:bounds[i + 1]]` by halving along its longest axis, down
    to `finest` rows. The half nearer to the row before comes first, so that the path seldom jumps.
    """
    width = Z.shape[1]
    mean, axis, pull = scratch[0], scratch[1], scratch[2]
    for run in range(len(bounds) - 1):
        stack[0, 0], stack[0, 1], depth = bounds[run], bounds[run + 1], 1
        while depth:
            depth -= 1
            start, stop = stack[depth, 0], stack[depth, 1]
            if stop - start <= finest:
                continue
            stride = (stop - start - 1) // _ROWS_TO_JUDGE_AXIS + 1
            share = 1 / ((stop - start - 1) // stride + 1)
            for j in range(width):
                mean[j] = 0.0
                axis[j] = Z[rows[start], j] - Z[rows[stop - 1], j] + 1e-9 / (j + 1)
            for i in range(start, stop, stride):
                for j in range(width):
                    mean[j] += Z[rows[i], j] * share
            for _ in range(_POWER_STEPS if stop - start > 2 else 0):
                for j in range(width):
                    pull[j] = 0.0
                for i in range(start, stop, stride):
                    along = 0.0
                    for j in range(width):
                        along += (Z[rows[i], j] - mean[j]) * axis[j]
                    for j in range(width):
                        pull[j] += (Z[rows[i], j] - mean[j]) * along
                length = 1e-300
                for j in range(width):
                    length += pull[j] * pull[j]
                for j in range(width):
                    axis[j] = pull[j] / math.sqrt(length)
            behind = 0.0
            for j in range(width):
                behind += (Z[rows[max(start - 1, bounds[0])], j] - mean[j]) * axis[j]
            for i in range(start, stop):
                along = 0.0
                for j in range(width):
                    along += Z[rows[i], j] * axis[j]
                keys[i] = -along if behind > 0 else along
            middle = (start + stop) // 2
            _partition(keys, rows, start, stop, middle)
            stack[depth, 0], stack[depth, 1] = middle, stop
            stack[depth + 1, 0], stack[depth + 1, 1] = start, middle
            depth += 2


@kernel
def even_out_samples(
    Z: Floats,
    rows: Indices,
    square_weight: Floats,
    first: Indices,
    cover: Indices,
    run: Indices,
    hops: Indices,
    errors: Floats,
    move: Floats,
) -> None:
    """Swap rows between positions wherever that brings the samples closer to the whole.

    Position p belongs to `cover[p]` samples, from `first[p]` on, cyclically. `errors[sample]` is
    its sum of z and of weighted z² - 1, which are 0 on average. Only positions of equal cover in
    the same `run` trade rows, so no row's chance of being drawn changes, and no run's quota.
    """
    n_samples, width = errors.shape[0], Z.shape[1]
    for p in range(len(rows)):
        for c in range(cover[p]):
            sample = (first[p] + c) % n_samples
            for j in range(width):
                z = Z[rows[p], j]
                errors[sample, j] += z
                errors[sample, width + j] += square_weight[j] * (z * z - 1)
    for hop in hops:
        for p in range(len(rows) - hop):
            q = p + hop
            if run[p] != run[q] or cover[p] != cover[q] or first[p] == first[q]:
                continue
            for j in range(width):
                a, b = Z[rows[p], j], Z[rows[q], j]
                move[j], move[width + j] = b - a, square_weight[j] * (b * b - a * a)
            apart = abs(first[p] - first[q])
            unshared = min(cover[p], apart, n_samples - apart, n_samples - cover[p])
            change = unshared * dot(move, move)
            for c in range(cover[p]):
                change += dot(move, errors[(first[p] + c) % n_samples])
                change -= dot(move, errors[(first[q] + c) % n_samples])
            if change < 0:
                rows[p], rows[q] = rows[q], rows[p]
                for c in range(cover[p]):
                    gains, loses = (first[p] + c) % n_samples, (first[q] + c) % n_samples
                    for j in range(2 * width):
                        errors[gains, j] += move[j]
                        errors[loses, j] -= move[j]
