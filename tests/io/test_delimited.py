import gzip
import io
import sys

import pytest

from steelyard._io import limits
from steelyard.exceptions import DataError
from steelyard.io import ReadOptions, read_table

HEADER = "name,amount,visits,fraud\n"
BODY = "Zoë,1.5,3,no\nBo,20.25,4,yes\nCy,-3.5,5,no\nDi,4.5,6,no\n"
CLEAN = HEADER + BODY
ROWS = [("Zoë", 1.5, 3, "no"), ("Bo", 20.25, 4, "yes"), ("Cy", -3.5, 5, "no"), ("Di", 4.5, 6, "no")]


def quoted(mark):
    return "".join(mark + f"{mark},{mark}".join(x.split(",")) + f"{mark}\n" for x in CLEAN.split())


TWINS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\nBo", "\n\n  \nBo") + ",,,\n\n",
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "padded": CLEAN.replace(",", ", "),
    "quoted": quoted('"'),
    "padded quotes": quoted('"').replace(",", " , "),
    "apostrophes": quoted("'"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": HEADER + BODY.replace("\n", ",\n"),
    "title": "Report, March\n\n" + CLEAN,
    "padded title": "Report,,,\nExported,2024-01-01,,\n,,,\n" + CLEAN,
    "title that fills its row": "Claims, by day, north, 2024\n\n" + CLEAN,
    "double spacing": CLEAN.replace("\n", "\n\n") + "\x1f",
    "comments": '# by "me\n' + CLEAN + "(4 rows)\n",
    "units": HEADER + ",EUR,count,\n" + BODY,
    "totals": CLEAN + "Total,22.75,18,\n",
    "footnote": CLEAN + "\nSource: the ledger\n",
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "combining accents": CLEAN.replace("ë", "e\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", TWINS)
def test_an_everyday_form_reads_like_the_clean_file(read, form):
    frame = read(TWINS[form]).frame
    assert frame.columns == ["name", "amount", "visits", "fraud"]
    assert frame.rows() == ROWS


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("gbk", ["城市", "北京", "上海", "广州", "深圳", "杭州", "成都"]),
        ("big5", ["城市", "台北", "高雄", "台中", "新竹", "桃園", "台南"]),
        ("cp932", ["都市", "東京", "さいたま"]),
        ("cp949", ["도시이름", "서울특별시", "부산광역시 해운대"]),
        ("cp1251", ["Город", "Москва", "Казань"]),
        ("cp1252", ["Größe", "Müller", "São João"]),
        ("cp1252", ["prix €", "été", "l’à-côté"]),
    ],
)
def test_legacy_encodings_are_told_apart(read, encoding, words):
    table = read("".join(f"{n or 'id'},{w}\n" for n, w in enumerate(words)).encode(encoding))
    assert table.frame[words[0]].to_list() == words[1:]
    assert "encoding=" in table.warnings[0]


def test_a_guess_shows_a_sample_and_the_option_overrides_it(read):
    polish = "id,miasto\n1,Łódź\n2,Wrocław\n".encode("cp1250")
    assert "Windows-1250, as in 'Łódź'" in read(polish).warnings[0]
    assert read(polish, encoding="cp1250").frame["miasto"].to_list() == ["Łódź", "Wrocław"]
    with pytest.raises(DataError, match="Line 26 is not valid utf-8"):
        read((CLEAN + BODY * 5).encode() + b"\xe9,1,2,no\n", encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Ed,1\n" + BODY, "Line 6 has 2 cells, but line 1 has 4"),
        (HEADER + "Ed,1,5,2,no\n" + BODY, "Line 2 has 5 cells"),
        (HEADER + '"a\nb",1,2,no\n' + BODY + "Ed\n", "Line 8 has 1 cell,"),
        ("name,amount\n" + BODY, "Line 2 has 4 cells, but line 1 has 2"),
        (CLEAN + '"Ed,1,2,no\n' + BODY, "quote on line 6"),
        (HEADER, "no rows"),
        ("Al,,,\n" + BODY, "header=True.*header=False"),
        (" \n", "is empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (b"%PDF-1.7", "PDF"),
        (b"\x80\x04\x95abc", "pickle"),
        ("x,9,2\n1,2,3\n4,5,6\n", "header=True.*header=False"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("cell", "value"),
    [('"a,""b""\nc"', 'a,"b"\nc'), ('5" disk', '5" disk'), (r'"say \"hi\""', 'say "hi"')],
)
def test_quotes_inside_cells(read, cell, value):
    assert read(f"id,x\n1,{cell}\n2,{cell}\n").frame["x"].to_list() == [value, value]


def test_rows_swallowed_by_stray_quotes_are_refused(read):
    text = 'id,x,n\n1,"a,5\n2,b,6\n3,c",7\n4,d,8\n'
    with pytest.raises(DataError, match="look like rows"):
        read(text)
    assert [read(text, quote=quote).frame.height for quote in ("none", '"')] == [4, 2]
    assert read('id,x\n1,"Dear Al,\nhello"\n2,"a\nb, c"\n3,d\n').frame.height == 3


def test_a_row_that_is_left_out_is_reported_and_can_be_kept(read):
    assert "line 6" in read(TWINS["totals"]).warnings[0]
    assert read(TWINS["totals"], skip_rows=0).frame.height == 5
    assert read(CLEAN + "Total,7.5,1,no\n").frame.height == 5


def test_a_repeated_header_is_not_a_row(read):
    assert read(CLEAN + CLEAN).frame.rows() == ROWS * 2


def test_headers(read):
    assert read(BODY).frame.rows() == ROWS
    assert read(BODY).column("4") == "column_4"
    assert read(CLEAN, header=False).frame.height == 5
    assert read("0,1,2\n.5,.1,1\n.2,.3,0\n").frame.columns == ["0", "1", "2"]
    assert read("id,2023,2024\n1,5,6\n2,7,8\n").frame.columns == ["id", "2023", "2024"]
    assert read(",a,a,a_2\n1,2,3,4\n").frame.columns == ["column_1", "a", "a_3", "a_2"]
    assert read("a,b\nr1,2,3\nr2,4,5\n").frame.columns == ["column_1", "a", "b"]


def test_options_override_detection(read):
    content = ("1,2,3,4\n" + CLEAN.replace(",", "~")).encode("cp850")
    assert read(content, skip_rows=1, delimiter="~", encoding="cp850").frame.rows() == ROWS


@pytest.mark.parametrize(
    "option",
    [{"format": "cvs"}, {"encoding": "hex"}, {"delimiter": "ab"}, {"skip_rows": -1}],
)
def test_a_bad_option_names_its_flag(option):
    (name,) = option
    with pytest.raises(DataError, match=f"{name}=") as caught:
        ReadOptions(**option)
    assert "--" + name.replace("_", "-") in caught.value.remedy.command_line


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TWINS["gzip"])))
    assert read_table("-").frame.rows() == ROWS


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "claims.csv").touch()
    with pytest.raises(DataError, match=r"Did you mean 'claims\.csv'"):
        read_table(tmp_path / "claim.csv")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_COLUMNS", "MAX_CELL_BYTES", "MAX_CELLS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1000 if limit == "MAX_BYTES" else 3)
    with pytest.raises(DataError, match="limit"):
        read(gzip.compress((HEADER + BODY * 100).encode()))
