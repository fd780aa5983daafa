"""Turns the notices about some rows into a refusal, unless the user has accepted the change."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from steelyard._core.words import listed
from steelyard.exceptions import DataError, Notice


def unaccepted(notices: Iterable[Notice], accepted: Collection[str]) -> list[Notice]:
    """Return the notices that are not about an accepted column."""
    return [notice for notice in notices if notice.column not in accepted]


def refuse_or_note(notices: Iterable[Notice], accepted: Collection[str] = ()) -> list[Notice]:
    """Raise `DataError` for the first refusing notice. If there is none, return the warnings."""
    left = unaccepted(notices, accepted)
    if not (refusing := [notice for notice in left if notice.refusing]):
        return left
    first = refusing[0]
    if others := dict.fromkeys(n.column for n in refusing if n.column not in (None, first.column)):
        first = replace(first, text=f"{first.text} A change also shows in {listed(others)}.")
    raise DataError(first)
