"""Each fast path finds what the general one does."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from steelyard._core.runner import Runner
from steelyard._io import opening
from steelyard._io.cells.readings import read_times
from steelyard._io.formats.grid import cut
from steelyard._io.formats.records import Dialect
from steelyard._io.types import survey
from steelyard.exceptions import DataError
from steelyard.io import ReadOptions, read_table

CELLS = [
    *("0", "7", "-12", "+5", "007", "+4912345678901", "1.234", "1,234", "0.5", "2,5", "1e3", " 8 "),
    *("inf", "NaN", "NA", "-", "", "9" * 20, "true", "FALSE", "word", "$3", "2024-01-31"),
]
COLUMN = st.lists(st.sampled_from(CELLS), min_size=1, max_size=3)


def outcome(path):
    try:
        table = read_table(path, ReadOptions(header=True, skip_rows=0))
    except DataError as error:
        return str(error)
    return table.frame.schema, table.frame.rows(), table.notes, table.warnings


@given(st.lists(COLUMN, min_size=1, max_size=4))
def test_a_block_of_columns_is_typed_as_each_would_be_alone(tmp_path_factory, columns):
    path = tmp_path_factory.getbasetemp() / "block.csv"
    # The rarer cells come late, below the rows that are looked at first.
    rows = zip(range(40), *([own[0]] * (40 - len(own)) + own for own in columns), strict=True)
    names = ["id", *(f"column_{at}" for at in range(len(columns)))]
    path.write_text("\n".join("|".join(map(str, row)) for row in [names, *rows]))
    fast = outcome(path)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("bare_numbers", "plain_columns", "_of_iso_dates"):
            patch.setattr(survey, name, lambda *_, **__: None)
        patch.setattr("steelyard._io.types.blocks._LONG_COLUMN", 0)
        assert outcome(path) == fast


@given(st.lists(st.none() | st.datetimes(), min_size=1), st.sampled_from([10, 19, 21, 23, 26]))
def test_dates_of_one_length_are_read_as_python_reads_them(moments, length):
    cells = [
        at and at.isoformat(timespec="microseconds")[:length] for at in [datetime.max, *moments]
    ]
    expected = [cell and datetime.fromisoformat(cell) for cell in cells]
    assert read_times(pl.Series(cells), "", "when")[0].to_list() == expected


@pytest.mark.parametrize(
    "cell",
    [
        *("2023-02-29 00:00:00", "2024-13-01 00:00:00", "2024-01-00 00:00:00"),
        *("0000-01-01 00:00:00", "2024-01-01 24:00:00", "2024-01-01 00:00:0x"),
    ],
)
def test_an_invalid_date_is_refused_among_valid_ones(cell):
    with pytest.raises(DataError, match=cell):
        read_times(pl.Series(["2024-02-29 23:59:59", cell]), "", "when")


@pytest.mark.parametrize("delimiter", [",", "\t", "|"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_second_reading_without_checks_gives_the_same_values(
    tmp_path, monkeypatch, delimiter, end
):
    monkeypatch.setattr(opening, "PARTITION_BYTES", 400)
    amounts = ["1.5"] * 20 + ["(3)", " 2 ", "", '"1,234.5"'] * 5 + ["-0.25"] * 20
    lines = [["id", "amount", "paid", "note"]]
    lines += [
        [str(n), cell, ["True", "false", ""][n % 3], '"a, b"'] for n, cell in enumerate(amounts)
    ]
    path = tmp_path / "table.csv"
    path.write_text("Title" + end + end.join(map(delimiter.join, lines)), newline="")
    parts = opening.open_dataset(path, ReadOptions(), Runner(1)).partitions
    assert len(parts) > 1
    assert all(part.source.plain for part in parts)
    quick = pl.concat(part.parse(part.raw(as_written=[])).frame for part in parts)
    assert_frame_equal(quick, read_table(path).frame)


def test_a_long_column_of_ids_is_typed_without_its_distinct_cells(tmp_path, monkeypatch):
    cells = [f"C{n}" for n in range(12_000)] + [" N/A", "", "NA", "7", "-"]
    (path := tmp_path / "ids.csv").write_text("n,id\n" + "".join(f"1,{cell}\n" for cell in cells))
    with monkeypatch.context() as patch:
        patch.setattr(survey, "_survey_column", None)
        fast = outcome(path)
    monkeypatch.setattr(survey, "_of_many_words", lambda *_: None)
    assert outcome(path) == fast


def test_the_cells_of_each_record_are_counted():
    widths = np.random.default_rng(0).integers(1, 90, 200)
    text = "\n".join(",".join(['"a,\nb"', "c", "dd"][j % 3] for j in range(n)) for n in widths)
    grid = cut(text, Dialect(","), 1)
    assert grid.regular
    assert grid.widths.tolist() == widths.tolist()
