"""Write a table that is made in parts, to a folder or a file that appears whole or not at all."""

from __future__ import annotations

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import polars as pl

from steelyard._core.runner import Runner
from steelyard._io.dataset import Dataset
from steelyard._io.listing import is_glob, root_of
from steelyard._io.output import check_output, refuse_replacing
from steelyard._io.table import LoadedTable
from steelyard._io.write import Batch, write_batches
from steelyard.exceptions import DataError

PartResult = TypeVar("PartResult")

_MARK, _MARK_TEXT = "_SUCCESS", b"steelyard\n"
_OWN_FILE = re.compile(rf"part-\d+\.[a-z.]+|{_MARK}")
_TABLE_SUFFIX = re.compile(r"(?i)\.(parquet|pq|(csv|tsv)(\.gz)?)$")


@dataclass(frozen=True)
class OutputRows(Generic[PartResult]):
    """Rows to write, in line with the input rows `like`, whose unchanged cells stay as written."""

    frame: pl.DataFrame
    like: LoadedTable
    summary: PartResult  # Anything small that the caller wants to know about them.

    def batch(self) -> Batch:
        return self.frame, self.like, pl.int_range(self.frame.height, eager=True)


def is_folder_output(path: str | Path) -> bool:
    """Say whether an output is a folder: it is one, ends in a slash, or has no extension."""
    if str(path) == "-":
        return False
    return str(path).endswith(("/", os.sep)) or os.path.isdir(path) or not Path(path).suffix


def has_types(output: str) -> bool:
    """Say whether an output is named as a format with types. In any other, text stays text."""
    return output.rstrip("/").lower().endswith((".parquet", ".pq", ".xlsx"))


def check_table_output(path: str | Path, *inputs: str | None) -> None:
    """Raise `DataError` unless `path` can be written and is no part of `inputs`, a table first.

    It is quick, so call it before opening the input.
    """
    if str(path) == "-":
        return
    if not is_folder_output(path):
        check_output(path, inputs=inputs, table=True)
    name, target = repr(str(path)), Path(os.path.realpath(path))
    source = inputs[0] or "-"
    root = Path(os.path.realpath(root_of(source)))
    if root.is_relative_to(target):
        raise DataError(f"{name} holds the input, which is never overwritten. Choose another name.")
    if target.is_relative_to(root) and not is_glob(source):
        raise DataError(
            f"{name} is inside the input folder, and would become part of the table. Write it "
            "somewhere else."
        )
    if not is_folder_output(path):
        return
    refuse_replacing(target, inputs, name)
    if not target.parent.is_dir():
        raise DataError(f"The folder of {name} does not exist. Create it, or choose another.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise DataError(f"There is no permission to write {name}. Choose another place.")
    if target.exists() and not _is_replaceable(target):
        raise DataError(
            f"{name} exists, and is neither an empty folder nor one that steelyard wrote. Remove "
            "it, or choose another name."
        )


def _is_replaceable(folder: Path) -> bool:
    try:
        entries = list(folder.iterdir())
        own = all(_OWN_FILE.fullmatch(entry.name) and entry.is_file() for entry in entries)
        return not entries or (own and (folder / _MARK).read_bytes() == _MARK_TEXT)
    except OSError:
        return False


def write_partitions(
    path: str | Path,
    table: Dataset,
    run: Runner,
    make: Callable[..., OutputRows[PartResult]],
    items: Sequence[Any],
    *shared: Any,
    verify: Callable[[list[PartResult]], object] = lambda summaries: None,
) -> list[PartResult]:
    """Write ``make(item, *shared)`` for each of `items` in order, and return the summaries.

    In a folder, each item's rows are one file, written by the worker that made them, in the
    format of the input `table` or of a name such as ``out.csv/``. For a single file or "-", the
    rows come back to this process. `verify` gets all the summaries before the output appears, and
    may raise an error to prevent that.
    """
    target = Path(os.path.realpath(path))
    if str(path) != "-":
        refuse_replacing(target, (file.path for file in table.files), repr(str(path)))
    if not is_folder_output(path):
        summaries: list[PartResult] = []

        def batches(made: Iterator[OutputRows[PartResult]]) -> Iterator[Batch]:
            for rows in made:
                summaries.append(rows.summary)
                if len(summaries) == len(items):
                    verify(summaries)
                yield rows.batch()

        with closing(run.map(_for_sending, items, make, *shared, label="Writing")) as made:
            write_batches(batches(made), path)
        return summaries

    named = _TABLE_SUFFIX.search(target.name)
    suffix = (
        named[0].lower()
        if named
        else f".{table.format}"
        if table.format in ("parquet", "tsv")
        else ".csv"
    )
    digits = max(5, len(str(len(items))))
    with _atomic_folder(target, str(path)) as folder:
        files = [folder / f"part-{number:0{digits}}{suffix}" for number in range(len(items))]
        jobs = [(item, file, file == files[0]) for item, file in zip(items, files, strict=True)]
        with closing(run.map(_write_part, jobs, str(path), make, *shared, label="Writing")) as done:
            results = list(done)
        verify([summary for _, summary in results])
        expected = {file for file, (wrote, _) in zip(files, results, strict=True) if wrote}
        present = set(folder.iterdir())
        if expected - present:
            raise _unshared(str(path))
        for leftover in present - expected:  # From a worker that was killed while writing.
            leftover.unlink(missing_ok=True)
    return [summary for _, summary in results]


def _for_sending(
    item: Any, make: Callable[..., OutputRows[PartResult]], *shared: Any
) -> OutputRows[PartResult]:
    rows = make(item, *shared)
    written = [rows.like.frame[name] for name in rows.like.written]
    return replace(rows, like=replace(rows.like, frame=pl.DataFrame(written)))


def _write_part(
    job: tuple[Any, Path, bool],
    name: str,
    make: Callable[..., OutputRows[PartResult]],
    *shared: Any,
) -> tuple[bool, PartResult]:
    item, file, is_first = job
    if not file.parent.is_dir():
        raise _unshared(name)
    rows = make(item, *shared)
    # The first file is there even without rows, so that the columns are.
    if wanted := is_first or not rows.frame.is_empty():
        write_batches(iter([rows.batch()]), file, name)
    return wanted, rows.summary


def _unshared(name: str) -> DataError:
    return DataError(
        f"The workers and this process do not see the same folder at {name!r}. Write to a shared "
        "file system, or name a single file."
    )


@contextmanager
def _atomic_folder(target: Path, name: str) -> Iterator[Path]:
    temporary, discarded = (target.with_name(f".partial-{secrets.token_hex(8)}") for _ in range(2))
    try:
        temporary.mkdir()
        yield temporary
        (temporary / _MARK).write_bytes(_MARK_TEXT)
        if target.exists():
            if not _is_replaceable(target):
                raise DataError(f"{name!r} was changed meanwhile, so it was not replaced.")
            shutil.copymode(target, temporary)
            target.rename(discarded)
        temporary.rename(target)
    except OSError as error:
        raise DataError(
            f"Could not write {name!r}: {error.strerror or error}. Free some space or choose "
            "another place; nothing was changed."
        ) from None
    finally:
        if discarded.exists() and not target.exists():
            discarded.rename(target)
        with suppress(OSError):  # Under another name, no late worker can add to it.
            temporary = temporary.rename(temporary.with_suffix(".gone"))
        for folder in (temporary, discarded):
            shutil.rmtree(folder, ignore_errors=True)
