"""Turn bytes into text."""

from __future__ import annotations

import re

import chardet

from steelyard._core.words import shown
from steelyard._io.options import advice
from steelyard._io.raw_table import ReadLog
from steelyard.exceptions import DataError

_CANDIDATES = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "gb18030", "big5", "cp932", "cp949"),
]
_NAMES = {"gb18030": "GBK", "big5hkscs": "Big5", "cp932": "Shift-JIS", "cp949": "EUC-KR"}
_MIN_CONFIDENCE = 0.02  # In benchmarks/encodings_read.py, guesses below it are wrong.
_EXAMPLES = "such as gbk for Chinese, cp1252 for Western Europe or cp1250 for Polish and Czech"


def decode(data: bytes, encoding: str | None, log: ReadLog, first_line: int = 1) -> tuple[str, str]:
    """Decode bytes, and return the text with the encoding that it was in."""
    used = encoding or _detect(data)
    try:
        text = data.decode(used)
    except UnicodeError as error:
        line = first_line + data[: getattr(error, "start", 0)].decode(used, "ignore").count("\n")
        raise DataError(
            f"Line {line:,} is not valid {used}: the file is in another encoding, mixes two, is "
            "cut short or is not text.",
            code="invalid_text",
            remedy=advice("Give {}, or save the file again as UTF-8.", "encoding"),
        ) from None
    name = _NAMES.get(used, re.sub(r"^CP(?=125)", "Windows-", used.upper()))
    log.notes.append(f"The encoding is {name.replace('-SIG', ' with a byte-order mark')}.")
    guessed = encoding is None and not used.startswith("utf")
    if guessed and (example := re.search(r"\w{0,12}[^\0-\x7f][^\r\n,;\t\"]{0,20}", text)):
        log.warn(
            "guessed_encoding",
            f"The file is not UTF-8, and was read as {name}, as in {shown(example[0])}.",
            advice(f"If that looks wrong, give {{}}, {_EXAMPLES}.", "encoding"),
        )
    # Ctrl-Z ends files written by DOS programs.
    return text.lstrip("\ufeff").removesuffix("\x1a"), used


def _detect(data: bytes) -> str:
    found = chardet.detect(_words_of(data), include_encodings=_CANDIDATES, compat_names=False)
    encoding = (found["encoding"] or "ascii").replace("ascii", "utf-8")
    if found["confidence"] < _MIN_CONFIDENCE and encoding not in ("utf-8", "cp1252"):
        raise DataError(
            "The file is not UTF-8, and has too few words to show which encoding it is in.",
            code="unknown_encoding",
            remedy=advice(f"Give {{}}, {_EXAMPLES}.", "encoding"),
        )
    return encoding


def _words_of(data: bytes) -> bytes:
    """Return the first distinct cells that are not ASCII. chardet expects prose, not a table."""
    if b"\0" in data[:100] or data.isascii():
        return data
    first = re.search(rb"[\x80-\xff]", data).start()  # type: ignore[union-attr]
    lines = data[max(0, first - 100) : data.find(b"\n", first + 100_000) + 1 or None]
    cells = dict.fromkeys(re.split(rb"[,;\t\r\n]", lines))
    return b"".join(cell + b" " for cell in cells if not cell.isascii())
