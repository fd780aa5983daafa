"""Choose between methods when one class is rare."""

from steelyard._evaluation.stats.paired_tests import Interval
from steelyard._evaluation.stats.sample_size import SampleSize, minimum_sample_size
from steelyard._training.backtests.backtest import backtest
from steelyard._training.backtests.result import Backtest, BacktestPeriod
from steelyard._training.studies.compare import compare
from steelyard._training.studies.results import Difference, Result, Skipped
from steelyard._training.studies.study import Study
from steelyard.model_selection._hardness_cv import InstanceHardnessCV

__all__ = [
    "Backtest",
    "BacktestPeriod",
    "Difference",
    "InstanceHardnessCV",
    "Interval",
    "Result",
    "SampleSize",
    "Skipped",
    "Study",
    "backtest",
    "compare",
    "minimum_sample_size",
]
