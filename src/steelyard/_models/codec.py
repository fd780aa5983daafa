"""Dataclasses to plain values and back, led by their annotations.

A document can only fill in the types that the annotations allow at each place, so it cannot name a
class, a module or a function of its own choice.
"""

from __future__ import annotations

import math
from dataclasses import fields
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from steelyard._core.arrays import Array
from steelyard._models.tags import TAGS
from steelyard._moved import Record
from steelyard.exceptions import SteelyardError

LARGEST = 1e12  # Of a coefficient or a logit, so that no product of them overflows.
_CLASSES = {tag: kind for kind, tag in TAGS.items()}


class Invalid(Exception):
    """What is wrong with a document, as a clause."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Invalid(fault)


def require_shape(what: str, shape: tuple[int, ...], *arrays: Array, most: float = LARGEST) -> None:
    for array in arrays:
        require(array.shape == shape, f"{what} has the wrong shape")
        within = not array.size or -most <= float(array.min()) <= float(array.max()) <= most
        require(within, f"{what} is out of range")


def encode(value: Any) -> Any:
    """Plain values, with a tag for each record. Arrays, and objects of other kinds, stay."""
    if isinstance(value, Record):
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
    if isinstance(tag, str) and tag in _CLASSES:
        del members["type"]
        return _CLASSES[tag](**members)
    return members


def decode(value: Any, hint: Any, place: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (UnionType, Union):
        fitting = [option for option in arguments if _fits(value, option)]
        exact = [option for option in fitting if option is type(value)]
        hint = next(iter(exact + fitting), NoneType)
        origin, arguments = get_origin(hint), get_args(hint)
    if not _fits(value, hint):
        raise Invalid(f"{place} has the wrong type")
    if hint in TAGS:
        return _instance(value, hint, place)
    if origin is tuple:
        return tuple(decode(item, arguments[0], f"{place}[{i}]") for i, item in enumerate(value))
    if origin is dict:
        return {_text(key): decode(item, arguments[1], place) for key, item in value.items()}
    if hint is Any and isinstance(value, list):
        return [decode(item, Any, place) for item in value]
    return _text(value) if isinstance(value, str) else value


def _fits(value: Any, hint: Any) -> bool:
    origin = get_origin(hint)
    if hint in TAGS:
        return isinstance(value, dict) and value.get("type") == TAGS[hint]
    if dtype := _dtype_of(hint):
        return isinstance(value, np.ndarray) and value.dtype == dtype
    if origin is dict:
        return isinstance(value, dict)
    if origin is Literal:
        return isinstance(value, str) and value in get_args(hint)
    if origin is tuple or (hint is Any and isinstance(value, list)):
        return isinstance(value, list)
    if type(value) is int:
        return hint in (int, float, Any) and -(2**63) <= value < 2**64
    if type(value) is float:
        return hint in (float, Any) and math.isfinite(value)
    return type(value) is hint or (hint is Any and not isinstance(value, dict | np.ndarray))


def _instance(value: dict[str, Any], kind: Any, place: str) -> Any:
    hints = _hints(kind)
    if value.keys() != {"type", *hints}:
        raise Invalid(f"{place} does not have the keys of a {kind.__name__}")
    members = {name: decode(value[name], hints[name], f"{place}.{name}") for name in hints}
    try:
        return kind(**members)
    except SteelyardError:
        raise Invalid(f"{place} is no valid {kind.__name__}") from None


def _text(text: str) -> str:
    if not text.isascii() and any("\ud800" <= character <= "\udfff" for character in text):
        raise Invalid("it holds text that is not Unicode")
    return text


@cache
def _hints(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}


@cache
def _dtype_of(hint: Any) -> Any:
    """The scalar type of `NDArray[...]`, or None for any other annotation."""
    if get_origin(hint) in (tuple, dict, Literal, None):
        return hint if isinstance(hint, type) and issubclass(hint, np.generic) else None
    return next(filter(None, map(_dtype_of, get_args(hint))), None)
