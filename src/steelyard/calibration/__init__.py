"""Turn scores into probabilities: undo under-sampling, calibrate, and adjust to a prevalence."""

from steelyard._evaluation.stats.odds import adjust_prevalence, correct_undersampling
from steelyard._evaluation.stats.reliability import calibration_table
from steelyard.calibration._classifier import CalibratedClassifier

__all__ = [
    "CalibratedClassifier",
    "adjust_prevalence",
    "calibration_table",
    "correct_undersampling",
]
