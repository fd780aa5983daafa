"""Fitted models as plain arrays, the learners that make them, and the model file."""
