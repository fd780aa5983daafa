"""Column names: making them unique, and finding the one that a user means."""

from __future__ import annotations

from collections.abc import Sequence

from steelyard._core.params import did_you_mean
from steelyard._core.words import listed, shown
from steelyard._io.cells.spellings import fold, name_key, normalised
from steelyard._io.raw_table import ReadLog
from steelyard.exceptions import DataError


def numbered(position: int) -> str:
    return f"column_{position + 1}"


def free_names(wanted: list[str], taken: list[str]) -> list[str]:
    """Return the wanted names for new columns, all with one number added if any is taken."""
    names, copy = wanted, 1
    while set(names) & set(taken):
        copy += 1
        names = [f"{name}_{copy}" for name in wanted]
    return names


def unique_names(written: Sequence[str | None], log: ReadLog) -> list[str]:
    """Trim names, name the empty ones by position, and number the repeats."""
    trimmed = [
        " ".join(normalised("NFC", name or "").replace("\ufeff", "").split()) for name in written
    ]
    reserved = set(trimmed)
    copies: dict[str, int] = {}
    names, unnamed, repeated = [], [], []
    for position, given in enumerate(trimmed):
        name = stem = given or numbered(position)
        if stem in copies or (not given and stem in reserved):
            while name in reserved:
                copies[stem] = copies.get(stem, 1) + 1
                name = f"{stem}_{copies[stem]}"
            if given:
                repeated.append(name)
        if not given:
            unnamed.append(name)
        copies.setdefault(stem, 1)
        reserved.add(name)
        names.append(name)
    if unnamed:
        log.notes.append(f"Columns without a name are called {listed(unnamed)}.")
    if repeated:
        log.warn(
            "repeated_column",
            f"Some column names repeat. The repeats are called {listed(repeated)}.",
        )
    return names


def find_column(name: str, columns: Sequence[str]) -> str:
    if name in columns:
        return name
    for key in (fold, name_key):
        wanted = key(name)
        matches = [column for column in columns if key(column) == wanted]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise DataError(
                f"The name {shown(name)} fits several columns: {listed(matches)}.",
                code="ambiguous_column",
                column=name,
                remedy="Spell it exactly as one of them.",
            )
    if (by_position := f"column_{name.strip()}") in columns:
        return by_position
    raise DataError(
        f"There is no column {shown(name)}.{did_you_mean(name, columns)} "
        f"The columns are {listed(columns, 40)}.",
        code="absent_column",
        column=name,
    )
