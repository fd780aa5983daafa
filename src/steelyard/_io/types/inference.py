"""Choose each column's format, settle what is ambiguous, and say what was decided."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import polars as pl

from steelyard._core.personal import may_be_personal
from steelyard._core.words import listed, shown
from steelyard._io.cells.column_format import ColumnFormat
from steelyard._io.cells.dates import date_pattern, last_year_of, written_zone
from steelyard._io.cells.numbers import signs_of
from steelyard._io.cells.parsing import NOUNS, parse_column, unfit_error, unfit_remedy
from steelyard._io.cells.spellings import missing_words, name_key
from steelyard._io.options import ReadOptions, advice
from steelyard._io.raw_table import ReadLog
from steelyard._io.types.blocks import Block
from steelyard._io.types.survey import (
    KINDS,
    NEARLY_ALL,
    READINGS,
    ColumnSurvey,
    Example,
    survey_columns,
)
from steelyard.exceptions import DataError, Remedy

_ASSUMPTIONS = {
    ",": "Numbers have a decimal comma",
    "dmy": "Dates are day first",
    "mdy": "Dates are month first",
    "ymd": "Dates are year first",
}


@dataclass(frozen=True)
class TypeHints:
    """What is known of a table's types from outside its cells."""

    options: ReadOptions
    wanted: Mapping[str, str]  # By `--type`, by the file or by a model.
    forced: Collection[str]  # Those by `--type`.
    stored_typed: Collection[str]  # Columns that were turned into text, with decimal points.
    delimiter: str | None
    usual: Collection[str]  # Decimal marks and orders of dates that earlier files had.
    last_years: Mapping[str, int] = field(default_factory=dict)  # A model's, by `name_key`.


def infer_formats(
    surveys: Mapping[str, ColumnSurvey], hints: TypeHints, log: ReadLog
) -> dict[str, ColumnFormat]:
    choices = {name: _candidates(name, survey, hints, log) for name, survey in surveys.items()}
    proven = {next(iter(forms)) for forms in choices.values() if len(forms) == 1}
    formats, said = {}, defaultdict[str, list[str]](list)
    for name, forms in choices.items():
        form = forms[_settle(name, forms, surveys[name], proven, hints, log)]
        if form.type in ("date", "datetime"):
            form = replace(form, last_year=hints.last_years.get(name_key(name), last_year_of(name)))
        for decision in _decisions(form, surveys[name]):
            said[decision].append(name)
        missing = (*form.missing, *hints.options.missing)
        formats[name] = replace(form, missing=missing, forced=name in hints.forced)
    log.notes += [f"{decision} in {listed(names)}." for decision, names in said.items()]
    return formats


def infer_format(cells: pl.Series, wanted: str, usual: str) -> ColumnFormat | None:
    """Infer the format of one column, or None if none fits. `usual` settles any ambiguity."""
    (survey,) = survey_columns(Block(cells, 1), [wanted], [], "row {}".format, guarded=False)
    hints = TypeHints(ReadOptions(), {"": wanted}, (), (), None, [usual])
    try:
        return infer_formats({"": survey}, hints, ReadLog())[""]
    except DataError:
        return None


def infer_date_order(cells: pl.Series, usual: str = "") -> str:
    """Return the order of day, month and year that a whole column shows, or "" if it shows none."""
    found = infer_format(cells, "datetime", usual)
    return "" if found is None else found.date_order


def _candidates(
    name: str, survey: ColumnSurvey, hints: TypeHints, log: ReadLog
) -> dict[str, ColumnFormat]:
    """Return the formats that every cell fits, by their decimal mark or date order."""
    wanted, facts = hints.wanted.get(name), survey.first
    if wanted == "text":
        return {"": ColumnFormat()}
    text = {"": ColumnFormat(missing=missing_words(survey.placeholders, survey.words))}
    if wanted == "numeric" and survey.n_fitting["boolean"] == survey.n_values > 0:
        kind = "boolean"
    elif wanted:
        kind = KINDS[wanted]
    else:
        kind = max(READINGS, key=lambda kind: survey.n_fitting[kind])
        if survey.n_fitting[kind] < max(1, NEARLY_ALL * survey.n_values):
            return text
        if kind == "number" and ("code",) in facts:
            return text
    if (
        kind == "date"
        and wanted in (None, "dated")
        and ("zone",) in facts
        and ("no zone",) in facts
    ):
        return text  # As one type, the times would no longer show which of them lack a zone.
    allowed = _allowed_readings(name, kind, survey, hints)
    readings = [key for key in allowed if ("unfit", key) not in facts]
    if not readings and wanted and kind == "date" and ("unfit", "serial") not in facts:
        readings = ["serial"]
    unfit = _stray_unit(survey) if kind == "number" and readings else None
    if not readings:  # Blame the first misfit of the reading that fitted the most rows.
        unfit = max((facts["unfit", key] for key in allowed), key=lambda cell: cell.row)
    if unfit is not None:
        if wanted:
            raise unfit_error(name, unfit.text, unfit.place, kind, unfit.row)
        hidden = may_be_personal(name, unfit.text)  # A report repeats the warning.
        cell = "the value" if hidden else shown(unfit.text)
        log.warn(
            "read_as_text",
            f"Column {shown(name)} was read as text, because {cell} on {unfit.place} "
            f"is not {NOUNS[kind]} spelled like the others.",
            None if hidden else unfit_remedy(name, unfit.text),
            name,
        )
        return text
    forms = {key: _format(kind, key, wanted, survey) for key in readings}
    if not wanted and ("too long",) in facts and ("fraction", readings[0]) not in facts:
        return text  # Whole numbers beyond 64 bits are identifiers, and floats would lose digits.
    rivals = readings if len(readings) > 1 else READINGS[kind]
    unfit_or_differing: list[tuple[str, ...]] = [("unfit", key) for key in rivals]
    unfit_or_differing += [("differ", *pair) for pair in combinations(rivals, 2)]
    if any(fact in facts for fact in unfit_or_differing):
        return forms
    return {"": replace(forms[readings[0]], decimal="", date_order="")}


def _allowed_readings(name: str, kind: str, survey: ColumnSurvey, hints: TypeHints) -> list[str]:
    if kind == "date":
        if hints.options.date_order:
            return [hints.options.date_order]
        # Years vary less than days do, so 24/01/31 may be led by its year.
        year_first = len(survey.values_of("leading")) < len(survey.values_of("trailing"))
        return ["dmy", "mdy", "ymd"] if year_first else ["dmy", "mdy"]
    decimal = "." if name in hints.stored_typed else hints.options.decimal
    return [decimal] if kind == "number" and decimal else list(READINGS[kind])


def _unit(survey: ColumnSurvey) -> str:
    return max(survey.values_of("unit"), key=lambda unit: len(signs_of(unit)), default="|")


def _stray_unit(survey: ColumnSurvey) -> Example | None:
    """Find a cell in another unit than the rest, such as € among $, or 5 among percentages."""
    signs = signs_of(_unit(survey))
    for unit in survey.values_of("unit"):
        if not signs_of(unit) <= signs:
            return survey.first["unit", unit]
    return survey.first.get(("no unit",)) if "%" in signs else None


def _format(kind: str, key: str, wanted: str | None, survey: ColumnSurvey) -> ColumnFormat:
    facts, missing = survey.first, survey.placeholders
    if kind == "boolean":
        return ColumnFormat(kind, missing)
    if kind == "number":
        whole = survey.n_values and ("fraction", key) not in facts and ("too long",) not in facts
        if wanted == "integer" or (whole and wanted != "number"):
            kind = "integer"
        prefix, suffix = _unit(survey).split("|")
        return ColumnFormat(kind, missing, decimal=key, prefix=prefix, suffix=suffix)
    if wanted != "date" and (wanted == "datetime" or key == "serial" or ("time",) in facts):
        kind = "datetime"
    form = ColumnFormat(kind, missing, date_order=key)
    if ("zone",) in facts:
        examples = [facts["offset", each].text for each in survey.values_of("offset")]
        form = replace(form, zone=written_zone(pl.Series(examples, dtype=pl.String), key) or "UTC")
    if key == "serial" or not survey.n_values:
        return form
    pattern = date_pattern(facts["value",].text, key)
    return replace(form, date_pattern=pattern, before_time="T" if ("T",) in facts else " ")


def _settle(
    name: str,
    forms: dict[str, ColumnFormat],
    survey: ColumnSurvey,
    proven: set[str],
    hints: TypeHints,
    log: ReadLog,
) -> str:
    """Choose among a column's formats by what the other columns prove, or ask."""
    keys, is_date = list(forms), "." not in forms
    if len(keys) == 1:
        return keys[0]
    supported = [key for key in keys if key in proven]
    hundreds, padded = ("hundreds",) in survey.first, ("padded",) in survey.first
    dotted = not is_date and "," not in survey.first["differ", ".", ","].text
    grouped = dotted and hundreds and padded  # As 1.200 is beside 950.
    contradicted = (supported == [","] and hints.delimiter == ",") or (
        supported == ["."] and grouped
    )
    if len(supported) == 1 and not contradicted:
        return supported[0]
    if (
        len(usual := [key for key in keys if key in hints.usual and key != "."]) == 1
        and not supported
    ):
        log.warn(
            "read_as_before",
            f"Column {shown(name)} can be read in two ways, and was read as earlier rows were: "
            f"{_ASSUMPTIONS[usual[0]].lower()}.",
            advice("If that is wrong, give {}.", "date_order" if is_date else "decimal"),
            name,
        )
        return usual[0]
    pair = next(pair for pair in combinations(keys, 2) if ("differ", *pair) in survey.first)
    cell = survey.first["differ", *pair]
    loose = {} if is_date else {"type": "number"}
    one, other = (parse_column(pl.Series([cell.text]), replace(forms[k], **loose))[0] for k in pair)  # type: ignore[arg-type]
    found = f"{shown(cell.text)} on {cell.place} of column {shown(name)}"
    if is_date:
        raise ambiguity_error(f"The date {found} may be {one} or {other}.", keys, name, cell.row)
    if grouped and not supported and hints.delimiter != ",":
        return ","
    maybe_grouped = dotted and (hundreds or (padded and ("tens",) in survey.first))
    if "," not in proven and hints.delimiter != ";" and not grouped:
        if dotted and (not maybe_grouped or "." in hints.usual):
            return "."
        if not dotted and hints.delimiter == ",":
            log.notes.append(f"Commas mark thousands, as in {found}.")
            return "."
    text = f"The number {found} may be {one:.15g} or {other:.15g}."
    raise ambiguity_error(text, keys, name, cell.row)


def ambiguity_error(text: str, conventions: Collection[str], column: str, row: int) -> DataError:
    """Return the error that asks the user to choose among decimal marks or date orders."""
    option, flag = (
        ("decimal", "--decimal {!r}") if "." in conventions else ("date_order", "--date-order {}")
    )
    remedy = Remedy(
        f"Pass {' or '.join(f'{option}={key!r}' for key in conventions)} in ReadOptions.",
        f"Give {' or '.join(map(flag.format, conventions))}.",
    )
    return DataError(text, code="ambiguous_value", column=column, row=row, remedy=remedy)


def _decisions(form: ColumnFormat, survey: ColumnSurvey) -> list[str]:
    key = form.decimal or form.date_order
    decisions = [_ASSUMPTIONS[key]] if key in _ASSUMPTIONS else []
    decisions += [f"{shown(word)} means missing" for word in form.missing]
    if form.suffix.endswith("%"):
        decisions.append("Percentages are fractions (12% is 0.12)")
    elif unit := (form.prefix + form.suffix).strip():
        decisions.append(f"The sign {shown(unit)} is left off the numbers")
    if form.zone:
        in_utc = form.zone == "UTC"
        decisions.append("Times are converted to UTC" if in_utc else f"Times follow {form.zone}")
    top = survey.first.get(("value",))
    if form.type in ("date", "datetime") and top and not re.search(r"\d{4}", top.text):
        decisions.append(f"Two-digit years are {form.last_year - 99} to {form.last_year}")
    if form.type == "text":
        if "NA" in survey.placeholders and "NA" not in form.missing:
            decisions.append("'NA' is a value (--missing NA makes it missing)")
        if ("code",) in survey.first or ("too long",) in survey.first:
            decisions.append("Digits are kept as text")
    return decisions
