"""Chooses how to split a table's rows, so that held-out rows are like those that a model meets."""
