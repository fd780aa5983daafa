"""Split delimited text into records, one at a time, whatever its quoting."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from steelyard._io.options import advice
from steelyard.exceptions import DataError

NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True)
class Dialect:
    """A delimiter and a quote. A space stands for any run of blanks, and "" for no quoting."""

    delimiter: str
    quote: str = '"'


class BadQuoteError(DataError):
    """A cell opens with a quote that does not close at the end of a cell."""


def with_newlines(text: str) -> str:
    """Turn the line ends of old Macs, and doubled ones, into newlines, except inside quotes."""
    if "\r" not in text or not re.search(r"\r(?!\n)", text):
        return text
    return re.sub(
        r'((?<![^,;\t|\r\n])"(?:[^"]++|"")*+"(?![^,;\t|\r\n]))|\r{0,2}\n|\r',
        lambda match: match[1] or "\n",
        text,
    )


def skip_lines(text: str, count: int) -> tuple[str, int]:
    """Return the text after `count` lines, and the number of its first line."""
    pieces = text.split("\n", min(count, len(text)))
    if len(pieces) <= count or not pieces[-1] or pieces[-1].isspace():
        raise DataError(
            f"Nothing is left after line {count}.",
            code="no_rows",
            remedy=advice("Check {}.", "skip_rows"),
        )
    return pieces[-1], count + 1


def split_records(text: str, dialect: Dialect, first_line: int = 1) -> Iterator[NumberedRow]:
    """Yield each record's line number and cells.

    Unlike the `csv` module, this accepts blanks around a quoted cell and still refuses a
    quote that never closes.
    """
    quote, spaced = dialect.quote, dialect.delimiter == " "
    cell_pattern = _cell_pattern(dialect) if quote else None
    position, line = 0, first_line
    while position < len(text):
        end = text.find("\n", position)
        end = len(text) if end < 0 else end
        content = text[position:end].removesuffix("\r")
        if cell_pattern is None or quote not in content or _is_comment(content, dialect):
            yield line, (content.split() or [""]) if spaced else content.split(dialect.delimiter)
            position, line = end + 1, line + 1
            continue
        start, cells = position, []
        while True:
            match = cell_pattern.match(text, position)
            if match is None:
                raise BadQuoteError(
                    f"A quote on line {line + text.count(chr(10), start, position)} is not closed "
                    "at the end of its cell.",
                    code="open_quote",
                    remedy=advice(
                        "Close it, double any quote inside the cell, or give {}.", ("quote", "none")
                    ),
                )
            quoted = match["quoted"]
            cells.append(match["bare"] if quoted is None else quoted.replace(quote * 2, quote))
            position = match.end()
            if match["last"] is not None:
                break
        yield line, cells
        line += text.count("\n", start, position)


def _is_comment(content: str, dialect: Dialect) -> bool:
    return content.startswith("#") and dialect.delimiter not in content


def _cell_pattern(dialect: Dialect) -> re.Pattern[str]:
    q = dialect.quote
    if dialect.delimiter == " ":
        d, lead, end = r" \t", r"[ \t]*+", r"(?:(?P<last>[ \t]*+\r?(?:\n|\Z))|[ \t]++)"
        trail = ""
    else:
        d = re.escape(dialect.delimiter)
        lead = trail = " *+"
        end = rf"(?:(?P<last>\r?(?:\n|\Z))|{d})"
    plain = rf"(?:[^{d}\r\n]|\r(?!\n|\Z))*+"
    quoted = rf"{lead}{q}(?P<quoted>(?:[^{q}]++|{q}{q})*+){q}{trail}"
    # A quote is ordinary text inside a cell (5" disk) or around only its start ("Big" Joe).
    bare = rf"(?P<bare>(?!{lead}{q}){plain}|{lead}{q}[^{q}{d}\n]*+{q}{plain})"
    return re.compile(rf"(?:{quoted}|{lead if dialect.delimiter == ' ' else ''}{bare}){end}")


def last_record_end(text: str, quote: str) -> int:
    """Return the position after the last line end outside quotes, or else after the very last."""
    mark = "\n" if "\n" in text else "\r"
    last = end = text.rfind(mark) + 1
    inside = bool(quote) and quote in text and text.count(quote, 0, end) % 2 == 1
    for _ in range(10_000):
        if not inside:
            return end
        before = text.rfind(mark, 0, max(0, end - 1)) + 1
        inside, end = text.count(quote, before, end) % 2 == 0, before
        if not end:
            break
    return last
