import csv
import io
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.exceptions import DataError
from steelyard.io import read_table, write_table

WORDS = st.text("ab ,;\t\n\"'=-é是", max_size=6).map(lambda middle: f"w{middle}z")
COLUMNS = {
    "count": (st.integers(-(2**63), 2**63 - 1), pl.Int64),
    "amount": (st.integers(-(10**9), 10**9).map(lambda n: (2 * n + 1) / 64), pl.Float64),
    "text": (WORDS, pl.String),
    "flag": (st.booleans(), pl.Boolean),
    "day": (st.dates(date(1800, 1, 1), date(2200, 1, 1)), pl.Date),
    "seen": (
        st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)).map(
            lambda moment: moment.replace(second=1, microsecond=0)
        ),
        pl.Datetime("us"),
    ),
}
FULL_ROW = st.tuples(*(values for values, _ in COLUMNS.values()))
GAPPY_ROW = st.tuples(st.integers(0, 9), *(st.none() | v for v, _ in list(COLUMNS.values())[1:]))
SAMPLES = {
    "csv": 'a;b;c\n1,5;"x ""y""";31/01/2024 10:00\n(2);z;2024-02-01\n3%;;true\n',
    "jsonl": '{"a": 1, "b": {"c": "x"}}\n{"a": 2.5, "d": [null]}\n',
    "arff": "@relation r\n@attribute 'a b' real\n@attribute c {x,y}\n"
    "@outputs c\n@data\n1,'x'\n{0 2}\n",
    "libsvm": "+1 qid:1 1:0.5 3:2\n-1 2:1e3 # c\n",
}
PIECES = st.sampled_from(
    [*"\"',;\t\n\r {}[]:%#@?\\-.09e\0é٣", "", "NA", "\\ud800", "9" * 30, "1e999", "0000-00-00"]
)
EDITS = st.lists(st.tuples(st.integers(0, 90), st.integers(0, 8), PIECES), min_size=1, max_size=5)


@pytest.mark.parametrize("extension", ["csv", "tsv", "parquet", "xlsx"])
@given(first=FULL_ROW, rest=st.lists(GAPPY_ROW, max_size=5))
def test_a_table_survives_writing_and_reading(tmp_path_factory, extension, first, rest):
    schema = {name: dtype for name, (_, dtype) in COLUMNS.items()}
    frame = pl.DataFrame([first, *rest], schema, orient="row")
    path = tmp_path_factory.getbasetemp() / f"round_trip.{extension}"
    write_table(frame, path)
    back = read_table(path).frame
    assert (back.schema, back.rows()) == (frame.schema, frame.rows())


@given(
    cells=st.lists(WORDS | st.sampled_from(["007", "1.50", "YES", "NA", "", "x "]), min_size=1),
    delimiter=st.sampled_from(",;\t|"),
)
def test_cells_pass_through_as_written(read, tmp_path_factory, cells, delimiter):
    rows = [["id", "x", "y"], *([str(n), cell, "a"] for n, cell in enumerate(cells))]
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows(rows)
    table, path = read(content.getvalue()), tmp_path_factory.getbasetemp() / "passed.csv"
    write_table(table.frame, path, like=table, source=np.arange(len(cells)))
    with path.open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == rows


@pytest.mark.parametrize("kind", SAMPLES)
@given(edits=EDITS)
def test_a_damaged_file_gives_a_table_or_a_clean_error(read, kind, edits):
    text = SAMPLES[kind]
    for position, length, piece in edits:
        text = text[:position] + piece + text[position + length :]
    try:
        outcome = read(text, format=kind).frame.height > 0
    except DataError as error:
        outcome = str(error).isprintable()
    assert outcome
