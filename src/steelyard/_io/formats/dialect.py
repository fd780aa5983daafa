"""Find the delimiter and the quote of a text table from its first lines."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from itertools import islice

from steelyard._io.formats.records import BadQuoteError, Dialect, split_records
from steelyard._io.options import ReadOptions

# Rarest in ordinary text first, which settles ties.
_DELIMITERS = ("\t", "\x01", ";", "|", ",")
_SAMPLE_CHARACTERS = 2**20
_SAMPLE_RECORDS = 300
# No line holds it, so each line is one cell.
ONE_COLUMN = "\x1f"


def find_dialect(text: str, options: ReadOptions, declared: str | None) -> Dialect:
    end = text.find("\n", _SAMPLE_CHARACTERS)
    sample = text if end < 0 else text[: end + 1]
    delimiter = options.delimiter or declared or ("\t" if options.format == "tsv" else None)
    quote = {"none": "", None: _find_quote(sample)}.get(options.quote, options.quote or "")
    return Dialect(delimiter or _find_delimiter(sample, quote), quote)


def _find_quote(sample: str) -> str:
    lines = [line for line in sample.split("\n", _SAMPLE_RECORDS)[:_SAMPLE_RECORDS] if line.strip()]
    if any(re.search(r'(^|[,;\t|]) ?"', line) for line in lines):
        return '"'
    single = sum(bool(re.search(r"(^|[,;\t|]) ?'[^']*'([,;\t|]|\r?$)", line)) for line in lines)
    return "'" if single > len(lines) / 2 else '"'


def _find_delimiter(sample: str, quote: str) -> str:
    splits = {mark: _split(sample, Dialect(mark, quote)) for mark in _DELIMITERS if mark in sample}
    fits = {mark: _fit(rows) for mark, rows in splits.items()}
    best = max(fits, key=lambda mark: fits[mark][0], default=",")
    share, width = fits.get(best, (0.0, 1))
    if best != "," and "," in fits and fits[","][0] == share and fits[","][1] > width:
        # Both split evenly. The commas are delimiters unless they sit in numbers or in prose.
        cells = [cell for row in splits[best] for cell in row]
        if any(re.search(r"(?<!\d),(?! )|,(?![\d ])", cell) for cell in cells):
            best = ","
    if share < 1:
        spaced = _split(sample, Dialect(" ", quote))
        numeric = any(re.fullmatch(r"[-+]?[\d.]+", cell) for row in spaced[-3:] for cell in row)
        if numeric and share < 0.5 and _fit(spaced)[0] > 0.8:
            return " "
    rows = splits.get(best, [])
    if rows and len(rows[0]) == 1 and (share < 0.5 or _are_decimal_commas(best, rows[1:])):
        return ONE_COLUMN
    return best


def _split(sample: str, dialect: Dialect) -> list[list[str]]:
    def filled(dialect: Dialect) -> tuple[list[list[str]], bool]:
        rows: list[list[str]] = []
        with suppress(BadQuoteError):
            for _, cells in islice(split_records(sample, dialect), _SAMPLE_RECORDS):
                if len(cells) > 1 or (cells[0].strip() and not cells[0].startswith("#")):
                    rows.append(cells)
            return rows, True
        return rows, False

    rows, complete = filled(dialect)
    if complete or len(rows) > 20:
        return rows
    # Broken quoting is reported later. Here it only counts against this delimiter.
    return [*filled(Dialect(dialect.delimiter, ""))[0], [""]]


def _fit(rows: list[list[str]]) -> tuple[float, int]:
    """Return the share of rows that have the commonest width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0, 1
    width, count = widths.most_common(1)[0]
    return count / len(rows), width


def _are_decimal_commas(delimiter: str, rows: list[list[str]]) -> bool:
    return delimiter == "," and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row)) for row in rows)
