"""Samplers that remove rows from the common classes."""

from steelyard.under_sampling._centroids import ClusterCentroids
from steelyard.under_sampling._condensed import CondensedNearestNeighbour, OneSidedSelection
from steelyard.under_sampling._edited import (
    AllKNN,
    EditedNearestNeighbours,
    RepeatedEditedNearestNeighbours,
)
from steelyard.under_sampling._gaussian import GaussianUnderSampler
from steelyard.under_sampling._hardness import InstanceHardnessThreshold
from steelyard.under_sampling._informed import InformedUnderSampler
from steelyard.under_sampling._near_miss import NearMiss
from steelyard.under_sampling._neighbourhood import NeighbourhoodCleaningRule
from steelyard.under_sampling._random import RandomUnderSampler
from steelyard.under_sampling._tomek import TomekLinks

__all__ = [
    "AllKNN",
    "ClusterCentroids",
    "CondensedNearestNeighbour",
    "EditedNearestNeighbours",
    "GaussianUnderSampler",
    "InformedUnderSampler",
    "InstanceHardnessThreshold",
    "NearMiss",
    "NeighbourhoodCleaningRule",
    "OneSidedSelection",
    "RandomUnderSampler",
    "RepeatedEditedNearestNeighbours",
    "TomekLinks",
]
