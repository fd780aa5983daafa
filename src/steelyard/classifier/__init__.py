"""From a raw table to calibrated probabilities and a decision rule, in one call."""

from steelyard._explain.explanation import Explanation
from steelyard._features.column_roles import ColumnRole
from steelyard._models.check import Check
from steelyard._models.comparison import ModelComparison, PairedDifference
from steelyard._models.drift import ColumnDrift, Drift, Unchecked
from steelyard._models.performance import RankingStatus, Recalibration
from steelyard._models.summary import CandidateResult, GoalStatus, Summary
from steelyard._stats.intervals import Estimate
from steelyard.classifier._estimator import RareEventClassifier, load

__all__ = [
    "CandidateResult",
    "Check",
    "ColumnDrift",
    "ColumnRole",
    "Drift",
    "Estimate",
    "Explanation",
    "GoalStatus",
    "ModelComparison",
    "PairedDifference",
    "RankingStatus",
    "RareEventClassifier",
    "Recalibration",
    "Summary",
    "Unchecked",
    "load",
]
