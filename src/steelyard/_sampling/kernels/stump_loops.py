"""The compiled search for a decision stump, over columns that are sorted once for all rounds."""

from steelyard._core.arrays import Floats, Indices
from steelyard._core.kernels.jit import kernel

_SAME_VALUE = 1e-7  # scikit-learn's trees never cut between values this close.


@kernel
def best_cut(
    values: Floats, order: Indices, codes: Indices, weights: Floats, features: Indices, sums: Floats
) -> tuple[int, int]:
    """The feature, and the rows below the cut, that leave the least Gini impurity.

    `values[j]` is column j in rising order, and `order[j]` its rows. `sums[0]` holds each class's
    weight. The first of `features` wins a tie, and a count of 0 means that no cut exists.
    """
    n_classes, total = sums.shape[1], 0.0
    for c in range(n_classes):
        total += sums[0, c]
    best, best_feature, best_count = -1.0, 0, 0
    for j in features:
        below = 0.0
        for c in range(n_classes):
            sums[1, c] = 0.0
        for i in range(values.shape[1] - 1):
            row = order[j, i]
            sums[1, codes[row]] += weights[row]
            below += weights[row]
            above = total - below
            if values[j, i + 1] <= values[j, i] + _SAME_VALUE or above <= 0:
                continue
            left = right = 0.0
            for c in range(n_classes):
                left += sums[1, c] * sums[1, c]
                right += (sums[0, c] - sums[1, c]) * (sums[0, c] - sums[1, c])
            purity = left / below + right / above
            if purity > best:
                best, best_feature, best_count = purity, j, i + 1
    return best_feature, best_count
