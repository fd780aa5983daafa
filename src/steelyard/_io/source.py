"""Get a file's bytes, unpack them, and tell which format they are in."""

from __future__ import annotations

import gzip
import io
import os
import re
import sys
import zlib
from pathlib import Path
from typing import IO

from steelyard._io import limits as _limits
from steelyard._io.cells import Log
from steelyard._params import did_you_mean
from steelyard.exceptions import DataError

_BINARY_FORMATS = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xls"}
_FOREIGN = {
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": "an archive",
    rb"\x1f\x8b": "packed twice",
    rb"SQLite format 3": "an SQLite database",
    rb"ARROW1\0": "an Arrow file",
    rb"\x93NUMPY|\x89HDF": "an array file",
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|table)\b": "HTML or XML",
    rb"version https://git-lfs": "a Git LFS pointer",
}
_TEXT_SUFFIXES = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".arff": "arff",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".svmlight": "libsvm",
}
_LIBSVM_LINE = re.compile(r"[-+\d.,eE]+(\s+qid:\d+)?(\s+\d+:[-+\w.]+)*+\s*(#.*)?")


def load_bytes(path: Path | None, log: Log) -> bytes:
    """The unpacked content of `path`, or of standard input."""
    try:
        if path is None:
            if sys.stdin is None or sys.stdin.isatty():
                raise DataError("Nothing is piped to standard input. Pipe a table, or name a file.")
            data = read_within_limit(sys.stdin.buffer)
        else:
            with path.open("rb") as file:
                # Parquet is judged by its shape: it is the way out for a text file that is too big.
                if file.peek(4)[:4] == b"PAR1":
                    return file.read()
                _limits.check_bytes(os.fstat(file.fileno()).st_size)
                data = read_within_limit(file)
    except FileNotFoundError:
        raise DataError(f"There is no file {str(path)!r}.{_near_file(path)}") from None
    except IsADirectoryError:
        raise DataError(f"{str(path)!r} is a folder. Name a file in it.") from None
    except OSError as error:
        raise DataError(
            f"Cannot read {str(path or '-')!r}: {error.strerror}. "
            "Check the path and its permissions."
        ) from None
    if data.startswith(b"\x1f\x8b"):
        log.notes.append("Unpacked from gzip.")
        return _gunzip(data)
    return data


def binary_format(data: bytes) -> str | None:
    """The format that the first bytes declare. They are trusted over the file's name."""
    for signature, kind in _FOREIGN.items():
        if re.match(signature, data[:512]):
            raise DataError(
                f"The file is {kind}, not a table that can be read. "
                "Unpack or export it as CSV, Parquet or .xlsx."
            )
    if data.startswith(b"PAR1") and b"\0" not in data[:4096]:
        return None  # A text file whose first column is named PAR1.
    return _BINARY_FORMATS.get(data[:4])


def text_format(text: str, path: Path | None) -> str:
    name = path.name.lower().removesuffix(".gz") if path else ""
    lines = [line.strip() for line in re.split(r"[\r\n]", text[:200_000])]
    lines = [line for line in lines if line and not line.startswith(("%", "#", "//", "```"))][:50]
    first = lines[0] if lines else ""
    if re.match(r"(?i)@(relation|attribute)(\s|$)", first):
        return "keel" if name.endswith(".dat") else "arff"
    if re.match(r'(\[\s*)?\{\s*("|$)|\[$', first):
        return "jsonl"
    whole = lines[:-1] or lines
    if (
        not name.endswith((".csv", ".tsv"))
        and all(map(_LIBSVM_LINE.fullmatch, whole))
        and any(":" in line for line in whole)
    ):
        return "libsvm"
    return _TEXT_SUFFIXES.get(Path(name).suffix, "csv")


def read_within_limit(file: IO[bytes] | gzip.GzipFile) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(2**24):
        _limits.check_bytes(content.tell() + len(chunk))
        content.write(chunk)
    return content.getvalue()


def _gunzip(data: bytes) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            # Measure first, so that a small file that unpacks to too much takes no memory.
            _limits.check_bytes(file.seek(_limits.MAX_BYTES + 1))
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            return read_within_limit(file)
    except (OSError, EOFError, zlib.error):
        raise DataError("The gzip file is damaged or cut short. Copy or pack it again.") from None


def _near_file(path: Path | None) -> str:
    try:
        near = did_you_mean(path.name, os.listdir(path.parent)) if path else ""
    except OSError:
        near = ""
    return near or " Check the path."
