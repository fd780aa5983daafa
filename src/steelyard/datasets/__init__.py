"""Data with a rare class."""

from steelyard.datasets._fetch import fetch_datasets
from steelyard.datasets._imbalance import make_imbalance

__all__ = ["fetch_datasets", "make_imbalance"]
