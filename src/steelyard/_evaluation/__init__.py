"""Measuring a classifier: splits, cross-fitting, metrics, goals and decision rules."""
