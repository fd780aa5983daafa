"""Small Parquet and .xls files that unpack to far more, and damaged ones."""

import io
import os
import struct

import polars as pl
import pytest

from steelyard._io import limits as _limits
from steelyard._io import parquet as _parquet
from steelyard._io.batches import read_batches
from steelyard.exceptions import DataError
from steelyard.io import ReadOptions

END = 0xFFFFFFFE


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
    monkeypatch.setattr(_limits, "machine_memory", lambda: 10**6)
    with pytest.raises(DataError, match="needs more than this machine's"):
        read(parquet(frame), "t.parquet")
    frame.write_parquet(path := tmp_path / "t.parquet")
    batches = read_batches(path, ReadOptions(), lambda *_: {})
    assert sum(len(batch.frame) for batch in batches) == len(frame)
    monkeypatch.setattr(_limits, "machine_memory", lambda: 3 * 10**6)
    assert len(read(parquet(frame), "t.parquet").frame) == len(frame)


def test_damaged_parquet_prints_nothing(read, capfd):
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
    assert capfd.readouterr().err == ""


def test_only_a_panic_is_held_back(capfd):
    for text in (b"thread 'polars-0' panicked at src/read.rs", b"a remark"):
        with _parquet._panics_unprinted():
            os.write(2, text)
    assert capfd.readouterr().err == "a remark"


def xls(*records):
    """A container of one table sector, one directory sector and a workbook."""
    stream = b"".join(struct.pack("<HH", kind, len(body)) + body for kind, body in records)
    count = max(8, -(-len(stream) // 512))
    header = struct.pack("<4s26xB17xI8xI4xI4xI", b"\xd0\xcf\x11\xe0", 9, 1, END, END, 0)
    table = struct.pack(f"<{count + 2}I", END, END, *range(3, count + 2), END)
    entry = struct.pack("<64s52xII4x", "Workbook".encode("utf-16-le"), 2, 512 * count)
    start = header.ljust(512, b"\xff") + table.ljust(512, b"\xff")
    return start + (bytes(128) + entry).ljust(512, b"\0") + stream.ljust(512 * count, b"\0")


def test_xls_counts_a_shared_text_for_each_cell(read, monkeypatch):
    # 3 narrow letters with a run of formatting; then 4,000 narrow ones that go on as 1,000 wide.
    texts = bytes(8) + struct.pack("<HBH3s4xHB", 3, 8, 1, b"abc", 5000, 0) + b"x" * 4000
    cells = [(0xFD, struct.pack("<HHHI", row, 0, 0, row > 0)) for row in range(1001)]
    data = xls((0xFC, texts), (0x3C, b"\1" + b"x\0" * 1000), (0x809, bytes(16)), *cells)
    monkeypatch.setattr(_limits, "MAX_BYTES", 6_000_002)
    with pytest.raises(DataError, match="once unpacked"):
        read(data, "t.xls")
    monkeypatch.setattr(_limits, "MAX_BYTES", 6_000_003)
    with pytest.raises(DataError, match="cannot be opened"):  # It got as far as the reader.
        read(data, "t.xls")


def test_xls_with_one_far_cell_is_refused_before_it_is_opened(read):
    with pytest.raises(DataError, match="65,536 rows and 60,001 columns"):
        read(xls((0x809, bytes(16)), (0x203, struct.pack("<HHHd", 65535, 60000, 0, 1))), "t.xls")
