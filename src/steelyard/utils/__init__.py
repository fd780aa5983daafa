"""Checks for people who write samplers, and the `Ratio` strategy."""

from steelyard._core.strategy import Ratio
from steelyard.utils._checks import (
    check_neighbors_object,
    check_sampling_strategy,
    check_target_type,
)
from steelyard.utils._substitution import Substitution

__all__ = [
    "Ratio",
    "Substitution",
    "check_neighbors_object",
    "check_sampling_strategy",
    "check_target_type",
]
