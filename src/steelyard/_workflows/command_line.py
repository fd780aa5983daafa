"""Options as the words that give them on a command line."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any


def words_of(*groups: Any) -> Iterator[str]:
    """The fields of these dataclasses of options that are not at their defaults."""
    for group in groups:
        usual = type(group)()
        for field in fields(group):
            if (value := getattr(group, field.name)) != getattr(usual, field.name):
                yield from _words(field.name.replace("_", "-"), value)


def _words(name: str, value: Any) -> Iterator[str]:
    if name == "file":
        yield value
    elif isinstance(value, bool):
        yield f"--{name}" if value else f"--no-{name}"
    elif isinstance(value, Mapping):
        for column, setting in value.items():
            yield from (f"--{name.removesuffix('s')}", f"{column}={setting}")
    else:
        for each in value if isinstance(value, list | tuple) else [value]:
            yield from (f"--{name}", "tab" if each == "\t" else str(each))
