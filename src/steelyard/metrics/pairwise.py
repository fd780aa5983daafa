"""Distances between rows."""

from steelyard.metrics._value_difference import ValueDifferenceMetric

__all__ = ["ValueDifferenceMetric"]
