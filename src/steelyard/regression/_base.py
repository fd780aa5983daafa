from __future__ import annotations

from typing import Any

from steelyard._core.arrays import Floats
from steelyard._sampling.other_targets import ClasslessSampler
from steelyard._tables.other_targets import NumericTarget
from steelyard.exceptions import DataError
from steelyard.regression._relevance import RelevanceFunction, checked_relevance, fitted_relevance


class RelevanceSampler(ClasslessSampler[NumericTarget]):
    relevance: RelevanceFunction | None

    def _fit_target(self, y: Any) -> NumericTarget:
        target = NumericTarget(y)
        self.relevance_ = fitted_relevance(self.relevance, target.varying_values())
        return target

    def _relevance_of(self, y: Floats) -> Floats:
        relevance = checked_relevance(self.relevance_(y), len(y))
        if relevance.min() == relevance.max():
            raise DataError(
                f"The relevance is constant: it is {relevance[0]:g} in every row. Give control "
                f"points within the target's range, which is {y.min():g} to {y.max():g}."
            )
        return relevance
