"""The samplers' algorithms on a table that comes in partitions. It knows no sampler class."""

from steelyard._sampling.partitioned.protocol import PartitionedPlan
from steelyard._sampling.partitioned.source import Source

__all__ = ["PartitionedPlan", "Source"]
