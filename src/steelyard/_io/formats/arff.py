"""Read Weka's ARFF, and KEEL's dialect of it, which adds ranges and names the target."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl

from steelyard._core.words import counted, shown
from steelyard._io import limits
from steelyard._io.cells.column_format import first_true
from steelyard._io.formats.grid import grid_of
from steelyard._io.formats.records import NumberedRow
from steelyard._io.names import find_column, unique_names
from steelyard._io.options import advice
from steelyard._io.raw_table import RawTable, ReadLog
from steelyard.exceptions import DataError

_TOKEN = re.compile(r"'((?:[^']|'')*)'|([A-Za-z])\2*|.")
_DIRECTIVES = dict(zip("yMLdDHhmsSaEZXz", "YmmdjHIMSfpazzz", strict=True))
_BY_LENGTH = {"yy": "y", "MMM": "b", "MMMM": "B", "LLL": "b", "LLLL": "B", "EEEE": "A"}

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)")
_CELL = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,%]*+)\s*+(,|%.*|$)""")
_SPARSE_INDEX = re.compile(r"\s*([0-9]{1,9})\s")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_MISSING = ("?", "<null>")


def parse_java_dates(cells: pl.Series, pattern: str) -> pl.Series:
    """Parse dates by a Java pattern. A misfit is null, as all are if the pattern is unsupported."""
    form, found = _strptime_format(pattern), {}
    for cell in cells.drop_nulls().unique() if re.search("%[yY]", form) else ():
        with suppress(ValueError, re.error):
            text = re.sub(r"(?:UTC|GMT)(?=[-+])", "", cell) if "%z" in form else cell
            moment = datetime.strptime(re.sub("UTC|GMT", "Z", text) if "%z" in form else text, form)
            found[cell] = moment.astimezone(UTC) if moment.tzinfo else moment
    dtype = pl.Datetime("us", "UTC" if "%z" in form else None)
    moments = pl.Series(cells.name, [found.get(cell) for cell in cells], dtype)
    return moments if re.search("%[HIMSz]", form) else moments.cast(pl.Date)


def _strptime_format(pattern: str) -> str:
    def translated(token: re.Match[str]) -> str:
        if token[2]:  # No directive is called !, so nothing fits it.
            return "%" + (_BY_LENGTH.get(token[0]) or _DIRECTIVES.get(token[2], "!"))
        literal = token[0] if token[1] is None else token[1].replace("''", "'") or "'"
        return literal.replace("%", "%%")

    return _TOKEN.sub(translated, pattern)


@dataclass
class _Attribute:
    name: str
    kind: str
    categories: list[str] = field(default_factory=list)
    date_pattern: str = ""


def read_arff(text: str, first_line: int, kind: str, log: ReadLog) -> RawTable:
    stripped = enumerate((line.strip() for line in text.split("\n")), first_line)
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    attributes, outputs = _read_header(lines)
    grid = grid_of(_records(lines, attributes))
    if grid.cells.is_empty():
        raise DataError("There are no rows after @data. Export the file again.")
    names = unique_names([attribute.name for attribute in attributes], log)
    grid.cells.columns = names
    frame = grid.cells.select(pl.all().replace("", None))
    declared = {name: a.kind for name, a in zip(names, attributes, strict=True) if a.kind}
    for name, attribute in zip(names, attributes, strict=True):
        if attribute.date_pattern:
            moments = parse_java_dates(frame[name], attribute.date_pattern)
            if (row := first_true(moments.is_null() & frame[name].is_not_null())) is None:
                frame = frame.with_columns(moments)
                continue
            declared[name] = "text"
            log.warn(
                "read_as_text",
                f"Column {shown(name)} was read as text, because {shown(frame[name][row])} on "
                f"{grid.place(row)} cannot be read as a date by {shown(attribute.date_pattern)}.",
                advice(
                    "Correct it, or give {} to have the order detected.",
                    ("types", {name: "datetime"}),
                ),
                name,
            )
    target = find_column(outputs[0], names) if len(outputs) == 1 else None
    log.notes.insert(0, f"Read as {'KEEL' if outputs else kind.upper()}, with its declared types.")
    return RawTable(
        frame, grid.lines, declared_types=declared, declared_target=target, decimal_points=True
    )


def _read_header(lines: Iterator[tuple[int, str]]) -> tuple[list[_Attribute], list[str]]:
    attributes: list[_Attribute] = []
    outputs: list[str] = []
    for number, line in lines:
        keyword, *rest = line.split(None, 1)
        keyword = keyword.lower()
        if keyword == "@data" and attributes and (not rest or rest[0].startswith("%")):
            return attributes, outputs
        if match := _ATTRIBUTE.fullmatch(line):
            attributes.append(_attribute(_unquoted(match[1]), match[2], number))
            limits.check_shape(0, len(attributes))
        elif keyword in ("@output", "@outputs") and rest:
            outputs = _split(rest[0], number)
        elif keyword not in ("@relation", "@input", "@inputs"):
            raise DataError(
                f"Line {number} holds {shown(line)}, where '@attribute NAME TYPE' or, after "
                "those, '@data' was expected.",
                code="not_in_format",
                remedy=advice("Correct it, or give {}.", "format"),
            )
    raise DataError(
        "The file has no @data line.",
        code="not_in_format",
        remedy=advice("Add it above the rows, or give {}.", "format"),
    )


def _attribute(name: str, declaration: str, line: int) -> _Attribute:
    if declaration.startswith("{") and "}" in declaration:
        return _Attribute(name, "text", _split(declaration[1 : declaration.rindex("}")], line))
    word = re.split(r"[\s\[%]", declaration)[0].lower()
    # Weka treats its three numeric types alike, and files do put fractions under "integer".
    kinds = dict.fromkeys(("numeric", "real", "integer"), "numeric") | {
        "string": "text",
        "date": "",
    }
    if word not in kinds:
        raise DataError(
            f"The attribute {shown(name)} on line {line} has the type {shown(declaration)}. "
            "Declare it as numeric, string, date or a list of values in braces."
        )
    pattern = re.match(rf"(?i)date\s+({_QUOTED}|[^%]+)", declaration)
    return _Attribute(
        name, kinds[word], date_pattern=_unquoted(pattern[1].strip()) if pattern else ""
    )


def _records(
    lines: Iterator[tuple[int, str]], attributes: list[_Attribute]
) -> Iterator[NumberedRow]:
    # An entry left out of a sparse row is zero, which for a category means the first one.
    zeros = [
        a.categories[0] if a.categories else "0" if a.kind == "numeric" else "" for a in attributes
    ]
    for count, (number, line) in enumerate(lines, 1):
        if line.startswith("{") and line.endswith("}"):
            limits.check_shape(count, len(attributes), sparse=True)
            cells = _sparse(line[1:-1], zeros, number)
        else:
            cells = _split(line, number)
        if len(cells) == len(attributes) + 1 and line.endswith(","):
            cells.pop()
        if len(cells) != len(attributes):
            raise DataError(
                f"Line {number} has {counted(len(cells), 'value')}, but the header declares "
                f"{counted(len(attributes), 'attribute')}. Complete the row, quote values that "
                "hold commas, and remove any row weight."
            )
        yield number, cells


def _sparse(entries: str, zeros: list[str], line: int) -> list[str]:
    cells, position, entries = list(zeros), 0, entries.rstrip()
    while position < len(entries):
        index = _SPARSE_INDEX.match(entries, position)
        value = _CELL.match(entries, index.end()) if index else None
        if not index or not value or int(index[1]) >= len(cells) or re.match(r"[^'\"]*}", value[1]):
            raise DataError(
                f"Line {line} holds {shown(entries[position:])}, where an index from 0 to "
                f"{len(cells) - 1} and a value were expected. Correct it."
            )
        cells[int(index[1])], position = _value(value[1]), value.end()
    return cells


def _split(text: str, line: int) -> list[str]:
    if not re.search("['\"%]", text):
        return [_value(cell) for cell in text.split("," if "," in text else "\t")]
    cells, position = [], 0
    while match := _CELL.match(text, position):
        cells.append(_value(match[1]))
        if match[2] != ",":
            return cells
        position = match.end()
    raise DataError(f"A quote on line {line} is not closed at the end of its value. Close it.")


def _value(cell: str) -> str:
    cell = cell.strip()
    return "" if cell in _MISSING else _unquoted(cell)


def _unquoted(cell: str) -> str:
    if not cell.startswith(("'", '"')):
        return cell
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
