"""The terms of a scorecard or an equation as CASE expressions on the columns of the table `t`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import ceil, isfinite

import numpy as np

from steelyard._evaluation.periods import DAY
from steelyard._features.bands import as_float32
from steelyard._features.categories import CategoryContract, spelled
from steelyard._features.durations import HOUR
from steelyard._features.encoders import LIMIT, MISSING_CODE
from steelyard._features.fields import Field
from steelyard._features.numbers import NumberContract, numeric_marks
from steelyard._features.schema import Schema
from steelyard._features.times import zone_of
from steelyard._io.cells.zones import clock_changes
from steelyard._model.export.dialects import Dialect
from steelyard._model.export.spellings import codes_of, listed_spellings
from steelyard._model.export.sql_text import (
    case,
    exact_literal,
    fails,
    identifier,
    is_among,
    literal,
)
from steelyard._model.formula import Band, Curve, Term

_CYCLES = {"hour": 24, "weekday": 7}
Branch = tuple[str, Band | None]  # A condition, and the band of the rows that meet it.


def column(name: str) -> str:
    """Qualify a column with its table, or SQLite would take an absent one for a string."""
    return f"t.{identifier(name)}"


def as_number(name: str) -> str:
    return f"CAST({column(name)} AS DOUBLE PRECISION)"


def no_number_tests(name: str, dialect: Dialect) -> list[str]:
    """Test for text that is no number, since SQLite would cast '2024-01-31' to 2024."""
    return [] if dialect.no_number is None else [dialect.no_number.format(column(name))]


def term_log_odds(term: Term, schema: Schema, dialect: Dialect) -> list[str]:
    """Return a term's CASE expression for each of the scorecard's classes."""
    field = schema.inputs[term.input]
    if isinstance(field.contract, CategoryContract):
        branches, last = (
            list(_categories(term, field.contract, schema.missing, dialect)),
            term.other,
        )
    else:
        branches, last = list(_ranges(term, field, schema.missing, dialect)), term.bands[-1]

    def value(band: Band | None, at: int) -> str:
        return "NULL" if band is None else literal(band.log_odds[at])

    def otherwise(at: int) -> str:
        if term.measure not in _CYCLES or not zone_of(field.contract):
            return value(last, at)
        # A zone's clock is a long expression, so it is written once and not for each band.
        whens = (
            f"WHEN {place} THEN {value(band, at)}"
            for band in term.bands
            for place in range(ceil(band.low or 0), ceil(band.high or _CYCLES[term.measure]))
        )
        clock = _on_the_clock(as_number(term.column), zone_of(field.contract))
        return f"CASE {_measured(clock, term.measure)} {' '.join(whens)} END"

    return [
        case([(condition, value(band, at)) for condition, band in branches], otherwise(at))
        for at in range(len(term.missing.log_odds))
    ]


def standardised(term: Term, curve: Curve, schema: Schema, dialect: Dialect) -> str:
    """Return a curve's column as the model encodes it: within its limits, and 0 if missing."""
    branches = [
        (condition, "NULL" if band is None else "0e0")
        for condition, band in _ranges(term, schema.inputs[term.input], schema.missing, dialect)
        if band is None or band is term.missing
    ]
    x = as_number(term.column) + ("" if curve.unit == 1 else f" / {literal(float(curve.unit))}")
    for sign, given, widest in (("<", curve.low, -LIMIT), (">", curve.high, LIMIT)):
        limit = curve.reference + widest * curve.scale if given is None else given
        held = (limit - curve.reference) / curve.scale
        branches.append((f"{x} {sign} {literal(limit)}", literal(held)))
    return case(branches, f"({x} - {literal(curve.reference)}) / {literal(curve.scale)}")


def curve_value(curve: Curve, standard: str) -> str:
    """Return a curve's x from its standardised value, rounded as the model's float32 is.

    Without the rounding, rows that are tied at a threshold could fall on its other side. SQLite has
    no float32, so this is Veltkamp's splitting.
    """
    wide = f"{standard} * {literal(2.0**29 + 1)}"
    return f"{literal(curve.reference)} + {literal(curve.scale)} * ({wide} - ({wide} - {standard}))"


def curve_log_odds(curve: Curve, x: str) -> list[str]:
    """Return a curve's log-odds at `x` for each class."""
    terms = [f"({x} - {literal(curve.reference)})"]
    for knot in curve.knots:
        past, last = f"({x} - {literal(knot)})", curve.knots[-1]
        branches, beyond = [(f"{x} <= {literal(knot)}", "0")], past
        if knot != last:
            branches.append((f"{x} < {literal(last)}", f"{past} * {past} * {past}"))
            beyond = literal((last - knot) ** 3)
        terms.append(case(branches, beyond))
    return [
        "\n  + ".join(f"{literal(b)} * {term}" for b, term in zip(own, terms, strict=True))
        for own in zip(*(each.log_odds for each in curve.coefficients), strict=True)
    ]


def _ranges(
    term: Term, field: Field, missing: tuple[str, ...], dialect: Dialect
) -> Iterator[Branch]:
    value, marks = as_number(term.column), []
    if isinstance(field.contract, NumberContract):
        marks = list(filter(isfinite, numeric_marks(missing)))
        # It may tell only 0 from 1.
        if not term.curve and all(band.high in (1, None) for band in term.bands):
            value = dialect.flag.format(column(term.column))
    yield from ((test, None) for test in no_number_tests(term.column, dialect))
    yield fails(f"abs({value}) < {dialect.infinity}"), term.missing  # NULL, NaN or infinite.
    if marks:
        yield is_among(value, marks), term.missing
    for band in term.special:
        assert band.code is not None
        yield is_among(value, sorted({band.code, as_float32(band.code)})), band
    if term.measure in _CYCLES and zone_of(field.contract):
        return
    for band in term.bands:
        if band.high is not None:
            yield f"{_measured(value, term.measure)} < {exact_literal(band.high)}", band


def _measured(value: str, measure: str) -> str:
    days = f"floor({value} / {DAY})"
    if measure == "hour":
        return f"floor({value} / {HOUR}) - 24 * {days}"
    return f"{days} + 3 - 7 * floor(({days} + 3) / 7e0)" if measure == "weekday" else value


def _on_the_clock(seconds: str, zone: str) -> str:
    """Add a zone's offset from the model's own table, since SQLite knows no zones."""
    changes, offsets = clock_changes(zone)
    whens = [
        f"WHEN {seconds} < {at:.0f} THEN {by:.0f}" for at, by in zip(changes, offsets, strict=False)
    ]
    offset = f"CASE {' '.join(whens)} ELSE {offsets[-1]:.0f} END" if whens else f"{offsets[0]:.0f}"
    return f"({seconds} + {offset})"


def _categories(
    term: Term, contract: CategoryContract, missing: tuple[str, ...], dialect: Dialect
) -> Iterator[Branch]:
    """Yield a categorical term's branches. Only ASCII is lowered, where the databases agree."""
    bands = {contract.codes[name]: band for band in term.bands for name in band.categories}
    if term.other is not None and term.missing.log_odds != term.other.log_odds:
        bands[MISSING_CODE] = term.missing
        yield f"{column(term.column)} IS NULL", term.missing
    listed, name = listed_spellings(contract, missing), column(term.column)
    text = f"trim(CAST({name} AS TEXT), ' ') COLLATE {dialect.bytewise}"
    fraction, lowered = dialect.fraction.format(name), dialect.lowered.format(text)
    compared: dict[str, dict[str | float, int]] = {fraction: {}, text: {}, lowered: {}}
    compared[fraction].update(_numbers(listed, contract, missing).items())
    for spelling, code in listed.items():
        if spelling.isascii() and not contract.keeps_case_of(spelling):
            compared[lowered][spelling.lower()] = code
        else:
            compared[text][spelling] = code
    for value, codes in compared.items():
        for band in dict.fromkeys(bands.values()):
            if options := [option for option, code in codes.items() if bands.get(code) is band]:
                yield is_among(value, options), band


def _numbers(
    spellings: Iterable[str], contract: CategoryContract, missing: tuple[str, ...]
) -> dict[float, int]:
    """Map numbers to codes, for a column whose text would be 0.10 or 1e+15 in the database."""
    numbers = []
    for spelling in spellings:
        with suppress(ValueError):
            numbers.append(float(spelling))
    numbers = [number for number in numbers if abs(number) < 2**53]  # Longer codes match as text.
    texts = list(map(spelled, numbers))
    codes = dict(zip(numbers, codes_of(contract, texts, missing), strict=True))
    # A float32 0.1 that was copied into a column of doubles is 0.10000000149 there.
    singles = {float(np.float32(number)): code for number, code in codes.items() if number % 1}
    return singles | codes
