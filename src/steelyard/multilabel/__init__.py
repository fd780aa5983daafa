"""Rare labels, where each row may have several: samplers, splitters and measures."""

from steelyard.multilabel._measures import (
    imbalance_ratio_per_label,
    label_distance,
    mean_imbalance_ratio,
    scumble,
)
from steelyard.multilabel._selecting import MLROS, MLRUS, MLeNN
from steelyard.multilabel._splitting import (
    IterativeStratifiedKFold,
    IterativeStratifiedShuffleSplit,
)
from steelyard.multilabel._synthetic import MLSMOTE, MLSOL

__all__ = [
    "MLROS",
    "MLRUS",
    "MLSMOTE",
    "MLSOL",
    "IterativeStratifiedKFold",
    "IterativeStratifiedShuffleSplit",
    "MLeNN",
    "imbalance_ratio_per_label",
    "label_distance",
    "mean_imbalance_ratio",
    "scumble",
]
