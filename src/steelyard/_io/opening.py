"""Open a file, a stream, a folder or a glob: cut it into partitions, and infer their one schema."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from steelyard._core.runner import Runner
from steelyard._core.words import counted, listed, shown
from steelyard._io.cells.spellings import name_key
from steelyard._io.class_counts import count_cells
from steelyard._io.dataset import Dataset, DatasetSchema, Partition, Slice, as_text, conformed
from steelyard._io.formats.header import is_value
from steelyard._io.formats.layout import DOUBTFUL_HEADER
from steelyard._io.formats.parquet import ParquetSlice, cut_parquet, scan_parquet, shared_types
from steelyard._io.formats.slices import FileSlice, cut_text
from steelyard._io.limits import check_cell
from steelyard._io.listing import list_files
from steelyard._io.names import find_column
from steelyard._io.options import ReadOptions
from steelyard._io.raw_table import PlainRows, RawTable, ReadLog
from steelyard._io.source import InputFile, format_of
from steelyard._io.table import LoadedTable
from steelyard._io.types.blocks import Block, in_blocks, joined
from steelyard._io.types.doubtful import warn_of_doubts
from steelyard._io.types.inference import TypeHints, infer_formats
from steelyard._io.types.survey import ColumnSurvey, survey_columns
from steelyard.exceptions import DataError, Notice

PARTITION_CELLS = 2**23  # Of Parquet.
PARTITION_BYTES = 2**23  # Of text.
_LONG_LINE, _MAX_SCALE = 2048, 6
_MAX_WARNINGS = 20
_ROW_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")


@dataclass(frozen=True)
class Expected:
    """What a model knows of a table before it is read."""

    names: Sequence[str] = ()
    types: Callable[[list[str]], dict[str, str]] | None = None  # Given the table's columns.
    conventions: Sequence[str] = ()  # They settle what the cells leave open.
    last_years: Mapping[str, int] = field(
        default_factory=dict
    )  # Of two-digit years, by `name_key`.


def read_table(path: str | Path, options: ReadOptions | None = None) -> LoadedTable:
    """Read a table from a file, a folder or a glob, or from standard input if `path` is "-".

    The format, encoding, dialect, header and column types are detected, and `options`
    overrides each. A file that is damaged or ambiguous raises `DataError`.
    """
    dataset = open_dataset(path, options or ReadOptions(), Runner(1), cut=False)
    return dataset.described([partition.read() for partition in dataset.partitions])


def open_dataset(
    path: str | Path,
    options: ReadOptions,
    run: Runner,
    *,
    cut: bool = True,
    target: str | None = None,
    expected: Expected | None = None,
) -> Dataset:
    """Open a table as partitions, which depend only on the files; without `cut`, one a file.

    Text is read once, since every cell counts towards its column's type, and a lone partition
    keeps what was read. Naming the `target` lets `count_classes` do without a pass of its own.
    """
    log, expected = ReadLog(), expected or Expected()
    files = list_files(path, log)
    kind, filled = _shared_format(files, options, run)
    if not filled:
        name = "Standard input" if str(path) == "-" else repr(str(path))
        raise DataError(f"{name} is empty. Check the export or command that made it.")
    if kind == "parquet":
        slices, top = _open_parquet(filled, run, log, cut=cut)
    else:
        given, said = _with_header(filled[0], options, expected), ReadLog()
        wanted = [target] if target else expected.names
        try:
            slices, top = _open_text(filled, kind, given, run, said, cut=cut)
        except DataError as error:
            if error.code != "doubtful_row":
                raise
            # The row is in no doubt if it holds the wanted names.
            slices, top = _open_text(filled, kind, ReadOptions(**vars(given)), run, said, cut=cut)
            if _line_of_names(top, wanted) is None:
                raise
        if (line := _line_of_names(top, wanted)) is not None:
            said = ReadLog(
                [f"The names that are wanted are in a second header row, {top.unit} {line}."]
            )
            given = replace(options, skip_rows=line - 1, header=True)
            slices, top = _open_text(filled, kind, given, run, said, cut=cut)
        log.notes += said.notes
        log.warnings += said.warnings
    if not slices or not top.frame.width:
        raise DataError(f"{str(path)!r} has no rows. Check the export that made it.")
    if kind == "libsvm":  # A feature that is zero in every row is not in the file.
        absent = (n for n in expected.names if n.startswith("feature_") and n not in top.frame)
        top = replace(top, frame=top.frame.with_columns(pl.lit(0.0).alias(n) for n in absent))
    keys = _folder_keys([piece.file for piece in slices], top.frame.columns)
    stored = dict(top.frame.schema) | dict.fromkeys(keys, pl.String())
    hints = _type_hints(stored, top, options, expected)
    guessed = set(keys) if kind == "parquet" else {n for n, t in stored.items() if t == pl.String}
    from_text = {n: t for n, t in stored.items() if n in guessed or n in hints.forced}
    target = find_column(target, list(stored)) if target and kind != "parquet" else None

    lone = conformed(top, stored, dict(slices[0].file.keys)) if len(slices) == 1 else None
    request = _SurveyRequest(stored, from_text, hints, target)
    found = (
        [request.of_raw(lone, slices[0].file)] if lone else _survey_all(slices, request, run, log)
    )
    surveys = {n: sum((part.columns[n] for part in found), ColumnSurvey()) for n in from_text}
    marked = top.marked_encoding or any(part.marked_encoding for part in found)
    formats = infer_formats(surveys, hints, log)
    schema = DatasetSchema(stored, formats, options, top.delimiter, marked)

    partitions, start = list[Partition](), 0
    for piece, part in zip(slices, found, strict=True):
        if part.n_rows:
            held = (lone, schema.parse(lone)) if lone else None
            if isinstance(piece, FileSlice):
                piece = replace(piece, plain=part.plain)
            partitions.append(Partition(len(partitions), start, part.n_rows, piece, schema, held))
            start += part.n_rows
    if free := [name for name in stored if name not in hints.wanted]:
        warn_of_doubts(partitions[0].read(free).frame, free, log)
    if any(file.is_packed for file in files):
        log.notes.append("Unpacked from gzip.")
    if keys:
        log.notes.append(f"The folders' names give {listed(keys)}.")
    if len(slices) > 1:
        sizes = counted(len(files), "file"), counted(len(partitions), "partition")
        log.notes.append("Streamed {} in {}.".format(*sizes))
    notes, warnings = list(dict.fromkeys(log.notes)), list(dict.fromkeys(log.warnings))
    counts = {target: [part.target_counts for part in found if part.n_rows]} if target else {}
    kind = "tsv" if top.delimiter == "\t" else kind
    return Dataset(str(path), kind, files, partitions, notes, warnings, top.declared_target, counts)


def _shared_format(
    files: list[InputFile], options: ReadOptions, run: Runner
) -> tuple[str, list[InputFile]]:
    """Return the format that all the files share, and those that are not empty."""
    kinds = dict(zip(files, run.map(format_of, files, options), strict=True))
    examples = {kind: file.name for file, kind in kinds.items() if kind}
    for kind, name in examples.items():
        if len(files) > 1 and kind not in ("csv", "tsv", "parquet"):
            raise DataError(f"{name!r} is {kind}, but a table in many files is Parquet or CSV.")
    if len(examples) > 1:
        raise DataError(
            f"{examples['parquet']!r} is Parquet, but {examples['csv']!r} is text. "
            "Give a glob that matches only one kind, such as '*.parquet'."
        )
    return next(iter(examples), ""), [file for file, kind in kinds.items() if kind]


def _with_header(file: InputFile, options: ReadOptions, expected: Expected) -> ReadOptions:
    """Assume a header if the file begins with the expected names, as a short file may not show."""
    names = expected.names[:200]
    if options.header is not None or not names:
        return options
    head = file.read(0, 100_000)
    found = sum(name.encode() in head for name in names if not name.isdigit())
    return replace(options, header=True) if found > len(names) / 2 else options


def _line_of_names(top: RawTable, wanted: Sequence[str]) -> int | None:
    """Return the line below the header, if it has more of the `wanted` names than the header."""
    if top.below_names is None:
        return None
    line, cells = top.below_names
    keys = set(map(name_key, wanted))
    above, below = (keys & set(map(name_key, row)) for row in (top.frame.columns, cells))
    named = {key for key in below if not is_value(key)}
    return line if len(named) > max(len(above), len(keys) / 2) else None


def _cut_parquet(file: InputFile, max_cells: int | None) -> list[tuple[ParquetSlice, pl.Schema]]:
    with file.naming_errors():
        schema = scan_parquet(file).collect_schema()
        return [(piece, schema) for piece in cut_parquet(file, max_cells)]


def _open_parquet(
    files: list[InputFile], run: Runner, log: ReadLog, *, cut: bool
) -> tuple[Sequence[Slice], RawTable]:
    """Return the slices, and a table of their columns that has rows only if there is one slice."""
    log.notes.append("Read as Parquet, with its own column types.")
    slices, schemas = [], list[pl.Schema]()
    for pieces in run.map(_cut_parquet, files, PARTITION_CELLS if cut else None):
        for piece, schema in pieces:
            for name in filter(_ROW_INDEX.fullmatch, list(schema) if piece.file.in_folder else ()):
                log.notes.append(
                    f"Left out {shown(name)}, the row index that pandas or Dask saved."
                )
                del schema[name]
            slices.append(piece)
            schemas.append(schema)
            _require_names(piece.file, schema, schemas[0])
    if len(slices) == 1:
        with slices[0].file.naming_errors():
            return slices, slices[0].read(log, list(schemas[0]))
    return slices, RawTable(pl.DataFrame(schema=shared_types(slices, schemas) if slices else None))


def _cut_text(
    file: InputFile, kind: str, options: ReadOptions, n_bytes: int | None
) -> list[FileSlice]:
    whole = FileSlice(file, kind, options)
    with file.naming_errors():
        if not n_bytes or kind not in ("csv", "tsv"):
            return [whole]
        # Each partition costs some time for every column, so those of a wide table are larger.
        head = file.read(0, 2**18)
        line_bytes = len(head) // (1 + head.count(b"\n") + head.count(b"\r"))
        is_wide = sum(map(head.count, b",;\t|")) > len(head) / 64
        scale = min(max(1, line_bytes // _LONG_LINE), _MAX_SCALE) if is_wide else 1
        return list(cut_text(whole, n_bytes * scale))


def _open_text(
    files: list[InputFile], kind: str, options: ReadOptions, run: Runner, log: ReadLog, *, cut: bool
) -> tuple[Sequence[Slice], RawTable]:
    """Cut text files into slices. The largest decides the dialect and the header for all."""
    n_bytes = PARTITION_BYTES if cut else None
    for file in sorted(files, key=lambda file: -file.size):
        slices, said = _cut_text(file, kind, options, n_bytes), ReadLog()
        with file.naming_errors():
            top, layout = slices[0].read_with_layout(said)
        if top.frame.height:
            break
    else:
        return [], top
    log.notes += said.notes
    if layout is not None and len(files) > 1:
        log.warnings += [each for each in said.warnings if each.code == DOUBTFUL_HEADER]
        quote = "'" if layout.dialect.quote == "'" else options.quote
        header = layout.region.header is not None or options.header
        options = replace(options, delimiter=top.delimiter, quote=quote, header=header)
        cuts = run.map(_cut_text, files, kind, options, n_bytes, label="Cutting the files")
        slices = [piece for pieces in cuts for piece in pieces]
    if len(slices) == 1:  # With more slices, the survey gives these warnings itself.
        log.warnings += said.warnings
    return slices, top


def _require_names(file: InputFile, own: Iterable[str], names: Iterable[str]) -> None:
    own, names = dict.fromkeys(own), dict.fromkeys(names)
    lacking, extra = [n for n in names if n not in own], [n for n in own if n not in names]
    faults = [f"{verb} {listed(n)}" for verb, n in (("lacks", lacking), ("also has", extra)) if n]
    if faults:
        raise DataError(
            f"{file.name!r} does not have the columns of the other files: it "
            f"{' and '.join(faults)}. Export it like them, or give a glob that leaves it out."
        )


def _folder_keys(files: list[InputFile], columns: list[str]) -> list[str]:
    keys = {file: [key for key, _ in file.keys if key not in columns] for file in files}
    for file, own in keys.items():
        _require_names(file, own, keys[files[0]])
    return keys[files[0]]


def _type_hints(
    stored: dict[str, pl.DataType], top: RawTable, options: ReadOptions, expected: Expected
) -> TypeHints:
    forced = {find_column(name, list(stored)): kind for name, kind in options.types.items()}
    wanted = top.declared_types | (expected.types(list(stored)) if expected.types else {}) | forced
    typed = {name for name, dtype in stored.items() if dtype != pl.String or top.decimal_points}
    return TypeHints(
        options,
        wanted,
        set(forced),
        typed,
        top.delimiter,
        expected.conventions,
        expected.last_years,
    )


@dataclass(frozen=True)
class _SliceSurvey:
    n_rows: int
    columns: dict[str, ColumnSurvey]
    target_counts: pl.DataFrame
    marked_encoding: bool = False
    plain: PlainRows | None = None


@dataclass(frozen=True)
class _SurveyRequest:
    stored: dict[str, pl.DataType]
    from_text: dict[str, pl.DataType]
    hints: TypeHints
    target: str | None

    def of_slice(self, piece: Slice) -> tuple[_SliceSurvey, list[Notice]]:
        file, log, keys = piece.file, ReadLog(), dict(piece.file.keys)
        is_parquet = isinstance(piece, ParquetSlice)
        with file.naming_errors():
            raw = piece.read(log, [name for name in self.from_text if name not in keys])
        own = [*raw.frame.columns, *keys]
        if not is_parquet and (raw.frame.height or set(own) - set(self.stored)):
            _require_names(file, own, self.stored)
        with file.naming_errors():
            found = self.of_raw(
                conformed(raw, self.from_text if is_parquet else self.stored, keys), file
            )
        return found, [file.about(warning) for warning in log.warnings]

    def of_raw(self, raw: RawTable, file: InputFile) -> _SliceSurvey:
        def place(row: int) -> str:
            return f"{raw.place(row)} of {file.name!r}" if file.in_folder else raw.place(row)

        columns, missing = dict[str, ColumnSurvey](), list(self.hints.options.missing)
        texts, height = [as_text(raw.frame[name]) for name in self.from_text], raw.frame.height
        for run in in_blocks(texts):
            cells, names = joined(run), [column.name for column in run]
            sizes = cells.str.len_bytes()
            if (longest := sizes.arg_max()) is not None:
                check_cell(sizes[longest], raw.place(longest % raw.frame.height))
            wanted = [self.hints.wanted.get(name) for name in names]
            found = survey_columns(
                Block(cells, len(run)), wanted, missing, place, guarded=bool(self.hints.delimiter)
            )
            columns |= {n: replace(s, n_rows=height) for n, s in zip(names, found, strict=True)}
        counts = count_cells(raw.frame[self.target]) if self.target else pl.DataFrame()
        return _SliceSurvey(raw.frame.height, columns, counts, raw.marked_encoding, raw.plain)


def _survey_all(
    slices: Sequence[Slice], request: _SurveyRequest, run: Runner, log: ReadLog
) -> list[_SliceSurvey]:
    if not request.from_text:  # Parquet needs only its footers.
        sizes = [piece.n_rows for piece in slices if isinstance(piece, ParquetSlice)]
        return [_SliceSurvey(size, {}, pl.DataFrame()) for size in sizes]
    found, warnings = [], []
    for part, said in run.map(request.of_slice, slices, label="Reading the types"):
        found.append(part)
        warnings += said
    log.warnings += warnings[:_MAX_WARNINGS]
    if (more := len(warnings) - _MAX_WARNINGS) > 0:
        log.warn("more", f"There are {more:,} more warnings. Inspect a file to see its own.")
    return found
