"""Errors and warnings. Each extends a built-in class, so `except ValueError` keeps working."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NoReturn, Self

__all__ = [
    "ComponentLimitWarning",
    "ConflictError",
    "DataError",
    "ExportError",
    "InvalidParameterError",
    "ModelFileError",
    "NotApplicableError",
    "Notice",
    "Remedy",
    "ShortfallWarning",
    "SteelyardError",
    "SteelyardWarning",
    "StoreUnavailableError",
    "raise_isinstance_error",
]


Interface = Literal["python", "command line", "server"]


@dataclass(frozen=True)
class Remedy:
    """What to do about an error or a warning, worded for each interface.

    Attributes
    ----------
    python : str
    command_line : str
        Empty if the wording for Python serves there too.
    server : str
        For an HTTP client. Empty if the wording for Python serves there too.

    Examples
    --------
    >>> Remedy("Pass time=False.", "Give --no-time.").worded("command line")
    'Give --no-time.'
    """

    python: str
    command_line: str = ""
    server: str = ""

    def worded(self, interface: Interface) -> str:
        """Return the remedy as a user of "python", the "command line" or a "server" applies it."""
        own = {"command line": self.command_line, "server": self.server}
        return own.get(interface) or self.python


@dataclass(frozen=True)
class Notice:
    """The content of an error or a warning. Programs go by its fields, never by its wording.

    Attributes
    ----------
    code : str
        The kind of finding, such as "unknown_category". It stays the same between releases.
    text : str
        What was found.
    column : str or None
        The column at fault, if there is one.
    row : int or None
        The position of the row at fault, from 0, if there is one.
    remedy : Remedy or None
    refusing : bool
        Whether scoring refuses rows of which this is found. `check` reports it as a problem.

    Examples
    --------
    >>> print(Notice("few_cases", "There are 4 cases.", remedy=Remedy("Collect more.")))
    There are 4 cases. Collect more.
    """

    code: str
    text: str
    column: str | None = None
    row: int | None = None
    remedy: Remedy | None = None
    refusing: bool = False

    def worded(self, interface: Interface) -> str:
        """Return the whole message for a user of "python", the "command line" or a "server"."""
        return self.text if self.remedy is None else f"{self.text} {self.remedy.worded(interface)}"

    def within(self, context: str) -> Notice:
        """Return the same notice, introduced by where it arose, such as "In the history"."""
        return replace(self, text=f"{context}: {self.text}")

    def __str__(self) -> str:
        return self.worded("python")


class _WithNotice(Exception):
    """An error or a warning that carries its content as a `notice`."""

    def __init__(
        self,
        message: str | Notice = "",
        *,
        code: str | None = None,
        column: str | None = None,
        row: int | None = None,
        remedy: Remedy | str | None = None,
    ) -> None:
        if not isinstance(message, Notice):
            remedy = Remedy(remedy) if isinstance(remedy, str) else remedy
            message = Notice(code or type(self).__name__, message, column, row, remedy)
        super().__init__(str(message))
        self.notice = message
        self.code, self.remedy = message.code, message.remedy
        self.column, self.row = message.column, message.row

    def within(self, context: str) -> Self:
        """Return the same finding, introduced by where it arose, such as "In the history"."""
        return type(self)(self.notice.within(context))


class SteelyardError(_WithNotice):
    """Bad input. The message names the cause and the fix, and is fit to show to a user.

    Attributes
    ----------
    code, column, row, remedy
        As in `Notice`. Where no finer code is given, it is the name of the error's class.
    notice : Notice
    """


class InvalidParameterError(SteelyardError, ValueError, TypeError):
    """An argument has the wrong type or lies outside its range."""


class DataError(SteelyardError, ValueError):
    """A table, its labels or its file cannot be used as given."""


class ModelFileError(DataError):
    """A model file is absent, damaged, altered, too large or newer, or cannot be written."""


class ConflictError(DataError):
    """A history store already has an event of this id, with other values."""


class StoreUnavailableError(SteelyardError, RuntimeError):
    """A history store is down, busy or full. The same call may be made again."""


class ExportError(SteelyardError, ValueError):
    """A model cannot be written as ONNX or SQL, or the export failed its check."""


class NotApplicableError(SteelyardError, RuntimeError):
    """The data is valid, but the method finds nothing in it to work on."""


class SteelyardWarning(_WithNotice, UserWarning):
    """The result is valid but may not be what was expected.

    It has the same attributes as `SteelyardError`.
    """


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
