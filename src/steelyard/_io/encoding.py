"""Turn bytes into text."""

from __future__ import annotations

import re

from steelyard._core.words import shown
from steelyard._io.raw_table import ReadLog
from steelyard.exceptions import DataError

# Windows-1250 is left out: with it, most French, Spanish and Swedish tables are taken for it.
_CANDIDATES = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1254", "cp1251", "gb18030", "cp950", "cp932", "cp949"),
]
_NAMES = {"gb18030": "GBK", "cp950": "Big5", "cp932": "Shift-JIS", "cp949": "EUC-KR"}


def decode(data: bytes, encoding: str | None, log: ReadLog, first_line: int = 1) -> tuple[str, str]:
    """Decode bytes, and return the text with the encoding that it was in."""
    used = encoding or _detect(data)
    try:
        text = data.decode(used)
    except UnicodeError as error:
        line = first_line + data[: getattr(error, "start", 0)].decode(used, "ignore").count("\n")
        raise DataError(
            f"Line {line:,} is not valid {used}: the file is in another encoding, mixes two, or is "
            "cut short. Give --encoding, or save the file again as UTF-8."
        ) from None
    name = _NAMES.get(used, re.sub(r"^CP(?=125)", "Windows-", used.upper()))
    if text.startswith("\ufeff") and used == "utf-8":
        used, name = "utf-8-sig", "UTF-8 with a byte-order mark"
    log.notes.append(f"The encoding is {name}.")
    guessed = encoding is None and not used.startswith("utf")
    if guessed and (example := re.search(r"\w{0,12}[^\0-\x7f][^\r\n,;\t\"]{0,20}", text)):
        log.warnings.append(
            f"The file is not UTF-8, and was read as {name}. If {shown(example[0])} looks wrong, "
            "give --encoding, such as cp1250 for Polish or Czech."
        )
    # Ctrl-Z ends files written by DOS programs.
    return text.lstrip("\ufeff").removesuffix("\x1a"), used


def _detect(data: bytes) -> str:
    # Valid UTF-8 needs no guess, and the library sometimes prefers a code page to it.
    if b"\0" not in data[:100] and (
        data.isascii() or data.decode(errors="ignore").encode() == data
    ):
        return "utf-8"
    from charset_normalizer import from_bytes

    if (best := from_bytes(data, cp_isolation=_CANDIDATES).best()) is None:
        raise DataError(
            "The file is not text in a known encoding, nor Parquet or Excel. "
            "Give --encoding, or export the table as CSV in UTF-8."
        )
    return best.encoding.replace("_", "-")
