"""Turn bytes into text."""

from __future__ import annotations

import re

import bytesense

from steelyard._core.words import shown
from steelyard._io.options import advice
from steelyard._io.raw_table import ReadLog
from steelyard.exceptions import DataError

_CANDIDATES = [
    *("ascii", "utf_8", "utf_8_sig", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "gb18030", "big5", "cp932", "cp949"),
]
_NAMES = {"gb18030": "GBK", "big5": "Big5", "cp932": "Shift-JIS", "cp949": "EUC-KR"}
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
    found = bytesense.from_bytes(data, cp_isolation=_CANDIDATES, use_hints=False).encoding
    return (found or "ascii").replace("ascii", "utf_8").replace("_", "-")
