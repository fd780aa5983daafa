"""Ensembles whose members each learn from a balanced sample.

Their `predict_proba` describes those samples, so it overstates a rare class: it is a score.
"""

from steelyard.ensemble._bagging import BalancedBaggingClassifier
from steelyard.ensemble._cascade import BalanceCascadeClassifier
from steelyard.ensemble._easy import EasyEnsembleClassifier
from steelyard.ensemble._forest import BalancedRandomForestClassifier
from steelyard.ensemble._rus_boost import RUSBoostClassifier
from steelyard.ensemble._self_paced import SelfPacedEnsembleClassifier

__all__ = [
    "BalanceCascadeClassifier",
    "BalancedBaggingClassifier",
    "BalancedRandomForestClassifier",
    "EasyEnsembleClassifier",
    "RUSBoostClassifier",
    "SelfPacedEnsembleClassifier",
]
