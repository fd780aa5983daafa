"""Something that a user should know about a table or a result."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """Programs go by `code`, and never by the wording of `text`."""

    code: str
    column: int | None  # Its position, if the notice is about one.
    text: str
