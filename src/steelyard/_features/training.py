"""The arguments of a fit, which a classifier does not keep."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from steelyard._features.schema import Formats


@dataclass(frozen=True)
class Training:
    """After `history` comes what only the command line knows."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    time: Any = None
    history: Any = None
    class_sizes: dict[Any, int] | None = None  # Of the table that the rows are a sample of.
    class_names: dict[Any, str] = field(default_factory=dict)  # As the file spells them.
    formats: Formats = field(default_factory=dict)
    missing: tuple[str, ...] = ()
