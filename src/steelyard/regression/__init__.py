"""Rare values of a numeric target: relevance, samplers, weights and an error measure."""

from steelyard.regression._relevance import Relevance
from steelyard.regression._sera import make_sera_scorer, sera
from steelyard.regression._smoter import SMOGN, SMOTER
from steelyard.regression._weights import DenseWeight, density_weights
from steelyard.regression._wercs import WERCS

__all__ = [
    "SMOGN",
    "SMOTER",
    "WERCS",
    "DenseWeight",
    "Relevance",
    "density_weights",
    "make_sera_scorer",
    "sera",
]
