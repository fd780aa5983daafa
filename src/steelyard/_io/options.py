"""One override for each guess that the readers make."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from steelyard._core.params import did_you_mean
from steelyard._io.cells.column_format import DATE_ORDERS, type_flag
from steelyard.exceptions import DataError, Remedy

FORMATS = ("csv", "tsv", "parquet", "xlsx", "xls", "jsonl", "arff", "keel", "libsvm")
TYPES = ("integer", "number", "boolean", "date", "datetime", "text")
DELIMITER_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space"}

_ALIASES = {
    "format": {"excel": "xlsx", "json": "jsonl", "ndjson": "jsonl", "svmlight": "libsvm"},
    "delimiter": {name: mark for mark, name in DELIMITER_NAMES.items()} | {"\\t": "\t"},
    "decimal": {"point": ".", "dot": ".", "comma": ","},
    "date_order": {"day-first": "dmy", "month-first": "mdy", "year-first": "ymd"},
}
_TYPE_ALIASES = {
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "str": "text",
    "string": "text",
    "category": "text",
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Whatever is left at its default is detected.

    Parameters
    ----------
    format : {"csv", "tsv", "parquet", "xlsx", "xls", "jsonl", "arff", "keel", "libsvm"}
    encoding : str
        Any text encoding that Python knows, such as "cp1252", "gbk" or "big5".
    delimiter : str
        One character, or "comma", "semicolon", "tab", "pipe" or "space".
    quote : {'"', "'", "none"}
        The mark around cells that hold the delimiter.
    header : bool
        Whether the first row of the table holds the column names.
    skip_rows : int
        Lines above the table. With 0, rows of units and totals are also kept as data.
    decimal : {".", ","}
    date_order : {"dmy", "mdy", "ymd"}
        How to read a date such as 01/02/03.
    sheet : str or int
        A sheet's name, or its position counted from 1.
    types : mapping
        Column name to "integer", "number", "boolean", "date", "datetime" or "text".
    missing : sequence of str
        More spellings of a missing value, in every column.
    """

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | int | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, aliases in _ALIASES.items():
            if (value := getattr(self, name)) is not None:
                value = str(value) if len(str(value)) == 1 else str(value).lower()
                object.__setattr__(self, name, aliases.get(value, value))
        types = {
            column: _TYPE_ALIASES.get(str(kind).lower(), str(kind).lower())
            for column, kind in (self.types or {}).items()
        }
        missing = [self.missing] if isinstance(self.missing, str) else self.missing or ()
        object.__setattr__(self, "types", types)
        object.__setattr__(self, "missing", tuple(str(word).strip() for word in missing))
        self._check()

    def _check(self) -> None:
        _check_choice("format", self.format, FORMATS)
        _check_choice("quote", self.quote, ('"', "'", "none"))
        _check_choice("decimal", self.decimal, (".", ","))
        _check_choice("date_order", self.date_order, DATE_ORDERS)
        for kind in self.types.values():
            _check_choice("types", kind, TYPES)
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in "\r\n\"'"):
            names = ", ".join(DELIMITER_NAMES.values())
            allowed = f"one character other than a quote or a line end, or one of {names}"
            raise _invalid("delimiter", self.delimiter, allowed)
        if self.skip_rows is not None and not (
            isinstance(self.skip_rows, int) and self.skip_rows >= 0
        ):
            raise _invalid("skip_rows", self.skip_rows, "0 or more")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                allowed = "a known text encoding, such as utf-8, utf-16, cp1252, gbk or big5"
                raise _invalid("encoding", self.encoding, allowed) from None


class EveryRow(ReadOptions):
    """Options for a table whose rows are all written out again, so that none may be guessed away.

    A row of empty cells is then kept, and one that is only probably no data is refused.
    """


def advice(template: str, *options: str | tuple[str, Any]) -> Remedy:
    """Word a remedy for both interfaces. Each {} is an option of `ReadOptions`, with any value."""
    python, flags = [], []
    for option in options:
        name, value = (option, ...) if isinstance(option, str) else option
        python.append(f"ReadOptions({name}={'...' if value is ... else repr(value)})")
        flag = "--type" if name == "types" else f"--{name.replace('_', '-')}"
        if isinstance(value, dict):
            flag = type_flag(*next(iter(value.items())))
        elif value is False:
            flag = f"--no-{name}"
        elif value is not True and value is not ...:
            flag += f" {value if str(value).isalnum() else repr(value)}"
        flags.append(flag)
    return Remedy(template.format(*python), template.format(*flags))


def _check_choice(option: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        allowed = f"one of {', '.join(map(repr, choices))}"
        raise _invalid(option, value, allowed, did_you_mean(value, choices))


def _invalid(option: str, value: object, allowed: str, hint: str = "") -> DataError:
    return DataError(
        f"A file cannot be read with {value!r}.{hint}",
        code="invalid_read_option",
        remedy=advice(f"{{}} must be {allowed}.", option),
    )
