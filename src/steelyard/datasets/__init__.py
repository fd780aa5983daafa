"""Data with a rare class."""

from steelyard.datasets._examples import load_rare_digits, make_fraud
from steelyard.datasets._fetch import fetch_datasets
from steelyard.datasets._imbalance import make_imbalance

__all__ = ["fetch_datasets", "load_rare_digits", "make_fraud", "make_imbalance"]
