"""Compiled loops that grow and read decision trees.

Values are replaced once by their rank among at most `MAX_BINS`. A node then finds its best cut by
counting rows into bins and walking a bitmap of the occupied ones, so that nothing is sorted again.
"""

import numpy as np

from steelyard._core.arrays import Array, Floats, Indices
from steelyard._core.kernels.forest import Growth, Nodes, Sample, Workspace
from steelyard._core.kernels.jit import heapless_kernel, inlined, kernel, lowest_bit

_LANES = 8
_BLOCK_ROWS = 2048
# With two classes, one integer tallies rows and their weight in each class.
_TALLY_BITS = 21
_TALLY_MASK = 2**_TALLY_BITS - 1


@inlined
def _class_weights(tally: int) -> tuple[float, float]:
    return float((tally >> _TALLY_BITS) & _TALLY_MASK), float(tally >> 2 * _TALLY_BITS)


@inlined
def _best_cut(
    bins: Array, feature: int, sample: Sample, start: int, stop: int, work: Workspace, least: int
) -> tuple[float, int, int]:
    """The cut with the least Gini impurity: its purity, and the bins on either side of it.

    The purity is -1 if no cut leaves `least` rows on each side.
    `work.totals[0]` holds their class weights.
    """
    rows, codes, weights = sample
    counts, occupied, totals = work.counts, work.occupied, work.totals
    words, n_classes = np.intp(0), totals.shape[1]
    for i in range(np.uintp(start), np.uintp(stop)):
        level = np.uintp(bins[np.uintp(feature), rows[i]])
        counts[level, codes[rows[i]]] += weights[rows[i]]
        occupied[level >> np.uintp(6)] |= 1 << np.intp(level & np.uintp(63))
        words |= 1 << np.intp(level >> np.uintp(6))
        if least > 1:
            work.sizes[level] += 1
    total, passed = 0.0, 0
    for c in range(n_classes):
        total += totals[0, c]
        totals[1, c] = 0.0
    best, best_low, best_high, below, low = -1.0, 0, 0, 0.0, -1
    while words:
        word = lowest_bit(words)
        words &= words - 1
        levels, occupied[word] = occupied[word], 0
        while levels:
            high = word * 64 + lowest_bit(levels)
            levels &= levels - 1
            left = right = arriving = 0.0
            for c in range(n_classes):
                left += totals[1, c] * totals[1, c]
                right += (totals[0, c] - totals[1, c]) * (totals[0, c] - totals[1, c])
                totals[1, c] += counts[high, c]
                arriving += counts[high, c]
                counts[high, c] = 0
            above = total - below
            allowed = low >= 0
            if least > 1:
                allowed = least <= passed <= stop - start - least
                passed, work.sizes[high] = passed + work.sizes[high], 0
            if allowed and left * above + right * below > best * below * above:
                best, best_low, best_high = left / below + right / above, low, high
            below, low = below + arriving, high
    return best, best_low, best_high


@inlined
def _random_cut(
    bins: Array,
    edges: Floats,
    feature: int,
    sample: Sample,
    start: int,
    stop: int,
    work: Workspace,
    least: int,
    place: float,
    is_tallied: bool,
) -> tuple[float, int, float]:
    """A cut `place` of the way through the values that leave `least` rows on each side.

    Returns its purity as `_best_cut` does, the last bin below it, and its threshold.
    """
    rows, codes, weights = sample
    sizes, totals = work.sizes, work.totals
    first, last = len(sizes), 0
    for i in range(np.uintp(start), np.uintp(stop)):
        level = int(np.intp(bins[np.uintp(feature), rows[i]]))
        sizes[np.uintp(level)] += 1
        first, last = min(first, level), max(last, level)
    low, high, passed = first, last, sizes[first]
    while passed < least:
        low += 1
        passed += sizes[low]
    passed = sizes[last]
    while passed < least:
        high -= 1
        passed += sizes[high]
    for i in range(np.uintp(start), np.uintp(stop)):
        sizes[bins[np.uintp(feature), rows[i]]] = 0
    if low >= high:
        return -1.0, 0, 0.0
    threshold = edges[feature, low, 1] + place * (edges[feature, high, 0] - edges[feature, low, 1])
    while high - low > 1:
        middle = (low + high) // 2
        if edges[feature, middle, 1] <= threshold:
            low = middle
        else:
            high = middle
    for c in range(totals.shape[1]):
        totals[1, c] = 0.0
    if is_tallied:
        tally = 0
        for i in range(np.uintp(start), np.uintp(stop)):
            tally += np.int64(bins[np.uintp(feature), rows[i]] <= low) * work.row_tallies[rows[i]]
        totals[1, 0], totals[1, 1] = _class_weights(tally)
    else:
        for i in range(np.uintp(start), np.uintp(stop)):
            totals[1, codes[rows[i]]] += (bins[np.uintp(feature), rows[i]] <= low) * weights[
                rows[i]
            ]
    left = right = below = above = 0.0
    for c in range(totals.shape[1]):
        left, below = left + totals[1, c] ** 2, below + totals[1, c]
        right += (totals[0, c] - totals[1, c]) ** 2
        above += totals[0, c] - totals[1, c]
    return left / below + right / above, low, threshold


@inlined
def _squares_and_weights(below: int, whole: int) -> tuple[float, float, float, float]:
    """Return each side's sum of squared class weights, and then each side's weight."""
    (a, b), (c, d) = _class_weights(below), _class_weights(whole - below)
    return a * a + b * b, c * c + d * d, a + b, c + d


@inlined
def _best_binary_cut(
    bins: Array,
    feature: int,
    rows: Indices,
    start: int,
    stop: int,
    work: Workspace,
    least: int,
    whole: int,
) -> tuple[float, int, int]:
    """`_best_cut` for two classes, whose tallies fit in one integer. The node's is `whole`."""
    tallies, occupied, words = work.bin_tallies, work.occupied, np.intp(0)
    for i in range(np.uintp(start), np.uintp(stop)):
        level = np.uintp(bins[np.uintp(feature), rows[i]])
        tallies[level] += work.row_tallies[rows[i]]
        occupied[level >> np.uintp(6)] |= 1 << np.intp(level & np.uintp(63))
        words |= 1 << np.intp(level >> np.uintp(6))
    best, best_low, best_high, passed, low = -1.0, 0, 0, 0, -1
    while words:
        word = lowest_bit(words)
        words &= words - 1
        levels, occupied[np.uintp(word)] = occupied[np.uintp(word)], 0
        while levels:
            high = word * 64 + lowest_bit(levels)
            levels &= levels - 1
            if least <= passed & _TALLY_MASK <= stop - start - least:
                left, right, below, above = _squares_and_weights(passed, whole)
                if left * above + right * below > best * below * above:
                    best, best_low, best_high = left / below + right / above, low, high
            passed, low = passed + tallies[np.uintp(high)], high
            tallies[np.uintp(high)] = 0
    return best, best_low, best_high


@inlined
def _cut_indicator(
    bins: Array,
    feature: int,
    rows: Indices,
    start: int,
    stop: int,
    work: Workspace,
    least: int,
    whole: int,
) -> tuple[float, int, int]:
    """`_best_binary_cut` for two bins, whose tally stays in a register. One-hot is common."""
    tally = 0
    for i in range(np.uintp(start), np.uintp(stop)):
        tally += np.int64(bins[np.uintp(feature), rows[i]]) * work.row_tallies[rows[i]]
    if not least <= tally & _TALLY_MASK <= stop - start - least:
        return -1.0, 0, 0
    left, right, below, above = _squares_and_weights(whole - tally, whole)
    return left / below + right / above, 0, 1


@inlined
def _tally_rows(sample: Sample, work: Workspace) -> bool:
    """Give each row its tally, and say whether there are two classes and any sum of them fits."""
    total = np.int64(0)
    for row in sample.rows:
        weight = np.int64(sample.weights[row])
        work.row_tallies[row] = 1 + (weight << _TALLY_BITS * (1 + (sample.codes[row] > 0)))
        total += weight
    return bool(work.totals.shape[1] == 2 and total <= _TALLY_MASK)


@inlined
def _weigh_node(sample: Sample, start: int, stop: int, work: Workspace, is_tallied: bool) -> int:
    """Set the node's class weights, and return its tally if rows have one."""
    (rows, codes, weights), totals, whole = sample, work.totals, 0
    if is_tallied:
        for i in range(np.uintp(start), np.uintp(stop)):
            whole += work.row_tallies[rows[i]]
        totals[0, 0], totals[0, 1] = _class_weights(whole)
    else:
        for c in range(totals.shape[1]):
            totals[0, c] = 0.0
        for i in range(np.uintp(start), np.uintp(stop)):
            totals[0, codes[rows[i]]] += weights[rows[i]]
    return whole


@inlined
def _move_left(bins: Array, feature: int, low: int, rows: Indices, start: int, stop: int) -> int:
    end = np.uintp(start)
    for i in range(np.uintp(start), np.uintp(stop)):
        row = rows[i]
        rows[i], rows[end] = rows[end], row
        end += np.uintp(bins[np.uintp(feature), row] <= low)
    return np.intp(end)  # type: ignore[return-value]


@heapless_kernel
def grow_tree(
    bins: Array,
    edges: Floats,
    sample: Sample,
    growth: Growth,
    seed: int,
    work: Workspace,
    nodes: Nodes,
) -> int:
    """Split until every leaf is pure or cannot be cut; return the number of nodes.

    Each node tries `growth.n_tried` random features, and more only while all have been constant.
    `work.features` starts with those known to be constant in the node, which need no counting.
    """
    rows, features, stack, totals = sample.rows, work.features, work.stack, work.totals
    width, n_classes = len(features), totals.shape[1]
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, 0, len(sample.rows), 0
    depth, n_nodes, state = 1, 1, seed
    n_tried, least, random_cuts = growth
    is_tallied = _tally_rows(sample, work)
    while depth:
        depth -= 1
        node, start, stop, n_constant = (
            stack[depth, 0],
            stack[depth, 1],
            stack[depth, 2],
            stack[depth, 3],
        )
        whole = _weigh_node(sample, start, stop, work, is_tallied)
        total, n_present = 0.0, 0
        for c in range(n_classes):
            total += totals[0, c]
            n_present += totals[0, c] > 0
        for c in range(n_classes):
            nodes.value[node, c] = totals[0, c] / total
        nodes.feature[node], nodes.threshold[node], nodes.left[node] = -1, 0.0, 0

        best, cut, tried, untried, constants_left = -1.0, (0, 0, 0.0), 0, width, n_constant
        divisible = n_present > 1 and stop - start >= 2 * least
        while divisible and untried > n_constant and (tried < n_tried or best < 0):
            tried += 1
            state = state * 6364136223846793005 + 1442695040888963407  # Knuth's generator.
            pick = ((state >> 33) & 0x7FFFFFFF) * (untried - n_constant + constants_left) >> 31
            if pick < constants_left:
                constants_left -= 1
                continue
            place = n_constant + pick - constants_left
            feature = features[place]
            indicator = n_classes == 2 and edges[feature, 2, 0] == np.inf
            if random_cuts and not indicator:
                state = state * 6364136223846793005 + 1442695040888963407
                where = ((state >> 33) & 0x7FFFFFFF) / 2**31
                purity, low, threshold = _random_cut(
                    bins, edges, feature, sample, start, stop, work, least, where, is_tallied
                )
            else:
                if not is_tallied:
                    found = _best_cut(bins, feature, sample, start, stop, work, least)
                elif indicator:
                    found = _cut_indicator(bins, feature, rows, start, stop, work, least, whole)
                else:
                    found = _best_binary_cut(bins, feature, rows, start, stop, work, least, whole)
                purity, low, high = found
                threshold = edges[feature, low, 1] / 2 + edges[feature, high, 0] / 2
            n_constant, untried = n_constant + (purity < 0), untried - (purity >= 0)
            aside = n_constant - 1 if purity < 0 else untried
            features[place], features[aside] = features[aside], feature
            if purity > best:
                best, cut = purity, (feature, low, threshold)
        if best < 0:
            continue

        feature, low, threshold = cut
        middle = _move_left(bins, feature, low, rows, start, stop)
        nodes.feature[node], nodes.left[node] = feature, n_nodes
        nodes.threshold[node] = threshold
        for first, last in ((start, middle), (middle, stop)):
            stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = (
                n_nodes,
                first,
                last,
                n_constant,
            )
            depth, n_nodes = depth + 1, n_nodes + 1
    return n_nodes


@kernel
def add_packed_values(
    X: Floats,
    feature: Indices,
    threshold: Floats,
    left: Indices,
    value: Floats,
    roots: Indices,
    sums: Floats,
) -> None:
    """Add every tree's leaf value to each row's `sums`.

    A block's walks go tree by tree, and for each tree row by row. Several descend at once and
    without branches, so that their waits for memory overlap.
    """
    lanes = np.zeros((2, _LANES), np.uintp)
    at, rows = lanes[0], lanes[1]
    for block in range(0, len(X), _BLOCK_ROWS):
        tree, row, end = 0, block, min(block + _BLOCK_ROWS, len(X))
        for n_left in range(len(roots) * (end - block), 0, -_LANES):
            n_used = min(_LANES, n_left)
            for lane in range(n_used):
                at[lane], rows[lane] = roots[tree], row
                tree, row = (tree, row + 1) if row + 1 < end else (tree + 1, block)
            moving = True
            while moving:
                moving = False
                for lane in range(_LANES):  # A fixed number is unrolled; spare lanes do no harm.
                    node = at[lane]
                    inner = feature[node] >= 0
                    cell = X[rows[lane], np.uintp(max(feature[node], 0))]
                    at[lane] = left[node] + ((cell > threshold[node]) & inner)
                    moving |= inner
            for lane in range(n_used):
                for c in range(value.shape[1]):
                    sums[rows[lane], c] += value[at[lane], c]
