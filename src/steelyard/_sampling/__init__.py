"""From a table to a plan: the samplers' algorithms, in memory and over partitions."""
