"""A table in partitions reads as the same table in one small file does."""

import gzip
import pickle
from datetime import date
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from steelyard._core.runner import Runner
from steelyard._io import listing as _listing
from steelyard._io import opening
from steelyard._io.class_counts import count_classes
from steelyard._io.listing import is_large
from steelyard._io.opening import open_dataset
from steelyard._io.raw_table import detached
from steelyard._io.source import InputFile
from steelyard._io.table import stack_tables
from steelyard._io.write_partitions import OutputRows, check_table_output, write_partitions
from steelyard.exceptions import DataError
from steelyard.io import ReadOptions, read_table

RUN = Runner(1)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch, tmp_path):
    monkeypatch.setattr(opening, "PARTITION_CELLS", 60)
    monkeypatch.setattr(opening, "PARTITION_BYTES", 512)
    monkeypatch.chdir(tmp_path)


def opened(path, **options):
    return open_dataset(path, ReadOptions(**options), RUN)


def whole(table):
    return stack_tables(
        [pickle.loads(pickle.dumps(part)).read() for part in table.partitions]
    ).frame


def folder(tmp_path, files):
    for name, content in files.items():
        file = tmp_path / "data" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pl.DataFrame):
            content.write_parquet(file)
        else:
            file.write_bytes(content.encode() if isinstance(content, str) else content)
    return "data"


def column_file(tmp_path, cells):
    lines = ["row;value", *(f"{row};{cell}" for row, cell in enumerate(cells))]
    (tmp_path / "table.csv").write_text("\n".join(lines) + "\n")
    return "table.csv"


LATE = {
    "float": ("7", "2.5"),
    "word": ("7", "seven"),
    "code": ("7", "007"),
    "decimal-comma": ("1,234", "1,5"),
    "decimal-point": ("1.234", "1.5"),
    "both-marks": ("1.5", "1,5"),
    "day-first": ("01/02/2024", "25/02/2024"),
    "month-first": ("01/02/2024", "02/25/2024"),
    "both-orders": ("25/02/2024", "02/25/2024"),
    "time": ("2024-01-31", "2024-01-31 10:30:00"),
    "zone": ("2024-01-31 10:30:00", "2024-01-31T10:30:00+02:00"),
    "empty-then-number": ("", "3"),
    "na-then-number": ("NA", "3"),
    "na-then-country": ("NA", "DE"),
    "na-then-word": ("NA", "blue"),
    "dash-then-word": ("-", "blue"),
    "currency": ("5", "$6"),
    "two-currencies": ("$5", "€6"),
    "percent": ("5%", "6"),
    "boolean": ("?", "TRUE"),
    "date-and-number": ("2024-01-31", "6"),
}


@pytest.mark.parametrize("order", [1, -1], ids=["late", "early"])
@pytest.mark.parametrize("case", LATE)
@pytest.mark.slow
def test_every_cell_counts_towards_the_type(tmp_path, case, order):
    usual, other = LATE[case]
    path = column_file(tmp_path, ([usual] * 150 + [other] * 120)[::order])
    table = opened(path)
    assert len(table.partitions) > 1
    assert_frame_equal(whole(table), read_table(path).frame)
    assert table.described().frame.schema == read_table(path).frame.schema


def test_an_ambiguous_date_is_asked_about_and_the_option_settles_it(tmp_path):
    path = column_file(tmp_path, ["01/02/2024"] * 100)
    with pytest.raises(DataError, match=r"line 2 .*date_order='dmy'"):
        opened(path)
    assert set(whole(opened(path, date_order="mdy"))["value"]) == {date(2024, 1, 2)}


def test_a_late_word_is_reported_with_its_line(tmp_path):
    path = column_file(tmp_path, [1] * 200 + ["oops"] + [2] * 50)
    assert "'oops' on line 202" in opened(path).warnings[0].text
    with pytest.raises(DataError, match=r"'oops' on line 202"):
        opened(path, types={"value": "number"})
    assert whole(opened(path, missing=["oops"]))["value"].null_count() == 1


@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
def test_a_file_is_cut_between_records(tmp_path, encoding, end, packed):
    rows = [f'{row},"café, ""no. {row}""{end * (row % 3)}again",{row / 4}' for row in range(60)]
    data = end.join(["Export", "", "id,note,amount", *rows]).encode(encoding)
    (tmp_path / "table.csv").write_bytes(gzip.compress(data) if packed else data)
    table = opened("table.csv")
    assert len(table.partitions) > 2
    assert_frame_equal(whole(table), read_table("table.csv").frame)


@given(st.lists(st.tuples(st.integers(0, 310_000), st.integers(1, 200_000)), max_size=4))
def test_any_range_of_a_gzip_file_of_several_members(tmp_path_factory, ranges):
    file = tmp_path_factory.getbasetemp() / "members.gz"
    data = np.random.default_rng(0).bytes(200_000) + b"a" * 100_000
    if not file.exists():
        file.write_bytes(gzip.compress(data[:90_000]) + gzip.compress(data[90_000:]) + b"\0" * 9)
    for start, size in ranges:
        assert (
            InputFile.named(str(file), file.stat().st_size).read(start, size)
            == data[start : start + size]
        )


def test_totals_are_looked_for_only_at_the_end(tmp_path):
    lines = ["name0,0,x"]
    lines += [f"name{row},{row},x" for row in range(1, 200)]
    first_cut = len("\n".join(["a,b,c", *lines])[:512].split("\n")) - 3
    lines[first_cut] = "total,1,".ljust(len(lines[first_cut]))
    (tmp_path / "table.csv").write_text("\n".join(["a,b,c", *lines, "Sum,5,"]))
    table = opened("table.csv")
    assert table.partitions[0].read().frame["a"][-1] == "total"
    assert table.n_rows == 200
    assert "line 202" in table.warnings[0].text


def test_a_folder_of_text_in_natural_order(tmp_path):
    files = {
        "part-10.csv": "b,a\nz,4.5\n",
        "part-2.csv.gz": gzip.compress(b"a,b\n3,y\n"),
        "part-1.csv": "a,b\n1,x\n2,x\n1,w\n1,x\n2,x\n1,w\n1,x\n2,x\n1,w\n",
        "part-3.csv": "a,b\n",
        "part-4.csv": "",
        "_SUCCESS": "",
        ".part-1.csv.crc": "junk",
        "_temporary/part-5.csv": "a,b\n9,q\n",
        "README.md": "About",
    }
    table = opened(folder(tmp_path, files))
    assert whole(table).rows()[-3:] == [(1.0, "w"), (3.0, "y"), (4.5, "z")]
    assert [(part.start, part.n_rows) for part in table.partitions] == [(0, 9), (9, 1), (10, 1)]
    assert not table.warnings
    assert any("README.md" in note for note in table.notes)
    assert opened("data/part-1*.csv").n_rows == 10


def test_parquet_files_share_the_widest_types(tmp_path):
    def part(numbers, texts, dtype, **more):
        return pl.DataFrame({"n": numbers, "kind": pl.Series(texts, dtype=dtype), **more})

    files = {
        "0.parquet": part([1, 2], [None, None], pl.Float64, __index_level_0__=[7, 8]),
        "1.parquet": part([0.5] * 50, ["a"] * 50, pl.Enum(["a"])),
        "2.parquet": pl.DataFrame(schema={"other": pl.Null}),
        "3.parquet": part([float("nan")], ["b"], pl.Enum(["c", "b"])),
    }
    table = opened(folder(tmp_path, files))
    assert len(table.partitions) == 4
    assert whole(table).rows() == [(1, None), (2, None), *[(0.5, "a")] * 50, (None, "b")]
    assert table.partitions[1].read(["kind"]).frame.shape == (25, 1)


def test_folder_names_are_columns_and_may_be_the_target(tmp_path):
    rows = pl.DataFrame({"x": [1.0, 2.0]})
    names = ["y=no/day=2024-01-31", "y=a%2Fb/day=__HIVE_DEFAULT_PARTITION__"]
    table = opened(folder(tmp_path, {f"{name}/0.parquet": rows for name in names}))
    assert whole(table).rows()[1:3] == [(2.0, "a/b", None), (1.0, "no", date(2024, 1, 31))]
    assert count_classes(table, "Y", RUN).sizes() == {"a/b": 2, "no": 2}


GOOD = pl.DataFrame({"a": [1.5, 2], "b": ["x", "y"]})
TEXT = "a,b\n" + "1,x\n2,y\n" * 9
FAULTS = {
    "cut-short": ("parquet", b"PAR1\0\0junk", "damaged"),
    "zero-bytes": ("parquet", b"", "not valid Parquet"),
    "lacks-column": ("parquet", GOOD.drop("b"), "lacks 'b'"),
    "other-type": ("parquet", GOOD.with_columns(a=pl.lit("x")), "holds String"),
    "lossy-integers": ("parquet", GOOD.with_columns(a=2**60 + 1), "do not fit"),
    "extra-column": ("csv", "a,b,c\n1,x,2\n", "also has 'c'"),
    "ragged": ("csv", "a,b\n1,x\n2\n3,y\n", "Line 3"),
    "no-header": ("csv", "1,x\n2,y\n", "lacks 'a'"),
    "one-row-without-header": ("csv", "1,x\n", "lacks 'a'"),
    "broken-gzip": ("csv", gzip.compress(TEXT.encode())[:-12], "gzip"),
    "other-format": ("csv", GOOD, "is Parquet"),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_bad_file_is_named(tmp_path, case):
    suffix, bad, message = FAULTS[case]
    path = folder(tmp_path, {f"1.{suffix}": TEXT if suffix == "csv" else GOOD, f"2.{suffix}": bad})
    with pytest.raises(DataError, match=message) as caught:
        whole(opened(path))
    assert f"2.{suffix}" in str(caught.value)


def test_a_file_that_grows_meanwhile_is_refused(tmp_path):
    table = opened(folder(tmp_path, {"1.csv": TEXT, "2.csv": TEXT}))
    folder(tmp_path, {"1.csv": TEXT + "3,z\n"})
    with pytest.raises(DataError, match="changed"):
        whole(table)


@pytest.mark.parametrize("target", [None, "value"])
def test_spellings_of_a_class_are_merged_over_all_parts(tmp_path, target):
    path = column_file(tmp_path, ["YES"] * 80 + ["no"] * 50 + ["yes "] * 90 + ["", "?"])
    table = open_dataset(path, ReadOptions(), RUN, target=target)
    labels = count_classes(table, "value", RUN)
    expected, warnings = read_table(path).labels("value")
    codes = np.concatenate([labels.codes.of(part.raw()) for part in table.partitions])
    assert [[*labels.classes, None][code] for code in codes] == expected.to_list()
    assert (labels.sizes(), list(map(str, labels.warnings))) == ({"no": 50, "yes": 170}, warnings)
    assert labels.find("Yes") == "yes"
    with pytest.raises(DataError, match=r"2 of 222 rows, first on line 222 of 'table.csv'"):
        labels.require_complete(table)


def test_what_is_streamed(tmp_path, monkeypatch):
    def should_stream(path):
        return is_large(path, ReadOptions())

    folder(tmp_path, {"a.csv": TEXT, "b[1].parquet": GOOD, "c.jsonl": '{"a": 1}\n' * 20})
    files = ["data/a.csv", "data/b[1].parquet", "data/c.jsonl", "-", "absent.csv"]
    assert not any(map(should_stream, files))
    assert all(map(should_stream, ["data", "data/*.csv"]))
    monkeypatch.setattr(_listing, "LARGE_BYTES", 10)
    assert list(map(should_stream, files)) == [True, True, False, False, False]


def copied(part, fail_at=None):
    if part.number == fail_at:
        raise KeyboardInterrupt
    rows = part.read()
    return OutputRows(rows.frame, rows, part.n_rows)


@pytest.mark.parametrize("output", ["out", "out.csv", "out.csv.gz/", "out.parquet", "out.parquet/"])
def test_output_keeps_every_row_as_written(tmp_path, output):
    path = column_file(tmp_path, ["1,50", "7", "2,250"] * 50)
    table = opened(path)
    assert sum(write_partitions(output, table, Runner(2), copied, table.partitions)) == 150
    again = stack_tables([part.read() for part in opened(output).partitions])
    assert_frame_equal(again.frame, read_table(path).frame)
    if "parquet" not in output:
        assert again.written["value"].to_list() == ["1,50", "7", "2,250"] * 50
    assert {entry.name for entry in tmp_path.iterdir()} == {path, output.rstrip("/")}


@pytest.mark.parametrize("output", ["out", "out.csv"])
def test_an_interrupted_output_leaves_the_old_one(tmp_path, output):
    def state():
        return {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")}

    table = opened(column_file(tmp_path, range(300)))
    write_partitions(output, table, RUN, copied, table.partitions)
    write_partitions(output, table, RUN, copied, table.partitions[:1])
    assert opened(output).n_rows == table.partitions[0].n_rows
    before = state()
    with pytest.raises(KeyboardInterrupt):
        write_partitions(output, table, Runner(2), copied, table.partitions, 2)
    assert state() == before


@pytest.mark.parametrize("output", ["data", "data/out", "data/1.csv", ".", "link", "mine"])
@pytest.mark.parametrize("source", ["data", "data/*"])
def test_output_never_replaces_an_input_or_a_strangers_folder(tmp_path, source, output):
    folder(tmp_path, {"1.csv": TEXT, "out/part-00000.csv": TEXT, "out/_SUCCESS": "steelyard\n"})
    (tmp_path / "link").symlink_to("data")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "part-00000.csv").write_text("precious")
    table = opened(source)

    def write():
        check_table_output(output, source)
        write_partitions(output, table, RUN, copied, table.partitions)

    with pytest.raises(DataError, match=r"input|exists"):
        write()


def test_parquet_is_cut_whatever_its_columns_are_called():
    frame = pl.DataFrame({"^a.*$": range(200), "*": [[1, 2]] * 200, "b": "text"})
    frame.write_parquet("t.parquet", row_group_size=7)
    table = opened("t.parquet")
    assert (len(table.partitions), whole(table).rows()) == (10, frame.rows())


FAMILIES = [
    ["7", "0", "-12", "2.5", "1e3", "007", "9" * 20, "inf"],
    ["1,234", "1.234", "1,5", "1.5", "12", "1.234,5", "1 234"],
    ["$5", "6€", "€7", "5 kg", "6 g", "5%", "0", "8", "($3)", "$" + "9" * 20],
    ["2024-01-31", "01/02/2024", "25/02/2024", "02/25/2024", "24/01/31", "01/01/2024"],
    ["2024-01-31", "2024-01-31 10:30:00", "2024-01-31T10:30:00+02:00", "3 Jan 2024"],
    ["true", "FALSE", "DE", "FR", "blue", "1"],
]
COLUMNS = (
    st.sampled_from(FAMILIES)
    .flatmap(lambda family: st.lists(st.sampled_from(family), min_size=1, max_size=3))
    .flatmap(lambda cells: st.lists(st.sampled_from([*cells * 3, "", "NA", "-"]), min_size=2))
)


def outcome(path):
    """The formats and the values, or the kind of question that is asked."""
    try:
        table = opened(path, header=True)
    except DataError as error:
        return str(error).split(" on line")[0]
    return table.schema.formats, whole(table).schema, whole(table).rows()


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(cells=COLUMNS, cuts=st.lists(st.integers(0, 12), max_size=3), n_bytes=st.integers(24, 90))
@example(cells=["9" * 20, "1"], cuts=[1], n_bytes=24)
@example(cells=["9" * 20, "1.5"], cuts=[1], n_bytes=24)
@example(cells=["5 kg", "8", "6 g"], cuts=[1, 2], n_bytes=24)
@example(cells=["0", "5%", "8"], cuts=[1], n_bytes=24)
@pytest.mark.slow
def test_cutting_a_table_anywhere_changes_nothing(
    tmp_path_factory, monkeypatch, cells, cuts, n_bytes
):
    root = tmp_path_factory.mktemp("cuts")
    lines = [f"{row + 100};{cell};x\n" for row, cell in enumerate(cells)]
    (root / "table.csv").write_text("".join(["id;value;z\n", *lines]))
    (root / "files").mkdir()
    for number, (low, high) in enumerate(pairwise([0, *sorted(cuts), None])):
        (root / "files" / f"{number}.csv").write_text("".join(["id;value;z\n", *lines[low:high]]))
    monkeypatch.setattr(opening, "PARTITION_BYTES", 2**20)
    expected = outcome(root / "table.csv")
    assert outcome(root / "files") == expected
    monkeypatch.setattr(opening, "PARTITION_BYTES", n_bytes + 24)
    assert outcome(root / "table.csv") == expected


def test_a_legacy_encoding_may_show_only_in_a_later_partition(tmp_path):
    text = "id,city\n" + "1,Bonn\n" * 200 + "2,Düsseldorf\n" * 200
    (tmp_path / "t.csv").write_bytes(text.encode("cp1252"))
    assert whole(opened("t.csv"))["city"][-1] == "Düsseldorf"


def test_a_few_rows_of_text_do_not_keep_their_part_in_memory():
    frame = pl.DataFrame({"note": [f"{row:0100}" for row in range(1000)]})
    taken = detached(frame, np.array([5, 900]))
    assert taken.equals(frame[[5, 900]])
    assert taken.to_arrow(compat_level=pl.CompatLevel.newest()).get_total_buffer_size() < 1000
