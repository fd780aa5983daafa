"""Treat a rare class without resampling: move the threshold, or weigh the classes."""

from steelyard.decision._goals import Costs, FBeta
from steelyard.decision._threshold import ThresholdClassifier
from steelyard.decision._weights import ClassWeightClassifier, class_weights

__all__ = ["ClassWeightClassifier", "Costs", "FBeta", "ThresholdClassifier", "class_weights"]
