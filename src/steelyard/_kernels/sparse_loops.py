"""The neighbour search for wide sparse rows; `search_loops` describes the results."""

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._kernels.jit import inlined, kernel
from steelyard._kernels.search import Compressed, Request
from steelyard._kernels.search_loops import count_mismatches, offer

_MARGIN = 1e-10  # Covers the rounding of |a|² + |b|² - 2ab for rows of up to 100,000 entries.


@inlined
def _merged_distance(matrix: Compressed, a: int, b: int) -> float:
    values, columns, starts = matrix
    i, i_end, j, j_end, total = starts[a], starts[a + 1], starts[b], starts[b + 1], 0.0
    while i < i_end or j < j_end:
        use_a = j == j_end or (i < i_end and columns[i] <= columns[j])
        use_b = i == i_end or (j < j_end and columns[j] <= columns[i])
        gap = (values[i] if use_a else 0.0) - (values[j] if use_b else 0.0)
        total += gap * gap
        i, j = i + use_a, j + use_b
    return total


@kernel
def search_columns(
    by_row: Compressed,
    by_column: Compressed,
    norms: Floats,
    codes: Array,
    mismatch: float,
    rows: Indices,
    request: Request,
    start: int,
    stop: int,
    dots: Floats,
) -> None:
    """Screen `rows` by dot products, summed over only the columns that a query fills."""
    queries, best, found, sign, skip_self, _, _ = request
    values, columns, starts = by_row
    column_values, holders, column_starts = by_column
    last = best.shape[1] - 1
    for query in range(start, stop):
        own = queries[query]
        for entry in range(starts[own], starts[own + 1]):
            column, value = columns[entry], values[entry]
            for other in range(column_starts[column], column_starts[column + 1]):
                dots[holders[other]] += value * column_values[other]
        for i in range(len(rows)):
            row = rows[i]
            size, penalty = norms[own] + norms[row], mismatch * count_mismatches(codes, own, row)
            screened = sign * (size - 2 * dots[i] + penalty) - _MARGIN * (size + penalty)
            dots[i] = 0.0
            if not (screened > best[query, last] or (skip_self and row == own)):
                distance = _merged_distance(by_row, own, row) + penalty
                offer(best, found, query, sign * distance, row)
