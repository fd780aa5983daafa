"""Dataclasses to plain values and back, led by their annotations.

A document can only fill in the types that the annotations allow at each place, so it cannot name a
class, a module or a function of its own choice.
"""

from __future__ import annotations

import math
from dataclasses import fields
from functools import cache, cached_property
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from steelyard._core.integrity import Invalid
from steelyard._io.cells.spellings import is_unicode
from steelyard._model.file.tags import TAGS
from steelyard._moved import PickledRecord
from steelyard.exceptions import SteelyardError

CLASSES = {tag: kind for kind, tag in TAGS.items()}


def encode(value: Any) -> Any:
    """Convert records to tagged dicts of plain values. Arrays and other objects are kept."""
    if isinstance(value, PickledRecord):
        return {"type": type(value).__name__, **encode(vars(value))}
    if type(value) in TAGS:
        members = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"type": TAGS[type(value)], **encode(members)}
    if type(value) is dict:
        return {key: encode(item) for key, item in value.items()}
    if type(value) in (tuple, list):
        return [encode(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def rebuild(value: Any) -> Any:
    """Undo `encode` without any check, for a pickle, which is trusted as a whole."""
    if type(value) is list:
        return tuple(map(rebuild, value))
    if type(value) is not dict:
        return value
    members, tag = {key: rebuild(item) for key, item in value.items()}, value.get("type")
    if isinstance(tag, str) and tag in CLASSES:
        del members["type"]
        return CLASSES[tag](**members)
    return members


def decode(value: Any, hint: Any, place: str) -> Any:
    return _expectation(hint).decode(value, place)


class _Expectation:
    """A type annotation, parsed once because a wide model has a hundred thousand values."""

    def __init__(self, hint: Any) -> None:
        self._hint, self._origin, self._arguments = hint, get_origin(hint), get_args(hint)
        self._is_union = self._origin in (UnionType, Union)
        self._tag = TAGS.get(hint)
        self._dtype = None if self._is_union else _dtype_of(hint)

    @cached_property
    def _inner(self) -> list[_Expectation]:
        return list(map(_expectation, self._arguments))

    @cached_property
    def _members(self) -> dict[str, _Expectation]:
        hints = get_type_hints(self._hint)
        return {field.name: _expectation(hints[field.name]) for field in fields(self._hint)}

    def decode(self, value: Any, place: str) -> Any:
        for option in self._inner if self._is_union else (self,):
            if option._fits(value):
                return option._build(value, place)
        raise Invalid(f"{place} has the wrong type")

    def _fits(self, value: Any) -> bool:
        hint, origin = self._hint, self._origin
        if self._tag:
            return isinstance(value, dict) and value.get("type") == self._tag
        if self._dtype:
            return isinstance(value, np.ndarray) and value.dtype == self._dtype
        if origin is dict:
            return isinstance(value, dict)
        if origin is Literal:
            return isinstance(value, str) and value in self._arguments
        if origin is tuple:
            return isinstance(value, list)
        if type(value) is int:
            return hint in (int, float, Any) and -(2**63) <= value < 2**64
        if type(value) is float:
            return hint in (float, Any) and math.isfinite(value)
        return type(value) is hint or (hint is Any and not isinstance(value, dict | np.ndarray))

    def _build(self, value: Any, place: str) -> Any:
        if self._tag:
            return self._instance(value, place)
        if self._origin is tuple:
            each = self._inner[0]
            return tuple(each.decode(item, f"{place}[{i}]") for i, item in enumerate(value))
        if self._origin is dict:
            return {_text(key): self._inner[1].decode(item, place) for key, item in value.items()}
        if isinstance(value, list):  # Of anything.
            return [self.decode(item, place) for item in value]
        return _text(value) if isinstance(value, str) else value

    def _instance(self, value: dict[str, Any], place: str) -> Any:
        kind, expected = self._hint, self._members
        if value.keys() != {"type", *expected}:
            raise Invalid(f"{place} does not have the keys of a {kind.__name__}")
        members = {key: own.decode(value[key], f"{place}.{key}") for key, own in expected.items()}
        try:
            return kind(**members)
        except SteelyardError:
            raise Invalid(f"{place} is no valid {kind.__name__}") from None


_expectation = cache(_Expectation)


def _text(text: str) -> str:
    if not is_unicode(text):
        raise Invalid("it holds text that is not Unicode")
    return text


def _dtype_of(hint: Any) -> Any:
    """Return the scalar type of `NDArray[...]`, or None for any other annotation."""
    if get_origin(hint) in (tuple, dict, Literal, None):
        return hint if isinstance(hint, type) and issubclass(hint, np.generic) else None
    return next(filter(None, map(_dtype_of, get_args(hint))), None)
