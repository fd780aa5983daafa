"""The samplers' algorithms on a table that comes in partitions. It knows no sampler class."""

from steelyard._partitioned.protocol import PartitionedPlan
from steelyard._partitioned.source import Source

__all__ = ["PartitionedPlan", "Source"]
