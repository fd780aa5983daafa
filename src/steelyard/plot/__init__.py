"""Plots, in the manner of scikit-learn's displays.

Each `from_...` method draws on `ax`, or on a new figure, and returns a display that holds the
numbers behind the plot, its Matplotlib artists, `ax_` and `figure_`. `plot` draws it again.
"""

from steelyard.plot._balance import ClassBalanceDisplay
from steelyard.plot._calibration import CalibrationDisplay
from steelyard.plot._cells import CellsDisplay
from steelyard.plot._comparison import ComparisonDisplay
from steelyard.plot._confusion import ConfusionMatrixDisplay
from steelyard.plot._criteria import CriteriaDisplay
from steelyard.plot._fidelity import FidelityDisplay
from steelyard.plot._mixture import MixtureDisplay
from steelyard.plot._ranking import PrecisionRecallDisplay, RocCurveDisplay
from steelyard.plot._reasons import ReasonsDisplay
from steelyard.plot._resampling import ResamplingDisplay
from steelyard.plot._thresholds import CostDisplay, NetBenefitDisplay, ThresholdDisplay

__all__ = [
    "CalibrationDisplay",
    "CellsDisplay",
    "ClassBalanceDisplay",
    "ComparisonDisplay",
    "ConfusionMatrixDisplay",
    "CostDisplay",
    "CriteriaDisplay",
    "FidelityDisplay",
    "MixtureDisplay",
    "NetBenefitDisplay",
    "PrecisionRecallDisplay",
    "ReasonsDisplay",
    "ResamplingDisplay",
    "RocCurveDisplay",
    "ThresholdDisplay",
]
