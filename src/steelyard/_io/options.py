"""One override for each guess that the readers make."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from steelyard._core.params import did_you_mean
from steelyard._io.cells.column_format import DATE_ORDERS
from steelyard.exceptions import DataError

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
        _check_choice("--format", self.format, FORMATS)
        _check_choice("--quote", self.quote, ('"', "'", "none"))
        _check_choice("--decimal", self.decimal, (".", ","))
        _check_choice("--date-order", self.date_order, DATE_ORDERS)
        for kind in self.types.values():
            _check_choice("The TYPE in --type COL=TYPE", kind, TYPES)
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in "\r\n\"'"):
            raise DataError(
                f"--delimiter must be one character other than a quote or a line end, or one of "
                f"{', '.join(DELIMITER_NAMES.values())}, but is {self.delimiter!r}."
            )
        if self.skip_rows is not None and not (
            isinstance(self.skip_rows, int) and self.skip_rows >= 0
        ):
            raise DataError(f"--skip-rows must be 0 or more, but is {self.skip_rows!r}.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise DataError(
                    f"--encoding {self.encoding!r} is not a known text encoding. "
                    "Common ones are utf-8, utf-16, cp1252, gbk and big5."
                ) from None


def _check_choice(flag: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise DataError(
            f"{flag} must be one of {', '.join(map(repr, choices))}, but is {value!r}."
            + did_you_mean(value, choices)
        )
