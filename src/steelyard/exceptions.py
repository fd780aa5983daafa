"""Errors and warnings. Each extends a built-in class, so `except ValueError` keeps working."""

__all__ = [
    "ComponentLimitWarning",
    "DataError",
    "InvalidParameterError",
    "NotApplicableError",
    "ShortfallWarning",
    "SteelyardError",
    "SteelyardWarning",
]


class SteelyardError(Exception):
    """Bad input. The message names the cause and the fix, and is fit to show to a user."""


class InvalidParameterError(SteelyardError, ValueError, TypeError):
    """An argument has the wrong type or lies outside its range."""


class DataError(SteelyardError, ValueError):
    """A table, its labels or its file cannot be used as given."""


class NotApplicableError(SteelyardError, RuntimeError):
    """The data is valid, but the method finds nothing in it to work on."""


class SteelyardWarning(UserWarning):
    """The result is valid but may not be what was expected."""


class ComponentLimitWarning(SteelyardWarning):
    """GUS's criterion chose the most components that it was allowed."""


class ShortfallWarning(SteelyardWarning):
    """A sampler returned other class sizes than `sampling_strategy` asked for."""
