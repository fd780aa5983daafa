"""Measures that stay informative when one class is rare."""

from steelyard._evaluation.stats.confusion import Confusion, binary_confusion
from steelyard._evaluation.stats.threshold_curve import ThresholdCurve, threshold_curve
from steelyard.metrics._balanced_index import make_index_balanced_accuracy
from steelyard.metrics._fidelity import Fidelity, SampleError, sample_fidelity
from steelyard.metrics._report import classification_report_imbalanced
from steelyard.metrics._scores import (
    geometric_mean_score,
    macro_averaged_mean_absolute_error,
    sensitivity_score,
    sensitivity_specificity_support,
    specificity_score,
)

__all__ = [
    "Confusion",
    "Fidelity",
    "SampleError",
    "ThresholdCurve",
    "binary_confusion",
    "classification_report_imbalanced",
    "geometric_mean_score",
    "macro_averaged_mean_absolute_error",
    "make_index_balanced_accuracy",
    "sample_fidelity",
    "sensitivity_score",
    "sensitivity_specificity_support",
    "specificity_score",
    "threshold_curve",
]
