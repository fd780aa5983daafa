"""Parses what the command line says about a scorecard: its bands and its points."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from steelyard._core.words import shown
from steelyard.exceptions import InvalidParameterError

_EXAMPLES = {
    "monotonic": "age=up or income=down",
    "bands": "age=40,65",
    "special": "months=-1,999, or -999 for every column",
    "points": "600,50,20",
}


def _malformed(option: str, entry: str) -> InvalidParameterError:
    return InvalidParameterError(
        f"--{option} takes something like {_EXAMPLES[option]}, but got {shown(entry)}."
    )


def numbers_in(entry: str, option: str) -> list[float]:
    """Return the numbers of an option's value, which may follow a column's name."""
    try:
        return list(map(float, entry.rpartition("=")[2].split(",")))
    except ValueError:
        raise _malformed(option, entry) from None


def banding_parameters(
    monotonic: Sequence[str],
    bands: Sequence[str],
    special: Sequence[str],
    column: Callable[[str], str],
) -> dict[str, Any]:
    """Return the classifier's parameters for these options. `column` looks a name up."""

    def by_column(option: str, entries: Sequence[str]) -> Iterator[tuple[str, str]]:
        for entry in entries:
            if "=" not in entry:
                raise _malformed(option, entry)
            yield column(entry.rpartition("=")[0]), entry

    def numbers(option: str, entries: Sequence[str]) -> dict[str, list[float]]:
        found: dict[str, list[float]] = {}
        for name, entry in by_column(option, entries):
            found.setdefault(name, []).extend(numbers_in(entry, option))
        return found

    directions = {}
    for name, entry in by_column("monotonic", monotonic):
        word = entry.rpartition("=")[2].strip().lower()
        if word not in ("up", "down", "1", "+1", "-1"):
            raise _malformed("monotonic", entry)
        directions[name] = -1 if word in ("down", "-1") else 1
    codes: Any
    if any("=" in entry for entry in special):
        codes = numbers("special", special)
    else:
        codes = [code for entry in special for code in numbers_in(entry, "special")]
    given = {"monotonic": directions, "bands": numbers("bands", bands), "special": codes}
    return {name: value or None for name, value in given.items()}
