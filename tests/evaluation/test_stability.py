import numpy as np
import pytest
from scipy.stats import chi2_contingency

from steelyard._evaluation.stats.stability import (
    SparseSums,
    design_effect,
    distance,
    share_distances,
)


def test_distance_is_the_textbook_index_and_test():
    before, now = np.array([5000.0, 3000, 2000]), np.array([4800.0, 3000, 2200])
    index = ((now - before) / 1e4 * np.log(now / before)).sum()
    p_value = 2 * chi2_contingency([before, now])[1]
    assert distance(before, now) == pytest.approx((index, p_value), 1e-3)


@pytest.mark.parametrize(("n_bins", "n_rows"), [(3, 10), (12, 40), (100, 300), (100, 3000)])
def test_p_values_hold_their_level_in_thin_bins(n_bins, n_rows):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(n_bins))
    draws = ([rng.multinomial(n, shares) * 1.0 for n in (2000, n_rows)] for _ in range(300))
    assert np.mean([distance(*pair)[1] < 0.05 for pair in draws]) <= 0.05


def test_a_few_rows_show_a_large_move():
    psi, p_value = distance(np.full(10, 300.0), np.append(np.zeros(8), [6, 9]))
    assert (psi > 1, p_value < 1e-4) == (True, True)


def test_each_share_has_the_index_of_its_two_bins():
    indices, p_values = share_distances(np.array([[100.0, 500], [150, 250]]), np.array([1e3, 500]))
    assert indices == pytest.approx([0.2 * np.log(3 * 0.9 / 0.7), 0], abs=1e-3)
    assert (p_values[0] < 1e-9, p_values[1]) == (True, 1)


def test_copies_have_a_design_effect_of_their_number():
    bins, clusters = np.random.default_rng(0).integers(5, size=6000), np.arange(6000) // 6
    assert design_effect(bins[clusters], clusters, np.ones(6000)) == pytest.approx(6)
    assert design_effect(bins, clusters, np.ones(6000)) == pytest.approx(1, abs=0.1)


def test_sparse_sums_add_up():
    both = SparseSums.of(np.array([9, 2, 9]), np.ones(3)) + SparseSums.of(np.array([2]), np.ones(1))
    assert (both.keys.tolist(), both.sums.tolist()) == ([2, 9], [[2, 2]])
