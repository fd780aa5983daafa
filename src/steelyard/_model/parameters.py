"""The parameters of the estimator that fitted a model, as plain values for the model file."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

# The model holds the goal and the seed itself, and the others belong to one machine or one run.
_NOT_STORED = ("goal", "random_state", "n_jobs", "progress")


@dataclass(frozen=True)
class UnsavedObject:
    """A placeholder for a parameter that no file can hold. A new fit refuses it."""

    kind: str

    def __repr__(self) -> str:
        return f"<a {self.kind}, which a model file does not hold: set it again>"


@dataclass(frozen=True)
class Parameter:
    name: str
    value: Any = None  # A number, a text or a truth value, or lists of them.
    keys: Any = None  # Of a dict, whose values are then the list `value`.
    unsaved: str | None = None  # The name of the type of any other object.

    @classmethod
    def of(cls, name: str, value: Any) -> Parameter:
        try:
            if isinstance(value, Mapping):
                return cls(name, _plain(list(value.values())), _plain(list(value)))
            return cls(name, _plain(value))
        except TypeError:
            return cls(name, unsaved=type(value).__name__)

    def restored(self) -> Any:
        if self.unsaved is not None:
            return UnsavedObject(self.unsaved)
        value = _plain(self.value)
        return value if self.keys is None else dict(zip(self.keys, value, strict=True))


def stored_parameters(parameters: Mapping[str, Any]) -> tuple[Parameter, ...]:
    return tuple(Parameter.of(k, v) for k, v in parameters.items() if k not in _NOT_STORED)


def restored_parameters(parameters: Iterable[Parameter]) -> dict[str, Any]:
    return {parameter.name: parameter.restored() for parameter in parameters}


def _plain(value: Any) -> Any:
    if isinstance(value, dt.timedelta | np.timedelta64):
        return f"{np.timedelta64(value) / np.timedelta64(1, 's'):f}s"
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_plain, value))
    if (
        value is None
        or isinstance(value, str | int)
        or (type(value) is float and np.isfinite(value))
    ):
        return value
    raise TypeError
