"""From a raw table to calibrated probabilities and a decision rule, in one call."""

from steelyard._evaluation.impact import DailyCount, Impact, PrecisionAtK
from steelyard._evaluation.stats.intervals import Estimate
from steelyard._features.column_roles import ColumnRole
from steelyard._features.split.row_split import RowSplit
from steelyard._model.audit import Audit
from steelyard._model.check.comparison import ModelComparison, PairedDifference
from steelyard._model.check.drift import ColumnDrift, Drift, Unchecked
from steelyard._model.check.judging import Check
from steelyard._model.check.performance import RankingStatus, Recalibration
from steelyard._model.check.slices import Slice
from steelyard._model.explain.explanation import Explanation
from steelyard._model.formula import Formula
from steelyard._model.summary import CandidateResult, GoalStatus, Summary
from steelyard.classifier._estimator import RareEventClassifier, load

__all__ = [
    "Audit",
    "CandidateResult",
    "Check",
    "ColumnDrift",
    "ColumnRole",
    "DailyCount",
    "Drift",
    "Estimate",
    "Explanation",
    "Formula",
    "GoalStatus",
    "Impact",
    "ModelComparison",
    "PairedDifference",
    "PrecisionAtK",
    "RankingStatus",
    "RareEventClassifier",
    "Recalibration",
    "RowSplit",
    "Slice",
    "Summary",
    "Unchecked",
    "load",
]
