"""Counts, curves, intervals and tests on labels and scores. Nothing here fits a classifier."""
