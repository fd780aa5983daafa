"""Checks for people who write samplers, and the `Ratio` strategy."""

from steelyard._core.strategy import Ratio
from steelyard.utils._checks import (
    check_neighbors_object,
    check_sampling_strategy,
    check_target_type,
)

__all__ = ["Ratio", "check_neighbors_object", "check_sampling_strategy", "check_target_type"]
