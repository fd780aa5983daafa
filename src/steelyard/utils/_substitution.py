from __future__ import annotations

from typing import Any, TypeVar

from steelyard.exceptions import InvalidParameterError

Documented = TypeVar("Documented")


class Substitution:
    """A decorator that fills the ``{fields}`` of a docstring, as `str.format` does.

    Parameters
    ----------
    *args, **kwargs
        The values, either all by position or all by name.

    Examples
    --------
    >>> @Substitution(unit="rows")
    ... def count():
    ...     "Count the {unit}."
    >>> count.__doc__
    'Count the rows.'
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if args and kwargs:
            raise InvalidParameterError(
                "Substitution got values both by position and by name. Use one of the two."
            )
        self.params = args or kwargs

    def __call__(self, obj: Documented) -> Documented:
        if obj.__doc__:  # There is none under `python -OO`.
            fill, values = obj.__doc__.format, self.params
            obj.__doc__ = fill(**values) if isinstance(values, dict) else fill(*values)
        return obj
