"""The sample size for developing a risk model (Riley et al., Statistics in Medicine, 2019)."""

from __future__ import annotations

import math
from dataclasses import dataclass

from steelyard._core.params import NONE, integer, real
from steelyard.exceptions import InvalidParameterError

_SHARE = real(0, 1, open_low=True, open_high=True)
_MARGIN = 0.05  # Of Nagelkerke's R², and of the overall risk.
_USUAL_NAGELKERKE = 0.15


@dataclass(frozen=True)
class SampleSize:
    """The rows that it takes to develop a risk model.

    Attributes
    ----------
    rows : int
        The largest of the `criteria`.
    cases : int
        The rows of the positive class among them.
    criteria : tuple of three ints
        The rows that keep the expected shrinkage within its target, the optimism of Nagelkerke's
        R² within 0.05, and the 95% interval of the overall risk within ±0.05.
    """

    rows: int
    cases: int
    criteria: tuple[int, int, int]


def largest_r2(prevalence: float) -> float:
    """Return the Cox-Snell R² of a perfect model."""
    log_likelihood = prevalence * math.log(prevalence) + (1 - prevalence) * math.log1p(-prevalence)
    return -math.expm1(2 * log_likelihood)


def minimum_sample_size(
    parameters: int, prevalence: float, r2: float | None = None, *, shrinkage: float = 0.9
) -> SampleSize:
    """The minimum sample size for developing a risk model, after Riley et al. (2019).

    Parameters
    ----------
    parameters : int
        The candidate parameters, apart from the intercept. A category of k values has k - 1.
    prevalence : float
        The share of the positive class in the sample.
    r2 : float, optional
        The expected Cox-Snell R², as from an earlier model. By default it is 15% of the largest
        that the prevalence allows.
    shrinkage : float, default=0.9
        The expected calibration slope that the sample must reach.

    Returns
    -------
    SampleSize

    Examples
    --------
    >>> minimum_sample_size(parameters=24, prevalence=0.174, r2=0.288)
    SampleSize(rows=662, cases=116, criteria=(623, 662, 221))
    """
    integer(1).check("parameters", parameters, "minimum_sample_size")
    _SHARE.check("prevalence", prevalence, "minimum_sample_size")
    _SHARE.check("shrinkage", shrinkage, "minimum_sample_size")
    (_SHARE | NONE).check("r2", r2, "minimum_sample_size")
    largest = largest_r2(prevalence)
    expected = _USUAL_NAGELKERKE * largest if r2 is None else r2
    if expected >= largest:
        raise InvalidParameterError(
            f"r2 is {expected:g}, but at a prevalence of {prevalence:g} the Cox-Snell R² is below "
            f"{largest:.3g}. If it is Nagelkerke's, multiply it by that."
        )
    if shrinkage <= expected:
        raise InvalidParameterError(f"shrinkage must be above r2, {expected:g}. The usual is 0.9.")

    def rows_for(factor: float) -> int:
        return math.ceil(parameters / ((factor - 1) * math.log1p(-expected / factor)))

    criteria = (
        rows_for(shrinkage),
        rows_for(expected / (expected + _MARGIN * largest)),
        math.ceil((1.96 / _MARGIN) ** 2 * prevalence * (1 - prevalence)),
    )
    return SampleSize(max(criteria), math.ceil(round(max(criteria) * prevalence, 9)), criteria)
