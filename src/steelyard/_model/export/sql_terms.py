"""A scorecard's terms as CASE expressions on the columns of the table `t`."""

from __future__ import annotations

from collections.abc import Iterator
from math import isfinite

from steelyard._features.categories import CategoryContract
from steelyard._features.durations import DAY, HOUR
from steelyard._features.encoders import MISSING_CODE
from steelyard._features.numbers import NumberContract, numeric_marks
from steelyard._features.schema import Schema
from steelyard._model.export.spellings import listed_spellings
from steelyard._model.export.sql_text import case, identifier, is_among, literal
from steelyard._model.scorecard import Band, Term

Branch = tuple[str, Band | None]  # A condition, and the band of the rows that meet it.


def column(name: str) -> str:
    """Qualify a column with its table, or SQLite would take an absent one for a string."""
    return f"t.{identifier(name)}"


def as_number(name: str) -> str:
    return f"CAST({column(name)} AS DOUBLE)"


def is_no_number(name: str) -> str:
    """Test for text that is no number, since SQLite would cast '2024-01-31' to 2024."""
    return f"typeof({column(name)}) = 'text' AND {as_number(name)} <> {column(name)}"


def term_log_odds(term: Term, schema: Schema) -> list[str]:
    """Return a term's CASE expression for each of the scorecard's classes."""
    contract = schema.inputs[term.input].contract
    if isinstance(contract, CategoryContract):
        branches, last = list(_categories(term, contract, schema.missing)), term.other
    else:
        marks = numeric_marks(schema.missing) if isinstance(contract, NumberContract) else []
        branches, last = list(_ranges(term, list(filter(isfinite, marks)))), term.bands[-1]

    def value(band: Band | None, at: int) -> str:
        return "NULL" if band is None else literal(band.log_odds[at])

    return [
        case([(condition, value(band, at)) for condition, band in branches], value(last, at))
        for at in range(len(term.missing.log_odds))
    ]


def _ranges(term: Term, marks: list[float]) -> Iterator[Branch]:
    value = as_number(term.column)
    yield is_no_number(term.column), None
    yield f"(abs({value}) < 9e999) IS NOT TRUE", term.missing  # NULL, NaN or infinite.
    if marks:
        yield is_among(value, marks), term.missing
    if term.measure == "hour":
        value = f"(floor({value} / {HOUR}) % 24 + 24) % 24"
    elif term.measure == "weekday":
        value = f"(floor({value} / {DAY}) % 7 + 10) % 7"
    for band in term.bands:
        if band.high is not None:
            yield f"{value} < {literal(band.high)}", band


def _categories(
    term: Term, contract: CategoryContract, missing: tuple[str, ...]
) -> Iterator[Branch]:
    """Yield a categorical term's branches. Only ASCII is lowered, where the databases agree."""
    bands = {contract.codes[name]: band for band in term.bands for name in band.categories}
    if term.other is not None and term.missing.log_odds != term.other.log_odds:
        bands[MISSING_CODE] = term.missing
        yield f"{column(term.column)} IS NULL", term.missing
    exact: dict[Band, list[str]] = {band: [] for band in bands.values()}
    lowered: dict[Band, list[str]] = {band: [] for band in bands.values()}
    for text, code in listed_spellings(contract, missing).items():
        if code in bands:
            caseless = text.isascii() and not (contract.keeps_case and len(text) == 1)
            (lowered if caseless else exact)[bands[code]].append(text.lower() if caseless else text)
    value = f"trim(CAST({column(term.column)} AS TEXT), ' ')"
    for compared, spellings in ((value, exact), (f"lower({value})", lowered)):
        for band, texts in spellings.items():
            if texts:
                yield is_among(compared, dict.fromkeys(texts)), band
