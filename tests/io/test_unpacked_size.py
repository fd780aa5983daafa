"""Small Parquet and Excel files that unpack to far more, and damaged ones."""

import io

import polars as pl
import pytest
import xlsxwriter

from steelyard._core.runner import Runner
from steelyard._io import limits
from steelyard._io.opening import open_dataset
from steelyard.exceptions import DataError
from steelyard.io import ReadOptions


def parquet(frame, **options):
    frame.write_parquet(file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "last",
    [[1.5] * 140_000, ["x" * 200] * 5000, [[0] * 30] * 5000],
    ids=["numbers", "text", "lists"],
)
def test_parquet_that_cannot_fit_is_only_streamed(read, monkeypatch, tmp_path, last):
    first = pl.Series(last).clear(5000)  # The first rows give no hint.
    frame = pl.DataFrame({"a": pl.concat([first, pl.Series(last)])})
    monkeypatch.setattr(limits, "machine_memory", lambda: 10**6)
    with pytest.raises(DataError, match="needs more than this machine's"):
        read(parquet(frame), "t.parquet")
    frame.write_parquet(path := tmp_path / "t.parquet")
    assert open_dataset(path, ReadOptions(), Runner(1)).n_rows == len(frame)
    monkeypatch.setattr(limits, "machine_memory", lambda: 3 * 10**6)
    assert len(read(parquet(frame), "t.parquet").frame) == len(frame)


def test_damaged_parquet_is_refused(read):
    data = parquet(
        pl.DataFrame({"a": range(20), "b": ["x", "yy"] * 10}), compression="uncompressed"
    )
    refused = 0
    for at in range(190, 360, 2):
        try:
            read(data[:at] + b"\x01" + data[at + 1 :], "t.parquet")
        except DataError:
            refused += 1
    assert refused


def test_a_workbook_that_unpacks_beyond_the_limit_is_refused(read, monkeypatch):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        book.add_worksheet().write_column(0, 0, ["note", *["x" * 32_000] * 10_000])
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 2**27)
    with pytest.raises(DataError, match="memory limit"):
        read(content.getvalue(), "t.xlsx")
