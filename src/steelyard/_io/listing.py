"""Find the files of a table that is given as a folder or a glob, and tell when to stream one."""

from __future__ import annotations

import glob
import math
import os
import re
import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from steelyard._core.params import did_you_mean
from steelyard._core.words import listed
from steelyard._io.formats.parquet import scan_parquet, shape_of
from steelyard._io.options import ReadOptions
from steelyard._io.raw_table import ReadLog
from steelyard._io.source import InputFile, format_of
from steelyard.exceptions import DataError

LARGE_BYTES = 256 * 2**20
LARGE_CELLS = 32 * 2**20  # Parquet can pack that many into a far smaller file.
_USUAL_PACKING = 4
_TABLE_NAME = re.compile(r"(?i)\.(parquet|parq|pq|(csv|tsv|tab)(\.gz)?)$")
_PLAIN_NAME = re.compile(r"(?i)(?!readme|licen[cs]e)[^.]*(\.(txt|dat|data|\d+))?(\.gz)?$")
_OTHER_TABLE = re.compile(
    r"(?i)\.(xls[xmb]?|ods|jsonl|ndjson|arff|libsvm|svm|feather|arrow|orc|avro|sav|dta|sas7bdat"
    r"|(csv|tsv)\.(zip|bz2|xz|zst))(\.gz)?$"
)
_NO_TABLE = re.compile(r"(?i)^(readme|licen[cs]e|~\$)|(\.(md|html|log|py|sql|bak|tmp)|~)$")
_VERSIONED = {
    "a Delta": "_delta_log",
    "a Hudi": ".hoodie",
    "an Iceberg": "metadata/*.metadata.json*",
}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_large(path: str | Path, options: ReadOptions) -> bool:
    """Say whether `path` is a folder, a glob, or a large file of Parquet or delimited text."""
    if str(path) == "-" or not os.path.isfile(path):
        return os.path.isdir(path) or is_glob(path)
    file = InputFile.named(str(path), os.path.getsize(path))
    kind = format_of(file, options)
    if kind == "parquet" and not file.is_packed:
        with file.naming_errors():
            return file.size > LARGE_BYTES or math.prod(shape_of(scan_parquet(file))) > LARGE_CELLS
    size = file.size * _USUAL_PACKING if file.is_packed else file.size
    return kind in ("csv", "tsv") and size > LARGE_BYTES


def is_glob(path: str | Path) -> bool:
    return bool(re.search(r"[*?]|\[.+\]", str(path))) and not os.path.lexists(path)


def root_of(path: str | Path) -> Path:
    """Return the file or folder that `path` names, or the folder in which a glob starts."""
    if not is_glob(path):
        return Path(path)
    return Path(*takewhile(lambda step: not re.search(r"[*?\[]", step), Path(path).parts))


def list_files(path: str | Path, log: ReadLog) -> list[InputFile]:
    """List the table's files in natural order, in which part-2 comes before part-10."""
    root = root_of(path)
    try:
        if str(path) == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise DataError("Nothing is piped to standard input. Pipe a table, or name a file.")
            return [InputFile.copy_of(sys.stdin.buffer, "-")]
        if is_glob(path):
            found = _matches(str(path), root, log)
        elif root.is_dir():
            found = _tables_in(root, log)
        elif root.is_file():
            _refuse_inside_versioned([root])
            return [InputFile.named(str(path), root.stat().st_size)]
        elif root.exists():  # A named pipe.
            with root.open("rb") as stream:
                return [InputFile.copy_of(stream, str(path))]
        else:
            near = did_you_mean(root.name, os.listdir(root.parent) if root.parent.is_dir() else ())
            raise DataError(f"There is no file {str(path)!r}.{near or ' Check the path.'}")
        if not found:
            raise DataError(
                f"There is no Parquet or CSV file {'matching' if is_glob(path) else 'in'} "
                f"{str(path)!r}. Check the path."
            )
        _refuse_inside_versioned(found)
        # A link or two overlapping matches must not bring the same rows in twice.
        once = {os.path.realpath(file): file for file in sorted(found, key=_natural, reverse=True)}
        return [
            InputFile(file.absolute(), str(file), file.stat().st_size, True, _keys(file, root))
            for file in sorted(once.values(), key=_natural)
        ]
    except OSError as error:
        raise DataError(
            f"Cannot read {str(error.filename or path)!r}: {error.strerror}. "
            "Check the path and its permissions."
        ) from None


def _matches(pattern: str, root: Path, log: ReadLog) -> list[Path]:
    found: list[Path] = []
    for match in map(Path, glob.glob(pattern, recursive=True)):
        if not any(map(_is_hidden, match.relative_to(root).parts)):
            found += _tables_in(match, log) if match.is_dir() else [match]
    return found


def _tables_in(folder: Path, log: ReadLog) -> list[Path]:
    files = list(_visible_files(folder, set()))
    named = {file for file in files if _TABLE_NAME.search(file.name)}
    tables = named | {file for file in files if file not in named and _is_parquet(file)}
    tables = tables or {file for file in files if _PLAIN_NAME.match(file.name)}
    others = sorted(file for file in files if file not in tables)
    if lost := [file.relative_to(folder) for file in others if _looks_like_a_table(file)]:
        raise DataError(
            f"The rows of {listed(lost, 5)} in {str(folder)!r} would be left out, as a folder is "
            "read only for files that are named as Parquet or CSV.",
            code="other_table_in_folder",
            remedy="Save those as CSV, or give a glob such as '*.csv' to choose the files.",
        )
    if tables and others:
        log.notes.append(f"Left out {listed((file.name for file in others), 5)}, as no table.")
    return list(tables)


def _looks_like_a_table(file: Path) -> bool:
    """Say whether a file has the name of a table, or begins with records or equally wide rows."""
    if _NO_TABLE.search(file.name):
        return False
    if _OTHER_TABLE.search(file.name):
        return True
    source = InputFile.named(str(file), file.stat().st_size)
    with source.naming_errors():
        head = source.read(0, 2**16).replace(b"\0", b"")
    lines = head.splitlines()[:5]
    if re.match(rb"\s*\[\s*\{|\{.*\}\s*\n\{", head):
        return True
    counts = ({line.count(mark) for line in lines} for mark in b",;\t|")
    return len(lines) > 1 and any(len(own) == 1 and own != {0} for own in counts)


def _visible_files(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    _refuse_versioned(folder)
    for entry in sorted(folder.iterdir()):
        if not _is_hidden(entry.name):
            yield from _visible_files(entry, seen) if entry.is_dir() else [entry]


def _refuse_versioned(folder: Path) -> None:
    for kind, mark in _VERSIONED.items():
        if glob.glob(mark, root_dir=folder):
            raise DataError(
                f"{str(folder)!r} is {kind} table, whose files may hold deleted rows and older "
                "versions. Export its current version as plain Parquet, to another folder."
            )


def _refuse_inside_versioned(files: list[Path]) -> None:
    parts = [file for file in files if file.is_file() and _is_parquet(file)]
    folders = {
        folder for file in parts for folder in (file.parent.resolve(), file.resolve().parent)
    }
    for folder in sorted(folders.union(*(folder.parents for folder in folders))):
        _refuse_versioned(folder)


def _is_hidden(name: str) -> bool:
    marks = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return marks or name.endswith((".crc", "$folder$"))


def _is_parquet(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(4) == b"PAR1" and not file.name.endswith((".tmp", ".bak", "~"))


def _natural(file: Path) -> tuple[list[list[str | int]], str]:
    steps = (enumerate(re.split(r"([0-9]+)", step)) for step in file.parts)
    return [[int(run) if at % 2 else run for at, run in step] for step in steps], str(file)


def _keys(file: Path, root: Path) -> tuple[tuple[str, str | None], ...]:
    pairs = (step.partition("=") for step in file.parent.relative_to(root).parts)
    return tuple(
        (unquote(key), None if value == _HIVE_NULL else unquote(value))
        for key, equals, value in pairs
        if key and equals
    )
