"""Compiled neighbour scans that no tree can serve; `search_loops` describes the results."""

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._core.kernels.jit import inlined, kernel
from steelyard._sampling.kernels.search import Compressed, Request
from steelyard._sampling.kernels.search_loops import count_mismatches, offer, squared_distance

_MARGIN = 1e-10  # Covers the rounding of |a|² + |b|² - 2ab for rows of up to 100,000 entries.


@kernel
def search_profiles(profiles: Floats, best: Floats, found: Indices, start: int, stop: int) -> None:
    n_rows, n_features, n_classes = profiles.shape
    for query in range(start, stop):
        for row in range(n_rows):
            total, worst = 0.0, best[query, -1]
            for j in range(n_features):
                gap = 0.0
                for c in range(n_classes):
                    gap += abs(profiles[query, j, c] - profiles[row, j, c])
                total += gap * gap
                if total > worst:
                    break
            if total <= worst and row != query:
                offer(best, found, query, total, row)


@kernel
def store_misjudged(
    numbers: Array,
    codes: Array,
    mismatch: float,
    rows: Indices,
    tickets: Indices,
    best: Floats,
    found: Indices,
    is_rival: Mask,
    votes_to_fail: int,
    stored: Mask,
    added: Mask,
) -> None:
    """Go through `rows` in turn, and store each whose neighbours in the store outvote it.

    `numbers` and `codes` hold just these rows. Row i is passed over if `stored[tickets[i]]`.
    """
    for i in range(len(rows)):
        against = 0
        for place in range(found.shape[1]):
            against += is_rival[found[i, place]]
        if against < votes_to_fail or stored[tickets[i]]:
            continue
        added[i] = stored[rows[i]] = True
        for later in range(i + 1, len(rows)):
            offer(best, found, later, squared_distance(numbers, codes, mismatch, later, i), rows[i])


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
