"""Samplers that over-sample with SMOTE and then remove rows."""

from steelyard.combine._smote_then import SMOTEENN, SMOTERUS, SMOTETomek

__all__ = ["SMOTEENN", "SMOTERUS", "SMOTETomek"]
