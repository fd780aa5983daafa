"""Files that can be read in two ways are read rightly, or refused with the option that decides."""

import pytest
import xlsxwriter

from steelyard.exceptions import DataError
from steelyard.io import read_table


def amounts(read, cells, delimiter="\t", other="a", **options):
    lines = [f"{cell}{delimiter}{other}" for cell in cells.split()]
    return read("\n".join([f"x{delimiter}y", *lines]), **options).frame["x"].to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("950 1.200 12.500 80", [950, 1200, 12500, 80]),
        ("€950 €1.200", [950, 1200]),
        ("1.200 12.500", [1.2, 12.5]),
        ("950 1.200 0.125", [950, 1.2, 0.125]),
        ("2 1.125 0", [2, 1.125, 0]),
        ("999 -999 1.200", [999, -999, 1.2]),
    ],
)
def test_a_dot_marks_thousands_where_the_column_shows_it(read, cells, expected):
    assert amounts(read, cells) == expected


@pytest.mark.parametrize(
    ("cells", "delimiter", "other"),
    [
        ("950 1.234", "\t", "a"),
        ("80 1.200", "\t", "a"),
        ("950 1.200", ",", "a"),
        ("950 1.200", "\t", "0.5"),
    ],
)
def test_a_dot_that_may_mark_thousands_is_asked_about(read, cells, delimiter, other):
    with pytest.raises(DataError) as caught:
        amounts(read, cells, delimiter, other)
    assert (caught.value.code, caught.value.column) == ("ambiguous_value", "x")
    assert amounts(read, cells, delimiter, other, decimal=".")[1] < 2


@pytest.mark.parametrize(
    "footer", ["17/03/2021;;1;;09:41:07;", ";;Page 1 of 2;;;", "Page 2", "Crashes;;;;;2021-03-17"]
)
def test_the_footer_of_every_page_is_left_out(read, footer):
    page = [f"K{i};{i % 10};Street {i % 7};{i % 24};{i % 4};{i % 2}" for i in range(30)]
    table = read("\n".join(["case;district;street;hour;cars;y", *page, footer, *page, footer]))
    assert table.frame["hour"].to_list() == [i % 24 for i in range(30)] * 2


def test_a_last_row_with_a_date_and_gaps_is_no_footer(read):
    rows = [f"2024-01-{10 + i},{i},a,{i % 2}," for i in range(12)]
    text = "\n".join(["day,n,kind,y,cancelled", *rows, "2024-01-30,,,0,2024-02-01"])
    assert read(text).frame.height == 13


@pytest.mark.parametrize(
    ("name", "content"),
    [("feb.xlsx", "PK"), ("feb.txt", "a;b\n1;2\n"), ("feb.json", '[{"a": 1}]'), ("f.jsonl", "{}")],
)
def test_no_table_in_a_folder_is_passed_over(tmp_path, name, content):
    (tmp_path / "jan.csv").write_text("a,b\n1,2\n")
    (tmp_path / "notes.txt").write_text("Exported on Monday, by hand.\nAsk Al.\n")
    assert read_table(tmp_path).frame.height == 1
    (tmp_path / name).write_text(content)
    with pytest.raises(DataError, match=name):
        read_table(tmp_path)


def test_a_short_sheet_with_the_same_names_is_not_passed_over(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        for n_rows in (100, 2):
            sheet = book.add_worksheet()
            for at, row in enumerate([("a", "b"), *[(1, 2)] * n_rows]):
                sheet.write_row(at, 0, row)
    with pytest.raises(DataError, match="several sheets"):
        read_table(tmp_path / "t.xlsx")


MISREAD = pytest.mark.xfail(reason="The detector guesses wrongly; the warning shows a sample.")


@pytest.mark.parametrize(
    ("encoding", "names", "labels"),
    [
        ("gbk", "n,y", ("正常", "欺诈")),
        pytest.param("gbk", "年龄,是否违约", ("a", "b"), marks=MISREAD),
        ("cp1252", "Größe,Prüfung", ("a", "b")),
        pytest.param("cp1250", "dochód,spłata", ("spłacony", "zaległy"), marks=MISREAD),
        ("cp1250", "číslo,výsledek", ("schváleno", "zamítnuto")),
    ],
)
def test_a_few_words_among_many_numbers_show_the_encoding(read, encoding, names, labels):
    lines = [names, *(f"{i},{labels[i % 9 == 1]}" for i in range(2000))]
    frame = read("\n".join(lines).encode(encoding)).frame
    assert (frame.columns, tuple(frame[:2, 1])) == (names.split(","), labels)


def test_a_guessed_encoding_is_shown_and_can_be_given(read):
    data = "id,x\n1,£3\n2,£4\n".encode("cp1252")
    assert any("is not UTF-8" in warning for warning in read(data).warnings)
    assert read(data, encoding="cp1252").frame["x"].to_list() == [3, 4]
