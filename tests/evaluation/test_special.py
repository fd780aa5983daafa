import numpy as np
from scipy import special as oracle

from steelyard._evaluation.stats import special


def test_the_functions_of_scoring_are_scipys_to_the_last_digit():
    values = np.random.default_rng(0).normal(size=(2000, 3)) * [1, 30, 600]
    values[0] = 0, -np.inf, 709.5
    np.testing.assert_allclose(special.expit(values), oracle.expit(values), rtol=0, atol=1e-306)
    assert np.array_equal(special.log_expit(values), oracle.log_expit(values))
    assert np.array_equal(special.softmax(values), oracle.softmax(values, axis=1))
