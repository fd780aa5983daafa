import os
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest

from steelyard.exceptions import DataError
from steelyard.io import atomic_output, check_output, read_table, write_table

WRITTEN = "code,price,n,day,ok,y\n007,1.50,+3,31/01/2024,TRUE,YES\n010,NA,4,01/02/2024,FALSE,yes \n"
FORMULAS = ["=1+1", "@SUM(A1)", "-2+3", "'=quoted", "-5", "-", "<r>&</r>"]


def test_rows_keep_their_spelling(read, capsys):
    table, source = read(WRITTEN), np.array([1, 0, 1])
    frame = table.frame.with_columns(table.labels("y")[0])[source].drop("ok").with_columns(p=0.5)
    write_table(frame, "-", like=table, source=source)
    second = "010,NA,4,01/02/2024,yes ,0.5"
    first = "007,1.50,+3,31/01/2024,YES,0.5"
    assert capsys.readouterr().out.splitlines() == ["code,price,n,day,y,p", second, first, second]


def test_a_replaced_column_is_not_taken_from_the_input(read, capsys):
    table = read(WRITTEN)
    write_table(pl.DataFrame({"n": [0.25, 0.5]}), "-", like=table, source=np.arange(2))
    assert capsys.readouterr().out == "n\n0.25\n0.5\n"


@pytest.mark.parametrize("extension", ["csv", "tsv", "csv.gz", "parquet", "xlsx"])
def test_synthetic_rows_read_back_to_the_same_types(read, tmp_path, extension):
    table = read("a;n;share;day\n1.234,50 €;3;10%;31.01.2024\n2,5 €;6;20%;01.02.2024\n")
    source, path = np.array([0, 1, 0]), tmp_path / f"out.{extension}"
    frame = table.frame[source].with_columns(
        a=pl.Series([1234.5, 2.5, 7.125]),
        n=pl.Series([3, 6, 4.7], dtype=pl.Float64),
        share=pl.Series([0.1, 0.2, 0.155]),
    )
    write_table(frame, path, like=table, source=source, changed=np.array([False, False, True]))
    back = read_table(path).frame
    assert back.schema == table.frame.schema
    assert back.rows() == [*table.frame.rows(), (7.125, 5, 0.155, table.frame["day"][0])]


def test_formulas_stay_text(tmp_path):
    frame = pl.DataFrame({"=name": FORMULAS, "n": -1.5})
    write_table(frame, tmp_path / "out.csv")
    cells = [line.split(",")[0] for line in (tmp_path / "out.csv").read_text().split()]
    assert cells == ["'=name", "'=1+1", "'@SUM(A1)", "'-2+3", "''=quoted", "-5", "-", "<r>&</r>"]
    assert read_table(tmp_path / "out.csv").frame.equals(frame)
    write_table(frame, tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")
    assert read_table(tmp_path / "out.xlsx").frame.equals(frame)


def test_a_sheet_loses_no_digits_and_no_text(tmp_path):
    write_table(pl.DataFrame({"id": [2**62 + 1]}), tmp_path / "out.xlsx")
    assert read_table(tmp_path / "out.xlsx").frame.item() == 2**62 + 1
    with pytest.raises(DataError, match="32,767"):
        write_table(pl.DataFrame({"text": ["a" * 40_000]}), tmp_path / "out.xlsx")


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_input_is_never_overwritten(tmp_path, link):
    path = target = tmp_path / "in.csv"
    path.write_text(WRITTEN)
    if link:
        link(path, target := tmp_path / "link.csv")
    table = read_table(path)
    with pytest.raises(DataError, match="is an input"):
        write_table(table.frame.head(1), target, like=table)
    assert path.read_text() == WRITTEN


@pytest.mark.parametrize(
    ("name", "message"), [("", "is a folder"), ("no/out.csv", "not exist"), ("out.doc", "format")]
)
def test_a_bad_destination_is_refused(tmp_path, name, message):
    with pytest.raises(DataError, match=message):
        check_output(tmp_path / name, inputs=[], table=True)


def test_an_interrupt_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def interrupted():
        with atomic_output(path) as temporary:
            temporary.write_text("new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


FULL_DISK = """
import resource, polars as pl
from steelyard.exceptions import DataError
from steelyard.io import write_table
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for name in ("a.csv", "a.csv.gz", "a.parquet", "a.xlsx"):
    try:
        write_table(pl.DataFrame({"x": range(20_000)}), name)
    except DataError as error:
        print(error)
"""


def test_a_full_disk_leaves_nothing(tmp_path):
    pytest.importorskip("resource")
    command = [sys.executable, "-B", "-c", FULL_DISK]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.stdout.count("Could not write"), result.stderr) == (4, "")
    assert list(tmp_path.iterdir()) == []
