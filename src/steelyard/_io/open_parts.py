"""Open a large file, a folder or a glob: cut it into parts, and find the schema they share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from steelyard._io.cells import Log, counted, listed, shown
from steelyard._io.common_types import Evidence, common_dtype, evidence_of, merged, rules_from
from steelyard._io.listing import File, list_files
from steelyard._io.names import find_column
from steelyard._io.options import ReadOptions
from steelyard._io.part_labels import tally_of
from steelyard._io.parts import Part, PartedTable, Runs, Schema, cells_of_piece, with_columns
from steelyard._io.pieces import (
    ParquetPiece,
    PieceSize,
    TextPiece,
    cut_parquet,
    format_of,
    naming,
    text_pieces,
)
from steelyard._io.type_warnings import warn_of_doubts
from steelyard.exceptions import DataError

PIECE_SIZE = PieceSize()
_MOST_WARNINGS = 20
_ROW_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")
Piece = ParquetPiece | TextPiece
Sized = tuple[Piece, int]
Stored = dict[str, pl.DataType]


def open_parts(
    path: str | Path,
    options: ReadOptions,
    run: Runs,
    *,
    target: str | None = None,
    declare: Callable[[list[str]], dict[str, str]] | None = None,
    usual: Sequence[str] = (),
) -> PartedTable:
    """Parquet or delimited text as parts, whose cuts depend on nothing but the files.

    Parquet needs only its footers. Text is read once, since every cell counts towards its
    column's type; naming the `target` lets `count_labels` do without a pass of its own.
    `declare(names)` gives the types of text columns that are known from elsewhere, as
    `Cells.declared_types`, and the decimal marks and orders of dates in `usual` settle what the
    files leave open.
    """
    log = Log()
    files = list_files(path, log)
    formats = dict(zip(files, run.map(_format, files, options), strict=True))
    examples = {kind: file for file, kind in reversed(formats.items()) if kind}
    if len(examples) > 1:
        raise DataError(
            f"{examples['parquet'].name!r} is Parquet, but {examples['csv'].name!r} is text. "
            "Give a glob that matches only one kind, such as '*.parquet'."
        )
    filled = [file for file, kind in formats.items() if kind]
    in_one_file = len(files) == 1 and files[0].name == str(path)
    if "parquet" in examples:
        found = _cut_parquet_files(filled, run, log, keep_index=in_one_file)
    else:
        found = _cut_text_files(filled, options, run, log)
    if found is None:
        raise DataError(f"{str(path)!r} has no rows. Check the export that made it.")

    keys = _folder_keys([piece.file for piece in found.pieces], found.stored)
    stored = found.stored | dict.fromkeys(keys, pl.String())
    pieces = [replace(p, file=_only_keys(p.file, keys)) for p in found.pieces]
    forced = {find_column(name, list(stored)): kind for name, kind in options.types.items()}
    is_text = found.kind != "parquet"
    from_text = {n: t for n, t in stored.items() if is_text or n in keys or n in forced}
    declared = declare(list(stored)) if declare else {}
    wanted = {name: kind for name, kind in (declared | forced).items() if name in from_text}
    tallied = find_column(target, list(stored)) if target else None
    survey = _Survey(from_text, wanted, options, tallied if is_text else None, found.reference)
    sized, evidence, tallies = survey.of_all(pieces, run, log)

    rules = rules_from(evidence, options, wanted, frozenset(usual), log)
    schema = Schema(stored, rules, options, found.marked_encoding)
    parts, start = list[Part](), 0
    for piece, size in sized:
        if size:
            parts.append(Part(len(parts), start, size, piece, schema))
            start += size
    if is_text:
        warn_of_doubts(parts[0].read().frame, [n for n in stored if n not in wanted], log)
    if keys:
        log.notes.append(f"The folders' names give {listed(keys)}.")
    log.notes.append(f"Streamed {counted(len(files), 'file')} in {counted(len(parts), 'part')}.")
    notes, warnings = (list(dict.fromkeys(said)) for said in (log.notes, log.warnings))
    return PartedTable(str(path), found.kind, files, parts, schema, notes, warnings, tallies)


@dataclass(frozen=True)
class _Cut:
    kind: str
    pieces: Sequence[Piece]
    stored: Stored
    reference: File  # The file whose columns the others must have.
    marked_encoding: bool = False


def _format(file: File, options: ReadOptions) -> str | None:
    with naming(file):
        return format_of(file, options)


def _cut_parquet(file: File, size: PieceSize) -> tuple[list[ParquetPiece], Stored]:
    with naming(file):
        pieces, schema = cut_parquet(file, size)
        return pieces, dict(schema)


def _cut_parquet_files(files: list[File], run: Runs, log: Log, *, keep_index: bool) -> _Cut | None:
    pieces, stored, holders = list[ParquetPiece](), Stored(), dict[str, list[ParquetPiece]]()
    log.notes.append("Read as Parquet, with its own column types.")
    for own, schema in run.map(_cut_parquet, files, PIECE_SIZE):
        if not own:
            continue
        for name in [] if keep_index else list(filter(_ROW_INDEX.fullmatch, schema)):
            log.notes.append(f"Left out {shown(name)}, the row index that pandas or Dask saved.")
            del schema[name]
        pieces += own
        stored = stored or dict(schema)
        _require_names(own[0].file, schema, pieces[0].file, stored)
        for name, dtype in schema.items():
            earlier = holders.setdefault(name, [])
            if (common := common_dtype(stored[name], dtype)) is None:
                # A column that is empty throughout a file may have been saved with any type.
                if _all_missing(own, name):
                    continue
                if not _all_missing(earlier, name):
                    raise DataError(
                        f"Column {shown(name)} holds {dtype} in {own[0].file.name!r}, but "
                        f"{stored[name]} in {earlier[0].file.name!r}. Export them with one type."
                    )
            stored[name] = dtype if common is None else common
            earlier += own
    return _Cut("parquet", pieces, stored, pieces[0].file) if pieces else None


def _all_missing(pieces: list[ParquetPiece], name: str) -> bool:
    for piece in pieces:
        with naming(piece.file):
            values = piece.cells([name], None).frame.to_series()
        if (values.fill_nan(None) if values.dtype.is_float() else values).count():
            return False
    return True


def _cut_text(file: File, options: ReadOptions, size: PieceSize) -> list[TextPiece]:
    with naming(file):
        return list(text_pieces(file, options, size))


def _cut_text_files(files: list[File], options: ReadOptions, run: Runs, log: Log) -> _Cut | None:
    """The largest file shows the dialect and the header best, so it decides for the others."""
    for reference in sorted(files, key=lambda file: -file.size):
        said = Log()
        with naming(reference):
            cells, layout, encoding = next(text_pieces(reference, options, PIECE_SIZE)).cells(said)
        if layout is not None:
            break
    else:
        return None
    log.notes += said.notes
    delimiter, named = layout.dialect.delimiter, layout.table.header is not None
    if len(files) > 1:
        quote = "'" if layout.dialect.quote == "'" else options.quote
        header = named or options.header
        options = replace(options, delimiter=delimiter, quote=quote, header=header)
        log.warnings += [warning for warning in said.warnings if "--no-header" in warning]
    cuts = run.map(_cut_text, files, options, PIECE_SIZE, label="Cutting the files")
    pieces = [piece for own in cuts for piece in own]
    stored: Stored = dict.fromkeys(cells.frame.columns, pl.String())
    kind = "tsv" if delimiter == "\t" else "csv"
    return _Cut(kind, pieces, stored, reference, encoding != "utf-8")


def _require_names(file: File, own: Iterable[str], reference: File, names: Iterable[str]) -> None:
    own, names = dict.fromkeys(own), dict.fromkeys(names)
    lacking, extra = [n for n in names if n not in own], [n for n in own if n not in names]
    if lacking or extra:
        faults = [f"lacks {listed(lacking)}"] * bool(lacking)
        faults += [f"also has {listed(extra)}"] * bool(extra)
        raise DataError(
            f"{file.name!r} does not have the columns of {reference.name!r}: it "
            f"{' and '.join(faults)}. Export it like the others, or give a glob that leaves it out."
        )


def _folder_keys(files: list[File], stored: Stored) -> list[str]:
    def keys_of(file: File) -> list[str]:
        return [key for key, _ in file.keys if key not in stored]

    for file in dict.fromkeys(files):
        _require_names(file, keys_of(file), files[0], keys_of(files[0]))
    return keys_of(files[0])


def _only_keys(file: File, keys: list[str]) -> File:
    return replace(file, keys=tuple(pair for pair in file.keys if pair[0] in keys))


@dataclass(frozen=True)
class _Survey:
    """One pass that counts the rows of text, and finds what its columns could be."""

    columns: Stored
    wanted: dict[str, str]
    options: ReadOptions
    target: str | None
    reference: File

    def of_all(
        self, pieces: list[Piece], run: Runs, log: Log
    ) -> tuple[list[Sized], dict[str, Evidence], dict[str, list[pl.DataFrame]]]:
        if not self.columns:
            return [(p, p.n_rows) for p in pieces if isinstance(p, ParquetPiece)], {}, {}
        sizes, tallies, warnings = [], [], []
        evidence = dict.fromkeys(self.columns, Evidence("empty"))
        for size, own, tally, said in run.map(_survey, pieces, self, label="Reading the types"):
            sizes.append(size)
            warnings += said
            tallies += [] if tally is None else [tally]
            for name, found in own.items():
                evidence[name] = merged(evidence[name], found)
        log.warnings += warnings[:_MOST_WARNINGS]
        if (more := len(warnings) - _MOST_WARNINGS) > 0:
            files = {warning.partition(": ")[0] for warning in warnings[_MOST_WARNINGS:]}
            log.warnings.append(
                f"There are {more:,} more warnings, about {counted(len(files), 'file')}. Inspect "
                "a file by itself to see its own."
            )
        return sizes, evidence, {self.target: tallies} if self.target else {}


def _survey(
    piece: Piece, survey: _Survey
) -> tuple[Sized, dict[str, Evidence], pl.DataFrame | None, list[str]]:
    file, log, keys = piece.file, Log(), dict(piece.file.keys)
    if isinstance(piece, ParquetPiece):
        with naming(file):
            cells = cells_of_piece(piece, survey.columns, None, log)
    else:
        with naming(file):
            cells, layout, encoding = piece.cells(log)
        if cells.frame.is_empty():
            if strangers := [name for name in cells.frame.columns if name not in survey.columns]:
                _require_names(file, strangers, survey.reference, survey.columns)
            return (piece, 0), {}, None, [f"{file.name!r}: {warning}" for warning in log.warnings]
        _require_names(file, [*cells.frame.columns, *keys], survey.reference, survey.columns)
        piece = piece.with_shortcut(cells, layout, encoding)
        cells = with_columns(cells, survey.columns, keys)
    with naming(file):
        evidence = {
            c.name: evidence_of(c, cells, survey.options, survey.wanted.get(c.name), file.name)
            for c in cells.frame.iter_columns()
        }
    tally = tally_of(cells.frame[survey.target]) if survey.target else None
    warnings = [f"{file.name!r}: {warning}" for warning in log.warnings]
    return (piece, cells.frame.height), evidence, tally, warnings
