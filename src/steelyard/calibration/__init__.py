"""Turn scores into probabilities: undo under-sampling, calibrate, and adjust to a prevalence."""

from steelyard.calibration._classifier import CalibratedClassifier
from steelyard.calibration._odds import adjust_prevalence, correct_undersampling
from steelyard.calibration._table import calibration_table

__all__ = [
    "CalibratedClassifier",
    "adjust_prevalence",
    "calibration_table",
    "correct_undersampling",
]
