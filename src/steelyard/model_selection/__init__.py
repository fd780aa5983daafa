"""Choose between methods when one class is rare."""

from steelyard.model_selection._hardness_cv import InstanceHardnessCV

__all__ = ["InstanceHardnessCV"]
