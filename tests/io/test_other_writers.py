"""Formats as their writers use them, and tables with more than data in them."""

from datetime import UTC, date, datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from steelyard.exceptions import DataError
from steelyard.io import read_table, write_table


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def through_parquet(column, **options):
    table = (
        pa.Table.from_pandas(pd.DataFrame({"x": column}))
        if not options
        else pa.table({"x": column})
    )
    pq.write_table(table, "t.parquet", **options)
    frame = read_table("t.parquet").frame
    for name in ("o.csv", "o.parquet", "o.xlsx"):
        write_table(frame, name)
    return frame["x"]


def test_spark_times_reach_from_year_1_to_9999():
    times = [datetime.max, datetime(2024, 6, 1, 12), datetime.min, None]
    spark = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    assert through_parquet(pa.array(times, pa.timestamp("us")), **spark).to_list() == times


def test_true_nanoseconds_are_kept():
    read = through_parquet(pa.array([5], pa.timestamp("ns")), store_schema=False)
    assert read.to_physical().to_list() == [5]


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "+05:45", "+02:00"])
def test_any_offset_is_a_zone(zone):
    times = pd.to_datetime([f"2025-01-01 10:00{zone}"])
    assert through_parquet(times).to_list() == times.to_list()


@pytest.mark.parametrize(
    "frequency",
    ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-MON", "W-SAT", "D", "h", "min", "ms"],
)
def test_a_period_is_its_start(frequency):
    periods = pd.PeriodIndex(["1961-05-17 10:30", None, "2025-08-03 23:59"], freq=frequency)
    read = through_parquet(periods).cast(pl.Datetime("us"))
    assert read.to_list() == [periods[0].start_time, None, periods[2].start_time]


def test_other_extension_types_become_ordinary():
    assert through_parquet(pd.interval_range(0, 2)).to_list() == ["(0, 1]", "(1, 2]"]
    truths = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([1, 0], pa.int8()))
    assert through_parquet(truths, store_schema=True).to_list() == [True, False]
    assert through_parquet(pa.array(["{}"], pa.json_()), store_schema=True).to_list() == ["{}"]


def arff(read, pattern, cell):
    return read(
        f"@relation r\n@attribute d date {pattern}\n@attribute y real\n@data\n{cell},1\n?,2"
    )


@pytest.mark.parametrize(
    ("pattern", "cell", "expected"),
    [
        ('"yy-MM-dd"', "19-02-03", date(2019, 2, 3)),
        ("MM/dd/yyyy", "01/02/2024", date(2024, 1, 2)),
        ("yyyyMMdd % a remark", "20240102", date(2024, 1, 2)),
        ("'MMM yyyy'", "'Mar 2024'", date(2024, 3, 1)),
        ('"d.M.yyyy h:mm a"', '"2.1.2024 1:05 PM"', datetime(2024, 1, 2, 13, 5)),
        (
            "\"yyyy-MM-dd'T'HH:mmZ\"",
            "2024-01-02T10:00+0530",
            datetime(2024, 1, 2, 4, 30, tzinfo=UTC),
        ),
        ("", "2024-01-02T10:00:00", datetime(2024, 1, 2, 10)),
    ],
)
def test_an_arff_date_follows_its_pattern(read, pattern, cell, expected):
    assert arff(read, pattern, cell).frame["d"].to_list() == [expected, None]


def test_an_arff_date_against_its_pattern_is_not_guessed(read):
    table = arff(read, "MM/dd/yyyy", "25/02/2024")
    assert table.frame["d"].dtype == pl.String
    assert "'25/02/2024' on line 5" in table.warnings[0]


@pytest.mark.parametrize("cells", [["$5", "7円"], ["5 €", "£7"], ["USD 5", "7 EUR"], ["$5", "C$7"]])
def test_two_currencies_are_not_one_number(read_column, cells):
    assert read_column(cells * 3).frame["x"].dtype == pl.String


@pytest.mark.parametrize(
    "path", ["lake", "lake/data", "lake/**/*.parquet", "lake/data/0.parquet", "."]
)
@pytest.mark.parametrize(
    ("kind", "mark"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Hudi", ".hoodie/a"),
        ("Iceberg", "metadata/v1.metadata.json"),
    ],
)
def test_no_path_into_a_versioned_table_is_read(path, kind, mark):
    for name in ("data/0.parquet", mark):
        Path("lake", name).parent.mkdir(parents=True)
        pl.DataFrame({"x": [1]}).write_parquet(Path("lake", name))
    with pytest.raises(DataError, match=kind):
        read_table(path)


NUMBERED = "".join(f"{n},{n % 7}.5,{n % 3},{n % 2}\n" for n in range(20))
NAMED = "".join(f"Firm {n},{n % 7}.5,{n % 3},{n % 2}\n" for n in range(20))


@pytest.mark.parametrize(
    ("rows", "closing"),
    [
        (NUMBERED, "Total lent under scheme 1: 8100450,,,\nTotal lent under scheme 2: 0,,,\n"),
        (NUMBERED, "Total,67,,\nAverage,3.35,,\nExported by the loans desk,,,\n"),
        (NUMBERED, "Source: the loans desk\n"),
        (NAMED, "Total amount funded: 67,,,\n"),
        (NAMED, "Subtotal,60,,\nGrand total,67,,\n,,,\n"),
    ],
)
def test_closing_totals_and_notes_are_left_out(read, rows, closing):
    table = read("id,amount,term,label\n" + rows + closing)
    assert table.frame.equals(read("id,amount,term,label\n" + rows).frame)
    assert "Left out line" in table.warnings[0]


@pytest.mark.parametrize(
    "last", ["Total Energies,4.5,,1", "Acme Holdings Ltd,,,", "Count Basie,1.5,2,"]
)
def test_a_last_row_with_gaps_is_still_data(read, last):
    assert read("id,amount,term,label\n" + NAMED + last).frame.height == 21
