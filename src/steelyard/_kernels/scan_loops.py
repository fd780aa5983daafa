"""Compiled neighbour scans that no tree can serve; `search_loops` describes the results."""

from steelyard._core.arrays import Array, Floats, Indices, Mask
from steelyard._kernels.jit import kernel
from steelyard._kernels.search_loops import offer, squared_distance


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
