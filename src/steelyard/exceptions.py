"""Errors and warnings. Each extends a built-in class, so `except ValueError` keeps working."""

from typing import NoReturn

__all__ = [
    "ComponentLimitWarning",
    "DataError",
    "ExportError",
    "InvalidParameterError",
    "ModelFileError",
    "NotApplicableError",
    "ShortfallWarning",
    "SteelyardError",
    "SteelyardWarning",
    "raise_isinstance_error",
]


class SteelyardError(Exception):
    """Bad input. The message names the cause and the fix, and is fit to show to a user."""


class InvalidParameterError(SteelyardError, ValueError, TypeError):
    """An argument has the wrong type or lies outside its range."""


class DataError(SteelyardError, ValueError):
    """A table, its labels or its file cannot be used as given."""


class ModelFileError(DataError):
    """A model file is absent, damaged, altered, too large or newer, or cannot be written."""


class ExportError(SteelyardError, ValueError):
    """A model cannot be written as ONNX or SQL, or the export failed its check."""


class NotApplicableError(SteelyardError, RuntimeError):
    """The data is valid, but the method finds nothing in it to work on."""


class SteelyardWarning(UserWarning):
    """The result is valid but may not be what was expected."""


class ComponentLimitWarning(SteelyardWarning):
    """GUS's criterion chose the most components that it was allowed."""


class ShortfallWarning(SteelyardWarning):
    """A sampler returned other class sizes than `sampling_strategy` asked for."""


def raise_isinstance_error(variable_name: str, possible_type: object, variable: object) -> NoReturn:
    """Raise the error for an argument of the wrong type.

    Parameters
    ----------
    variable_name : str
        The argument's name.
    possible_type : type or list of type
        What it may be.
    variable : object
        What it is.

    Examples
    --------
    >>> raise_isinstance_error("k", [int], "5")
    Traceback (most recent call last):
    steelyard.exceptions.InvalidParameterError: k must be one of [<class 'int'>], but is ...
    """
    raise InvalidParameterError(
        f"{variable_name} must be one of {possible_type}, but is of type {type(variable).__name__}."
    )
