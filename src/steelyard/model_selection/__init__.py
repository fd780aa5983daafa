"""Choose between methods when one class is rare."""

from steelyard.model_selection._compare import compare
from steelyard.model_selection._hardness_cv import InstanceHardnessCV
from steelyard.model_selection._results import Difference, Result, Skipped
from steelyard.model_selection._statistics import Interval
from steelyard.model_selection._study import Study

__all__ = ["Difference", "InstanceHardnessCV", "Interval", "Result", "Skipped", "Study", "compare"]
