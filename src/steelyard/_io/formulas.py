"""Keep text that looks like a formula from being run when a spreadsheet opens a CSV file.

Such text is written after an apostrophe, which reading takes off again.
"""

import polars as pl

_FORMULA = r"^'*\s*(?:=\s*\S|[-+@].*[^-+\s])"
_SIGNED_NUMBER = r"^\s*[-+]\p{Sc}?[0-9.,\s]*(?:[eE][-+]?[0-9]+)?\s*[%\p{Sc}]?\s*$"


def _is_formula(cells: pl.Series) -> pl.Series:
    return (cells.str.contains(f"(?s){_FORMULA}") & ~cells.str.contains(_SIGNED_NUMBER)).fill_null(
        False
    )


def guard(cells: pl.Series, *, already_guarded: bool = False) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    With `already_guarded`, a cell that begins with one does not get another.
    """
    # Comparing first characters clears most columns far sooner than the pattern does.
    if not ((cells < "0") | ((cells >= "=") & (cells < "A")) | (cells >= "\x80")).any():
        return cells
    risky = _is_formula(cells)
    if already_guarded:
        risky &= ~cells.str.starts_with("'").fill_null(False)
    return ("'" + cells).zip_with(risky, cells).alias(cells.name) if risky.any() else cells


def unguard(cells: pl.Series) -> pl.Series:
    marked = cells.str.starts_with("'")
    if not marked.any():
        return cells
    bare = cells.str.slice(1)
    return bare.zip_with(marked.fill_null(False) & _is_formula(bare), cells)
