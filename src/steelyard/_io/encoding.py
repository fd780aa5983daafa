"""Turn bytes into text.

A table has little prose, too little for statistical detectors to tell the common legacy
encodings apart. So each of those is scored by how much of the text it turns into everyday
characters, and charset-normalizer decides only when none of them fits.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable
from functools import partial
from itertools import islice

from steelyard._io.cells import Log, shown
from steelyard.exceptions import DataError

# UTF-32 first: its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
# The two-byte codes of each standard's punctuation and frequently used characters.
_EVERYDAY_CODES = {
    "gb18030": rb"[\xa1\xa3\xb0-\xd7][\xa1-\xfe]",
    "cp950": rb"[\xa1\xa2\xa4-\xc5].|\xc6[\x40-\x7e]",
    "cp932": rb"[\x81-\x83\x88-\x97].|\x98[\x40-\x72]",
    "cp949": rb"[\xa1\xb0-\xc8][\xa1-\xfe]",
}
_LATIN_LETTERS = {
    "cp1252": "àáâãäåæçèéêëìíîïñòóôõöøùúûüÿßœšž",
    "cp1250": "áäâăąćčçďéęěíîĺľłńňóôöőŕřśšşťţúůüűýźżž",
    "cp1254": "âçğıİîöşûü",
}
_SIGNS = "€£¥¢°±µ²³¼½¾×÷§©®™«»‘’“”„–—…•·¡¿ºª‰´"
_NAMES = {
    "utf-8-sig": "UTF-8 with a byte-order mark",
    "gb18030": "GBK",
    "cp950": "Big5",
    "cp932": "Shift-JIS",
    "cp949": "EUC-KR",
}
_GOOD_FIT = 0.7


def decode(data: bytes, encoding: str | None, log: Log) -> tuple[str, str]:
    """The text and the encoding that it was in."""
    encoding = encoding or declared_encoding(data)
    guessed = False
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeError as error:
        if encoding or _mostly_utf8(data):
            raise _undecodable(data, encoding or "utf-8", error) from None
        encoding, guessed = _guess_legacy(data), True
        text = data.decode(encoding)
    encoding = encoding or "utf-8"
    _refuse_binary(text)
    name = _NAMES.get(encoding, re.sub(r"^CP(?=125)", "Windows-", encoding.upper()))
    log.notes.append(f"The encoding is {name}.")
    if guessed and (example := re.search(r"\w{0,12}[^\0-\x7f][^\r\n,;\t\"]{0,20}", text)):
        log.warnings.append(
            f"The file is not UTF-8, and was read as {name}. "
            f"If {shown(example[0])} looks wrong, give --encoding."
        )
    # Ctrl-Z ends files written by DOS programs.
    return text.lstrip("\ufeff").removesuffix("\x1a"), encoding


def declared_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte of every delimiter, digit and line end.
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) / 16, 4 * min(even, odd), 1):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _mostly_utf8(data: bytes) -> bool:
    text = data.decode("utf-8", "replace")
    broken = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - broken > 3 * broken


def _undecodable(data: bytes, encoding: str, error: UnicodeError) -> DataError:
    line = data[: getattr(error, "start", 0)].decode(encoding, "ignore").count("\n") + 1
    return DataError(
        f"Line {line} is not valid {encoding}: the file is in another encoding, mixes two, or is "
        "cut short. Give --encoding, or save the file again as UTF-8."
    )


def _refuse_binary(text: str) -> None:
    head = text[:4096]
    if len(re.findall(r"[\x02-\x08\x0e-\x19]", head)) > max(len(head) / 20, 2):
        raise _not_text()


def _not_text() -> DataError:
    return DataError(
        "The file is not text in a known encoding, nor Parquet or Excel. "
        "Give --encoding, or export the table as CSV in UTF-8."
    )


def _guess_legacy(data: bytes) -> str:
    # No legacy encoding uses these separators inside a character.
    found = re.finditer(rb"(?<![^\0-?])[@-~]*+[\x80-\xff][@-\xff]*+", data)
    words = list(dict.fromkeys(match[0][:200] for match in islice(found, 20_000)))[:500]
    scorers: dict[str, Callable[[str], bool]] = {
        "cp1252": partial(_is_latin, "cp1252"),
        **{name: partial(_is_east_asian, name) for name in _EVERYDAY_CODES},
        "cp1251": _is_cyrillic,
        "cp1250": partial(_is_latin, "cp1250"),
        "cp1254": partial(_is_latin, "cp1254"),
    }
    fit = {
        name: sum(plausible(word.decode(name, "ignore")) for word in words) / max(len(words), 1)
        for name, plausible in scorers.items()
        if _decodes(data, name)
    }
    # Hangul lies inside GBK's everyday range, but so much Chinese would not fit inside Hangul's.
    if fit.get("cp949") == 1 and len(set(b"".join(words).decode("cp949", "ignore"))) >= 12:
        return "cp949"
    best = max(fit, key=fit.__getitem__, default=None)
    if best and fit[best] >= _GOOD_FIT:
        return best

    from charset_normalizer import from_bytes

    for match in from_bytes(b" ".join(words)):
        if not match.encoding.startswith("utf") and _decodes(data, match.encoding):
            return match.encoding
    if best and fit[best] > 0:
        return best
    raise _not_text()


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeError:
        return False
    return True


def _is_latin(encoding: str, word: str) -> bool:
    letters = _LATIN_LETTERS[encoding]
    for part in re.split(r"[\s_|]", word):
        bare = part.strip(_SIGNS).replace("’", "").replace("–", "").replace("´", "")
        accented = [char for char in bare if not char.isascii()]
        if len(set(part) & set(_SIGNS)) > 2 or re.search("[¡¿ºª¼½¾§©®±·»´][^\0-\x7f]", part):
            return False
        if not all(char in letters or char.lower() in letters for char in accented):
            return False
        if len(accented) > max(1, 3 * (len(bare) - len(accented))):
            return False
        if accented and bare != part and len(bare) == 1:
            return False
    return True


def _is_east_asian(encoding: str, word: str) -> bool:
    # One character inside a Latin word is an accented letter that swallowed its neighbour.
    if re.search(r"[a-z][^\0-\x7f](?![^\0-\x7f])|(?<![^\0-\x7f])[^\0-\x7f][a-z]", word):
        return False
    codes = [char.encode(encoding, "ignore") for char in word if not char.isascii()]
    everyday = sum(bool(re.fullmatch(_EVERYDAY_CODES[encoding], code, re.S)) for code in codes)
    return everyday > 0.75 * len(codes)


def _is_cyrillic(word: str) -> bool:
    return bool(re.fullmatch(r"[«№]?([А-ЯЁІЇЄ]?[а-яёіїє_]+|[А-ЯЁІЇЄ_]+)»?|№", word))
