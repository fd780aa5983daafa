"""Get a file's bytes, unpack them, and tell which format they are in."""

from __future__ import annotations

import gzip
import os
import re
import shutil
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO

import polars as pl

from steelyard._io import limits
from steelyard._io.options import ReadOptions
from steelyard._io.raw_table import first_line
from steelyard.exceptions import DataError, Notice, Remedy

_HEAD_BYTES = 2**18
_BINARY_FORMATS = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xls"}
_DATABASES = {  # Each with the command that exports one of its tables.
    rb"SQLite format 3": (
        "an SQLite",
        'sqlite3 -header -csv FILE "SELECT * FROM my_table" > table.csv',
    ),
    rb"(?s:.{8})DUCK(?s:..)\0{4}": (
        "a DuckDB",
        "duckdb -readonly FILE \"COPY my_table TO 'table.parquet'\"",
    ),
}
_FOREIGN = {
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": "an archive",
    rb"\x1f\x8b": "packed twice",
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


@dataclass(frozen=True)
class InputFile:
    path: Path  # Absolute, for workers that start in another folder.
    name: str  # As the user would write it.
    size: int
    in_folder: bool = False  # Or matched by a glob. Messages then have to name it.
    keys: tuple[tuple[str, str | None], ...] = ()  # From folders named like `year=2024`.

    @classmethod
    def named(cls, name: str, size: int = 0) -> InputFile:
        return cls(Path(name).absolute(), name, size)

    @classmethod
    def copy_of(cls, stream: IO[bytes], name: str) -> InputFile:
        """Copy a stream to a temporary file, since it can be read only once."""
        handle, path = tempfile.mkstemp(prefix="steelyard-")
        try:
            with open(handle, "wb") as copy:
                shutil.copyfileobj(stream, copy)
        except BaseException:
            os.unlink(path)
            raise
        file = cls(Path(path), name, os.path.getsize(path))
        weakref.finalize(file, os.unlink, path)
        return file

    @cached_property
    def is_packed(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(2) == b"\x1f\x8b"

    def read(self, start: int, size: int) -> bytes:
        """Read `size` bytes of the unpacked content from `start`, or fewer at its end."""
        self.require_unchanged()
        if self.is_packed and start:
            unpacker = _unpacker(self.path, self.path.stat().st_mtime_ns, threading.get_ident())
            unpacker.seek(start)
            return unpacker.read(size)
        with gzip.open(self.path) if self.is_packed else self.path.open("rb") as file:
            file.seek(start)
            return file.read(size)

    def read_all(self) -> bytes:
        size = self.size
        if self.is_packed:  # Measure first, so that unpacking to too much takes no memory.
            with gzip.open(self.path) as file:
                size = file.seek(limits.MAX_BYTES + 1)
        limits.check_bytes(size)
        return self.read(0, size)

    def require_unchanged(self) -> None:
        if self.path.stat().st_size != self.size:
            raise DataError("The file changed while it was being read. Wait until it is complete.")

    def about(self, notice: Notice) -> Notice:
        return notice.within(repr(self.name)) if self.in_folder else notice

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Turn any failure to read into a `DataError` that names the file."""
        try:
            yield
        except DataError as error:
            raise (error.within(repr(self.name)) if self.in_folder else error) from None
        except (gzip.BadGzipFile, EOFError, zlib.error):
            problem = "The gzip file is damaged or cut short. Copy or pack it again."
            raise DataError(self.about(Notice("damaged_file", problem))) from None
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            if isinstance(error, OSError) and error.strerror:
                raise DataError(
                    f"Cannot read {self.name!r}: {error.strerror}. Check its permissions; on a "
                    f"cluster, every worker must see it as {str(self.path)!r}."
                ) from None
            raise DataError(
                f"{self.name!r} is damaged ({first_line(error)}). Copy or export it again."
            ) from None


@lru_cache(maxsize=16)
def _unpacker(path: Path, version: int, thread: int) -> gzip.GzipFile:
    """Return a thread's open gzip file, so that it reads on from where it stopped."""
    return gzip.GzipFile(path)


def format_of(file: InputFile, options: ReadOptions) -> str | None:
    """Detect a file's format, trusting its content over its name. An empty file has None."""
    with file.naming_errors():
        head = file.read(0, _HEAD_BYTES)
        # The signs of a format are ASCII, so the encoding need not be known.
        text = head.replace(b"\0", b"").decode("latin-1").lstrip("\xef\xbb\xbf\xfe\xff")
        kind = options.format or _binary_format(head)
        if kind != "parquet" and not text.strip() and len(head) < _HEAD_BYTES:
            if file.in_folder and file.path.suffix.lower() in (".parquet", ".parq", ".pq"):
                raise DataError("The file is not valid Parquet. Copy or export it again.")
            return None
        return kind or _text_format(re.split(r"\r{0,2}\n|\r", text)[options.skip_rows :], file.name)


def _binary_format(data: bytes) -> str | None:
    for signature, (kind, command) in _DATABASES.items():
        if re.match(signature, data):
            raise DataError(
                f"The file is {kind} database, not a table that can be read.",
                code="database_file",
                remedy=Remedy(
                    "Query it with its own library, and pass the result as the table.",
                    f"Export one table, and give that: {command}",
                ),
            )
    for signature, kind in _FOREIGN.items():
        if re.match(signature, data[:512]):
            raise DataError(
                f"The file is {kind}, not a table that can be read. "
                "Unpack or export it as CSV, Parquet or .xlsx."
            )
    if data.startswith(b"PAR1") and b"\0" not in data[:4096]:
        return None  # A text file whose first column is named PAR1.
    return _BINARY_FORMATS.get(data[:4])


def _text_format(lines: list[str], name: str) -> str:
    name, lines = name.lower().removesuffix(".gz"), [line.strip() for line in lines]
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
