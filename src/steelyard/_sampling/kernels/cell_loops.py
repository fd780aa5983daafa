"""The compiled loop that puts rows in a mixture's cells, which repays its start on millions."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from steelyard._core.arrays import Floats, Indices
from steelyard._core.kernels.jit import kernel
from steelyard._sampling.kernels.frame import LANES
from steelyard._sampling.kernels.simd_loops import FLOAT, WORD, ZEROS, Emitter, vector_step

STEP = 4  # Features that are summed together. `whiteners` is padded with zeros to a multiple.


@vector_step(types.void)
def _whitened_squares(
    emit: Emitter, gaps: Any, width: Any, whiteners: Any, first: Any, stride: Any, out: Any
) -> None:
    """Each lane's squared length after the lower triangular matrix at `whiteners[first:]`.

    No product is fused with its sum, so every processor rounds alike.
    """
    builder, register = emit.builder, ir.VectorType(FLOAT, emit.register_lanes)
    starts = range(0, LANES, register.count)  # A register at a time, or the products would spill.
    emit.store(ZEROS, out)
    with emit.loop(0, width) as i:
        row = emit.at(whiteners, first, builder.mul(i, stride))
        sums = [emit.variable(register(None)) for _ in starts]
        with emit.loop(0, builder.add(builder.udiv(i, WORD(STEP)), WORD(1))) as step:
            j = builder.mul(step, WORD(STEP))
            weights = [builder.load(emit.at(row, j, n)) for n in range(STEP)]
            for lane, total in zip(starts, sums, strict=True):
                a, b, c, d = (
                    builder.fmul(
                        emit.splat(weight, register.count),
                        emit.load(emit.at(emit.row(gaps, j, n), lane), register),
                    )
                    for n, weight in enumerate(weights)
                )
                added = builder.fadd(builder.fadd(a, b), builder.fadd(c, d))
                emit.update(total, builder.fadd, added)
        white = emit.joined([builder.load(total) for total in sums])
        emit.store(builder.fadd(emit.load(out), builder.fmul(white, white)), out)


@vector_step(types.void)
def _centre(emit: Emitter, Z: Any, at: Any, mean: Any, gaps: Any, feature: Any) -> None:
    gap = emit.builder.fsub(emit.load(emit.at(Z, at)), emit.splat(mean))
    emit.store(gap, emit.row(gaps, feature))


@kernel
def likeliest_components(
    Z: Floats,
    means: Floats,
    whiteners: Floats,
    log_peaks: Floats,
    gaps: Floats,
    component: Indices,
    squared: Floats,
) -> None:
    """Each row's most responsible component, and its squared Mahalanobis distance there.

    `Z` is (feature, row), with a multiple of `LANES` rows. `gaps` is a block of zeros to work in.
    """
    width, n_rows = Z.shape
    stride = whiteners.shape[2]
    trial, best = np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    for start in range(0, n_rows, LANES):
        chosen, own = component[start : start + LANES], squared[start : start + LANES]
        best[:], chosen[:], own[:] = -np.inf, 0, np.inf
        for k in range(len(means)):
            for j in range(width):
                _centre(Z, j * n_rows + start, means[k, j], gaps, j)
            _whitened_squares(gaps, width, whiteners, k * width * stride, stride, trial)
            peak = log_peaks[k]
            for lane in range(len(trial)):
                joint = peak - trial[lane] * np.float32(0.5)
                wins = joint > best[lane]
                best[lane] = joint if wins else best[lane]
                own[lane] = trial[lane] if wins else own[lane]
                chosen[lane] = k if wins else chosen[lane]


@kernel
def add_intervals(edges: Floats, component: Indices, squared: Floats) -> None:
    """Turn each component into a cell, by a binary search with no branch to mispredict."""
    passed, left = np.zeros(len(component), np.uint32), len(edges) + 1
    while left > 1:
        half = np.uint32(left // 2)
        for row in range(len(passed)):
            passed[row] += half * (squared[row] >= edges[passed[row] + half - np.uint32(1)])
        left -= left // 2
    for row in range(len(passed)):
        component[row] = component[row] * (len(edges) + 1) + passed[row]
