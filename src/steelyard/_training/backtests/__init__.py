"""Replaying the past, period by period."""
