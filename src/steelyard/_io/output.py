"""Write a file whole or not at all, and never over an input."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from steelyard._io.listing import is_glob, list_files
from steelyard._io.raw_table import ReadLog
from steelyard.exceptions import DataError

_FORMATS = {
    ".csv": "csv",
    ".txt": "csv",
    ".csv.gz": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".tsv.gz": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
}


def output_format(path: str | Path) -> str:
    name = str(path).lower()
    if name == "-":
        return "csv"
    for ending, kind in _FORMATS.items():
        if name.endswith(ending):
            return kind
    raise DataError(
        f"Cannot tell which format to write from the name {str(path)!r}. "
        "End it in .csv, .tsv, .csv.gz, .tsv.gz, .parquet or .xlsx."
    )


def check_output(
    path: str | Path, *, inputs: Iterable[str | Path | None], table: bool = False
) -> None:
    """Raise `DataError` unless `path` can be written and is none of `inputs`, even by a link.

    "-" is standard output as `path` and standard input among `inputs`. With `table`, the name
    must also end in an extension that `write_table` knows.
    """
    if str(path) == "-":
        return
    name = repr(str(path))
    target = Path(os.path.realpath(path))
    if os.path.isdir(target) or str(path).endswith(("/", os.sep)):
        raise DataError(f"{name} is a folder. Name a file in it.")
    refuse_replacing(target, inputs, name)
    if os.path.exists(target) and not os.path.isfile(target):
        raise DataError(f"{name} is not a regular file. Name one, or - for standard output.")
    if not os.path.isdir(target.parent):
        raise DataError(f"The folder of {name} does not exist. Create it, or choose another.")
    if not os.access(target.parent, os.W_OK | os.X_OK) or (
        os.path.exists(target) and not os.access(target, os.W_OK)
    ):
        raise DataError(f"There is no permission to write {name}. Choose another place.")
    if table:
        output_format(path)


@contextmanager
def atomic_output(path: str | Path, name: str | None = None) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` if the block succeeds.

    On any failure, Ctrl-C included, it is removed and `path` stays as it was. An error of
    the operating system, such as a full disk, is raised as `DataError` about `name` or `path`.
    """
    if str(path) == "-":
        raise DataError("This output cannot go to standard output. Name a file.")
    check_output(path, inputs=())
    target = Path(os.path.realpath(path))
    # The same folder, so that renaming is atomic; the same suffix, for writers that go by it.
    temporary = target.with_name(f".partial-{secrets.token_hex(8)}{target.suffix[:20]}")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise DataError(
            f"Could not write {name or str(path)!r}: {error.strerror or error}. "
            "Free some space or choose another place; nothing was changed."
        ) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def refuse_replacing(path: Path, inputs: Iterable[str | Path | None], name: str) -> None:
    """Raise `DataError` if `path` is a file of any input, or a folder that holds one.

    Files are compared by identity, so links and other spellings of a path make no difference.
    """
    is_folder = os.path.isdir(path)
    doomed = set(map(_identity, path.glob("*") if is_folder else [path])) - {None}
    for source in filter(None, inputs) if doomed else ():
        is_many = os.path.isdir(source) or is_glob(source)
        files = [file.path for file in list_files(source, ReadLog())] if is_many else [source]
        if doomed.intersection(map(_identity, files)):
            raise DataError(
                f"{name} {'holds' if is_folder else 'is'} an input, which is never overwritten.",
                code="output_is_input",
                remedy="Choose another name.",
            )


def _identity(file: str | Path) -> tuple[int, int] | None:
    try:
        status = os.fstat(0) if file == "-" else os.stat(file)
    except OSError:
        return None
    return status.st_dev, status.st_ino
