"""Reads cells of text as numbers, dates and truth values, for files and for fitted models."""
