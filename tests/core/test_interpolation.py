from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard._core.kernels.interpolation import integer_gaps, shift_integers


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.int64, np.uint64])
@given(data=st.data(), step=st.floats(-0.5, 1))
def test_integers_interpolate_as_exact_fractions_do(dtype, data, step):
    limits = np.iinfo(dtype)
    a = data.draw(st.integers(limits.min, limits.max))
    b = data.draw(st.integers(max(limits.min, a - 2**40), min(limits.max, a + 2**40)))
    start, end = np.array([a], dtype), np.array([b], dtype)
    (got,) = shift_integers(start, step * integer_gaps(start, end)).tolist()
    ideal = min(max(a + Fraction(step) * (b - a), limits.min), limits.max)
    assert abs(got - ideal) <= 0.501
