"""Treat a rare class without resampling: move the threshold, or weigh the classes."""

from steelyard._evaluation.decisions.costs import Costs
from steelyard._evaluation.decisions.goals import FBeta
from steelyard._evaluation.decisions.promises import Budget, MinPrecision, MinRecall
from steelyard.decision._threshold import ThresholdClassifier
from steelyard.decision._weights import ClassWeightClassifier, class_weights

__all__ = [
    "Budget",
    "ClassWeightClassifier",
    "Costs",
    "FBeta",
    "MinPrecision",
    "MinRecall",
    "ThresholdClassifier",
    "class_weights",
]
