import io
import json
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from steelyard.exceptions import DataError
from steelyard.io import read_table

ARFF = """% A remark
@RELATION claims
@ATTRIBUTE 'the amount' NUMERIC
@ATTRIBUTE note string
@ATTRIBUTE class {0, 1}
@DATA
1.5, 'it\\'s, fine', 1 % why
?, NA, 0
{1 "a b"}
"""
SHEET = [["x", "code", "day"], [1e-12, "007", date(2024, 1, 2)], [1.234, "8", None]]


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return content.getvalue()


def test_published_files_match_their_description(shared_data):
    described = json.loads((shared_data / "raw" / "expected.json").read_text())
    assert described
    for name, expected in described.items():
        table = read_table(shared_data / "raw" / name)
        target = table.frame.columns[expected["target_index"]]
        assert table.frame.shape == (expected["rows"], expected["columns"]), name
        assert expected["target_column"] in (None, target), name
        assert dict(table.labels(target)[0].value_counts().rows()) == expected["class_counts"], name
        assert sum(table.frame.null_count().row(0)) == expected["missing_cells"], name
        assert (table.declared_target == target) == (expected["format"] in ("keel", "libsvm")), name
        assert table.warnings == [], name


def test_a_sheet_is_found_under_its_title_and_after_notes(read):
    table = read(workbook(notes=[["Read me"]], data=[["Report"], [], *SHEET]), "misnamed.csv")
    assert table.frame.rows() == [tuple(row) for row in SHEET[1:]]


def test_several_tables_need_a_choice(read):
    content = workbook(march=SHEET, april=SHEET[:2])
    with pytest.raises(DataError, match=r"'march', 'april'.*sheet="):
        read(content)
    assert read(content, sheet="April").frame.height == read(content, sheet=2).frame.height == 1
    with pytest.raises(DataError, match="Did you mean 'april'"):
        read(content, sheet="apryl")


def test_a_far_away_cell_is_refused_before_it_is_allocated(read, monkeypatch):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, 1)
        sheet.write(30_000, 16_000, 1)
    monkeypatch.setattr("steelyard._io.limits.MAX_WORKBOOK_BYTES", 2**30)
    with pytest.raises(DataError, match="limit"):
        read(content.getvalue())


def test_json_lines_and_arrays(read):
    records = [{"a": 1, "b": {"c": "2024-01-02"}}, {"d": [1], "a": "2.5"}]
    for content in ("\n".join(map(json.dumps, records)), json.dumps(records, indent=2)):
        assert read(content, "rows").frame.to_dict(as_series=False) == {
            "a": [1, 2.5],
            "b.c": [date(2024, 1, 2), None],
            "d": [None, "[1]"],
        }


def test_arff(read):
    frame = read(ARFF, "claims.arff").frame
    assert frame.columns == ["the amount", "note", "class"]
    assert frame.rows() == [(1.5, "it's, fine", "1"), (None, "NA", "0"), (0, "a b", "0")]


def test_keel_names_its_target(read):
    header = "@relation r\n@attribute y{a,b}\n@attribute x real[0,1]\n@inputs x\n@output y\n@data\n"
    table = read(header + "a, <null>\nb, 0.5\n", "r.dat")
    assert (table.declared_target, table.frame.rows()) == ("y", [("a", None), ("b", 0.5)])


def test_libsvm(read):
    table = read("+1 1:0.5 3:2 # first\n-1\n-1 2:1\n", "rows")
    assert table.frame.rows() == [(1, 0.5, 0, 2), (-1, 0, 0, 0), (-1, 0, 1, 0)]
    assert table.declared_target == "label"


def test_parquet_keeps_its_types(read):
    frame = pl.DataFrame(
        {"a": ["1", "NA"], "b": [[1], [2]], "c": pl.Series([1, -9], dtype=pl.Int8)}
    )
    content = io.BytesIO()
    frame.write_parquet(content)
    assert read(content.getvalue()).frame.equals(frame)
    table = read(content.getvalue(), types={"a": "integer"}, missing=["-9"])
    assert table.frame.rows() == [(1, [1], 1), (None, [2], None)]
    assert table.type_of("b") == "other"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": \n', "line 2 is not valid JSON"),
        ('{"a": 1, "a": 2}', "key 'a' twice"),
        ('[{"a": 1}, {"a": 2}', "cut short"),
        ('{"a": 1}\n3\n', "Line 2 holds '3'"),
        (ARFF + "1, a\n", "Line 10 has 2 values"),
        (ARFF + "x, a, 1\n", "'x' on line 10"),
        (ARFF + "{7 1}\n", "index from 0 to 2"),
        ("1 1:2 1:3\n", "not valid LIBSVM"),
        ("1 99999999999:1\n", "limit"),
        (b"PAR1\0\0\0", "is damaged"),
        (b"PK\x03\x04\0\0", "Excel workbook"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content, "table")
