"""From a raw table to calibrated probabilities and a decision rule, in one call."""

from steelyard.classifier._check import Check, ColumnDrift, Drift
from steelyard.classifier._estimator import RareEventClassifier, load
from steelyard.classifier._summary import CandidateResult, GoalStatus, Summary
from steelyard.decision._outcomes import Estimate

__all__ = [
    "CandidateResult",
    "Check",
    "ColumnDrift",
    "Drift",
    "Estimate",
    "GoalStatus",
    "RareEventClassifier",
    "Summary",
    "load",
]
