"""Pipelines that resample while fitting, and only then."""

from steelyard.pipeline._pipeline import Pipeline, make_pipeline

__all__ = ["Pipeline", "make_pipeline"]
