import numpy as np
import pytest
from scipy import stats

from steelyard._evaluation.stats.paired_tests import adjusted_p_values, holm, interval, p_of_gain

VALUES = np.array([0.02, 0.05, -0.01, 0.04, 0.03])


def test_without_overlap_it_is_students_t():
    test = stats.ttest_1samp(VALUES, 0)
    span = interval(VALUES, 0.0)
    assert (span.low, span.high) == pytest.approx(test.confidence_interval())
    assert adjusted_p_values([VALUES], 0.0) == pytest.approx([test.pvalue])


def test_overlap_widens_the_error_as_nadeau_and_bengio_say():
    t = VALUES.mean() / np.sqrt((1 / 5 + 1 / 4) * VALUES.var(ddof=1))
    assert p_of_gain(VALUES, 1 / 4) == pytest.approx(stats.t.sf(t, 4))


def test_holm_steps_down():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_ten_methods_of_noise_rarely_give_a_winner():
    rng, false_gains = np.random.default_rng(0), 0
    for _ in range(400):
        gaps = rng.normal(size=(10, 15))
        false_gains += (
            (np.array(adjusted_p_values(list(gaps), 0.0)) < 0.05) & (gaps.mean(axis=1) > 0)
        ).any()
    assert 5 <= false_gains <= 33


def test_identical_folds_are_no_difference():
    assert adjusted_p_values([np.zeros(5)], 0.25) == [1.0]


def test_looking_again_at_whatever_is_not_yet_significant_holds_the_level():
    rng, false_gains = np.random.default_rng(0), 0
    for gaps in rng.normal(size=(2000, 2, 20)):
        first = np.array(adjusted_p_values(list(gaps[:, :10]), 0.0, 10)) < 0.05
        seen = [own[:10] if settled else own for own, settled in zip(gaps, first, strict=True)]
        p_values = adjusted_p_values(seen, 0.0, 10)
        false_gains += any(
            p < 0.05 and own.mean() > 0 for p, own in zip(p_values, seen, strict=True)
        )
    assert 45 <= false_gains <= 100
