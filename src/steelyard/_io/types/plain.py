"""The fast path of a survey, for columns of bare numbers or of true and false, many at a time."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from steelyard._core.arrays import Indices, Mask
from steelyard._io.cells.column_format import Fact
from steelyard._io.cells.numbers import (
    CODE,
    INFINITY,
    WHOLE,
    cast_numbers,
    grouping_clues,
    is_too_long,
)
from steelyard._io.cells.spellings import PLACEHOLDERS
from steelyard._io.types.blocks import CELL, NONE, Block

Tidy = Callable[[pl.Series], pl.Series]  # Trims cells, and makes the empty ones null.

# A first cell like this makes its column worth a closer look.
_LOOKS = {
    "number": re.compile(r"(?i)[-+]?([0-9.,]+(e[-+]?[0-9]+)?|inf|infinity)"),
    "boolean": re.compile(r"(?i)true|false"),
}


@dataclass(frozen=True)
class PlainColumns:
    """The columns of a block in which every cell is of one type or is missing."""

    positions: Indices
    block: Block  # Only those, without their placeholders.
    placeholders: list[list[str]]
    facts: dict[Fact, Indices]  # The first row of each column.


def bare_numbers(block: Block, *, may_be_codes: bool = True) -> PlainColumns | None:
    """Survey a block by one cast, if every cell is a number that needs no tidying."""
    whole, numbers = cast_numbers(block.cells, pl.Int64), None
    if whole is None and (numbers := cast_numbers(block.cells, pl.Float64)) is None:
        return None
    everywhere = np.ones(block.width, bool)
    facts = _number_facts(block, ~everywhere, ~everywhere if numbers is None else everywhere)
    if may_be_codes:
        facts["code",] = _first_code(block)
    return PlainColumns(np.arange(block.width), block, [[]] * block.width, facts)


def bare_truths(block: Block) -> PlainColumns | None:
    """Survey a block at once, if every cell is true or false."""
    if any(_is_no_truth(cells).any() for cells in (block.cells.head(20), block.cells)):
        return None
    return PlainColumns(np.arange(block.width), block, [[]] * block.width, {})


def plain_columns(block: Block, tidy: Tidy, kind: str, among: Mask) -> PlainColumns | None:
    """Survey at once the columns of truth values, or of numbers without units or grouping."""
    is_odd = _is_no_number if kind == "number" else _is_no_truth
    hopeful = among.copy()
    for at in np.flatnonzero(among).tolist():
        top = (block.cells[at * block.height] or "").strip()
        hopeful[at] = top.lower() in PLACEHOLDERS or bool(_LOOKS[kind].fullmatch(top))
    if not hopeful.any():
        return None
    block = Block(tidy(block.only(hopeful).cells), int(hopeful.sum()))
    plain, absent, commas = _sort_out(block, is_odd, kind)
    placeholders: list[list[str]] = [[] for _ in plain]
    if len(absent):
        found = pl.DataFrame({"column": absent // block.height, "word": block.cells[absent]})
        for column, word in found.unique(maintain_order=True).rows():
            placeholders[column].append(word)
        block = Block(block.cells.clone().scatter(absent, None), block.width)
    plain &= block.first(_holds(r"\."), commas) == NONE
    if not plain.any():
        return None
    block = block.only(plain)
    facts = {}
    if kind == "number":
        facts = _number_facts(block, commas[plain], plain[plain]) | {("code",): _first_code(block)}
    kept = [placeholders[at] for at in np.flatnonzero(plain)]
    return PlainColumns(np.flatnonzero(hopeful)[plain], block, kept, facts)


def _is_no_number(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Float64, strict=False).is_nan().fill_null(True) & cells.is_not_null()


def _is_no_truth(cells: pl.Series) -> pl.Series:
    return ~cells.is_in(["true", "false", "True", "False", "TRUE", "FALSE"]).fill_null(True)


def _sort_out(
    block: Block, is_odd: Callable[[pl.Series], pl.Series], kind: str
) -> tuple[Mask, Indices, Mask]:
    """Return which columns are plain, which cells are placeholders, and which have commas."""
    plain, commas = np.ones(block.width, bool), np.zeros(block.width, bool)
    odd = np.flatnonzero(is_odd(block.cells).to_numpy())
    if not len(odd):
        return plain, odd, commas
    cells, columns = block.cells.gather(odd).alias("cell"), odd // block.height
    absent = cells.str.to_lowercase().is_in(list(PLACEHOLDERS)).to_numpy()
    unfit = ~absent
    if kind == "number" and unfit.any():
        commas[columns[unfit]] = True
        unfit &= is_odd(cells.str.replace(",", ".", literal=True)).to_numpy()
    plain[columns[unfit]] = False
    return plain, odd[absent], commas & plain


def _holds(pattern: str, unless: str | None = None) -> pl.Expr:
    found = CELL.str.contains(pattern)
    return found if unless is None else found & ~CELL.str.contains(unless)


def _first_code(block: Block) -> Indices:
    cells = block.cells  # A code begins with 0 and a digit, or with a plus. Comparing is quicker.
    suspect = ((cells >= "00") & (cells < "1") | (cells < ",")).any()
    return block.first(_holds(CODE), np.full(block.width, suspect))


def _number_facts(block: Block, commas: Mask, maybe_floats: Mask) -> dict[Fact, Indices]:
    everywhere = np.ones(block.width, bool)
    no_int64 = block.first(
        CELL.cast(pl.Int64, strict=False).is_null() & CELL.is_not_null(), maybe_floats
    )
    floats = no_int64 != NONE
    thousands = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}([eE].*)?$"
    unfit = block.first(_holds("[.,]", thousands), floats)  # With the other decimal mark.
    fraction = block.first(_holds(".", WHOLE), floats)
    other_fraction = block.first(_holds("[eEiI]"), floats & (unfit == NONE))
    clues = grouping_clues(CELL).items()
    return {
        **{(clue,): block.first(holds, unfit == NONE) for clue, holds in clues},
        ("no unit",): block.first(_holds(".", rf"^[-+]?0([eE].*)?$|{INFINITY}"), everywhere),
        ("differ", ".", ","): block.first(_holds("[.,]"), floats),
        ("unfit", "."): np.where(commas, unfit, NONE),
        ("unfit", ","): np.where(commas, NONE, unfit),
        ("fraction", "."): np.where(commas, other_fraction, fraction),
        ("fraction", ","): np.where(commas, fraction, other_fraction),
        ("too long",): block.first(
            is_too_long(CELL), floats & ((fraction == NONE) | (unfit == NONE))
        ),
    }
