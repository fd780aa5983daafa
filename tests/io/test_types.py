from datetime import UTC, date, datetime

import pytest

from steelyard.exceptions import DataError

JANUARY = [date(2024, 1, 31), date(2024, 1, 2)]


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "?", "NA", "", "-2"], "integer", [1, None, None, None, -2]),
        (["1.5", "NaN", "#DIV/0!", "1e3"], "number", [1.5, None, None, 1000]),
        (["1,234.5", "12,34,567"], "number", [1234.5, 1234567]),
        (["1.234,5", "1\xa0234,5", "2.000"], "number", [1234.5, 1234.5, 2000]),
        (["$1,200.00", "($3.50)", "-$2"], "number", [1200, -3.5, -2]),
        (["−3", "4-", "１２"], "integer", [-3, -4, 12]),
        (["12.3%", "7%"], "number", [0.123, 0.07]),
        (["1,5", "-2", "", "1,234"], "number", [1.5, -2, None, 1.234]),
        (["$5", "", "$6"] * 3, "integer", [5, None, 6] * 3),
        (["5 kg", "6 kg"], "integer", [5, 6]),
        (["$5", "€6"], "text", ["$5", "€6"]),
        (["$5", "6€"], "text", ["$5", "6€"]),
        (["007", "12"], "text", ["007", "12"]),
        (["12345678901234567890123", "1"], "text", ["12345678901234567890123", "1"]),
        (["DE", "NA", "?"], "text", ["DE", "NA", None]),
        (["red", "NA", "None"], "text", ["red", None, "None"]),
        (["1.2.10", "1.3.11"], "text", ["1.2.10", "1.3.11"]),
        (["TRUE", "false", ""], "boolean", [True, False, None]),
        (["2024-01-31", "2024/1/2"], "date", JANUARY),
        (["31.01.2024", "02.01.2024"], "date", JANUARY),
        (["1/31/24", "1/2/24"], "date", JANUARY),
        (["31-Jan-24", "January 2, 2024"], "date", JANUARY),
        (["2024年1月31日", "2024年1月2日"], "date", JANUARY),
        (["1/31/2024 12:05 AM"], "datetime", [datetime(2024, 1, 31, 0, 5)]),
        (["2024-01-31T10:00:00+02:00"], "datetime", [datetime(2024, 1, 31, 8, tzinfo=UTC)]),
    ],
)
def test_a_column_is_read_as_meant(read_column, cells, kind, values):
    table = read_column(cells)
    assert (table.type_of("x"), table.frame["x"].to_list()) == (kind, values)


@pytest.mark.parametrize(
    ("cell", "option", "value"),
    [
        ("1.234", {"decimal": ","}, 1234),
        ("1,234", {"decimal": ","}, 1.234),
        ("1,234", {"decimal": "."}, 1234),
        ("01/02/2024", {"date_order": "dmy"}, date(2024, 2, 1)),
        ("01/02/2024", {"date_order": "mdy"}, date(2024, 1, 2)),
    ],
)
def test_an_ambiguous_value_is_asked_about(read_column, cell, option, value):
    with pytest.raises(DataError, match=f"line 2 .*Pass {next(iter(option))}="):
        read_column([cell])
    assert read_column([cell], **option).frame["x"][0] == value


def test_another_column_settles_an_ambiguous_one(read):
    row = read("a;b;c;d\n1.234;0,5;01/02/2024;31/01/2024\n").frame.row(0)
    assert row == (1234, 0.5, date(2024, 2, 1), date(2024, 1, 31))


def test_a_word_among_numbers_is_reported(read_column):
    cells = [*"12345678", "about 9"]
    assert "'about 9' on line 10" in read_column(cells).warnings[0]
    assert read_column(cells, missing=["about 9"]).type_of("x") == "integer"
    with pytest.raises(DataError, match="'about 9' on line 10"):
        read_column(cells, types={"x": "number"})


@pytest.mark.parametrize(
    ("cell", "kind", "value"),
    [
        ("007", "integer", 7),
        ("NA", "text", "NA"),
        ("Yes", "boolean", True),
        ("45322", "date", JANUARY[0]),
        ("20240131", "date", JANUARY[0]),
        ("2024-01-31", "datetime", datetime(2024, 1, 31)),
    ],
)
def test_a_type_can_be_set(read_column, cell, kind, value):
    assert read_column([cell], types={"X": kind}).frame["x"].to_list() == [value]


def test_spellings_of_a_class_are_merged(read_column):
    table = read_column(["Yes", "yes ", "YES", "Yes", "no", "?"])
    labels, warnings = table.labels("x")
    assert labels.to_list() == ["Yes"] * 4 + ["no", None]
    assert warnings == ["In column 'x', 'Yes', 'yes ', 'YES' were taken as one class, 'Yes'."]
    assert table.find_label("x", "yes") == "Yes"
    with pytest.raises(DataError, match="Its classes are 'Yes', 'no'"):
        table.find_label("x", "fraud")


def test_labels_keep_the_spelling_of_the_file(read_column):
    table = read_column(["+1", "-1"])
    assert table.labels("x")[0].to_list() == ["+1", "-1"]
    assert table.find_label("x", "1") == "+1"
    assert read_column(["a", "A"], types={"x": "text"}).labels("x")[0].to_list() == ["a", "A"]


def test_column_names_are_resolved(read):
    table = read("Is Fraud ,amount\nyes,1\n")
    assert table.column("is_fraud") == "Is Fraud"
    with pytest.raises(DataError, match=r"Did you mean 'amount'\? The columns are"):
        table.column("amuont")
