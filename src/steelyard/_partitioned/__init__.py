"""Samplers on a table that comes in partitions."""
