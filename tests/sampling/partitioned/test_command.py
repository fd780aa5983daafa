"""`steelyard resample` on a folder writes what it writes for the same rows in one small file."""

import errno
import os
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from steelyard._app.workflows import resample_partitions
from steelyard._core import runner as _runner
from steelyard._io import listing as _listing
from steelyard._sampling.partitioned import gaussian
from tests.sampling.partitioned.helpers import as_if_large

METHODS = ["rus", "gus", "gus-informed", "near-miss", "enn", "enn-wilson", "tomek"]
GROWING = ["ros", "smote", "adasyn", "borderline-smote"]
ROLES = "--target fraud --group customer"
pytestmark = pytest.mark.usefixtures("folders")


def lines(path):
    return Path(path).read_text().splitlines()


@pytest.mark.parametrize("method", METHODS + GROWING)
def test_text_gives_the_same_lines(steelyard, method):
    ratio = "--ratio 0.5" if method in ("gus", "smote") else ""
    options = f"{ROLES} --method {method} {ratio} --seed 3 --json"
    whole = steelyard(f"resample payments.csv {options} -o whole.csv").json
    parted = steelyard(f"resample csv {options} -o parted.csv").json
    order = list if method in GROWING else sorted
    assert order(lines("parted.csv")) == order(lines("whole.csv"))
    assert parted == {**whole, "output": "parted.csv"}


@pytest.mark.parametrize("method", ["enn", "smote"])
def test_parquet_gives_the_same_table_in_a_folder(steelyard, method):
    options = f"--target fraud --drop customer --method {method}"
    steelyard(f"resample payments.parquet {options} -o whole.parquet")
    assert steelyard(f"resample parquet/*.parquet {options} -o out").status == 0
    parted = pl.read_parquet("out/*.parquet")
    assert_frame_equal(parted, pl.read_parquet("whole.parquet"), check_row_order=method == "smote")


@pytest.mark.parametrize("positive", ["", "--positive 001"], ids=["many", "one-against-the-rest"])
def test_many_classes(steelyard, positive):
    options = f"--target code {positive} --method rus --json -o out.csv"
    assert steelyard(f"resample csv {options}").json == (
        steelyard(f"resample payments.csv {options}").json
    )


@pytest.mark.parametrize("method", ["gus", "gus-informed", "adasyn"])
def test_large_draws_have_the_same_counts_on_any_number_of_threads(steelyard, monkeypatch, method):
    options = f"{ROLES} --method {method} --ratio 0.8 --json"
    expected = steelyard(f"resample payments.csv {options} -o whole.csv").json["classes"]
    as_if_large(monkeypatch)
    for jobs in (1, 2):
        found = steelyard(f"resample csv {options} --jobs {jobs} -o {jobs}.csv").json
        assert found["classes"] == expected
    assert lines("1.csv") == lines("2.csv")
    assert len(lines("1.csv")) == 1 + sum(expected.values())


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("target", ["fraud --ratio 0.5", "code"], ids=["two-classes", "three"])
def test_gus_writes_the_same_from_held_rows_as_from_a_second_pass(
    steelyard, monkeypatch, kind, target
):
    as_if_large(monkeypatch)
    opened, handle = [], resample_partitions._Handle
    monkeypatch.setattr(handle, "open", lambda h, real=handle.open: opened.append(h) or real(h))
    line = f"resample {kind} --target {target} --group customer --method gus --json -o out.csv"
    once = steelyard(line).json, lines("out.csv")
    n_opened = len(opened)
    monkeypatch.setattr(gaussian, "_HELD_BYTES", 0)
    assert (steelyard(line).json, lines("out.csv")) == once
    assert len(opened) > 2 * n_opened


def test_a_large_file_streams_to_standard_output_without_dask(steelyard, monkeypatch):
    monkeypatch.setattr(_listing, "LARGE_BYTES", 1000)
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = steelyard(f"resample payments.csv {ROLES} --method tomek -o -")
    assert set(done.out.splitlines()) < set(lines("payments.csv"))
    assert done.err.index("pairs of rows") < done.err.index("Writing: ")
    refused = steelyard(f"resample payments.csv {ROLES} --method rus -o out --workers 2")
    assert (refused.status, '".[dask]"' in refused.err) == (2, True)


REFUSALS = {
    "method": ("absent/* --target fraud --method svm-smote", "Use --method smote,"),
    "cleaning": ("csv --target fraud --method ncr", "Use --method enn,"),
    "report": ("csv --target fraud --method rus --report r.html", "--report"),
    "no-target": ("csv --method rus", "--target"),
    "continuous": ("parquet --target amount --method rus", "continuous"),
    "neighbours": ("csv --target fraud --method smote --neighbors 99", "Use --neighbors "),
    "no-match": ("csv/*.tsv --target fraud --method rus", "no Parquet or CSV file matching"),
    "both": ("csv --method rus --workers 1 --scheduler x", "not both"),
    "piped": ("- --method rus --workers 1", "need a file"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals(steelyard, case):
    line, message = REFUSALS[case]
    done = steelyard(f"resample {line} -o out")
    assert (done.status, message in done.err, Path("out").exists()) == (2, True, False)


def test_a_minority_that_does_not_fit(steelyard, monkeypatch):
    monkeypatch.setattr(_runner, "free_memory", lambda: 1000)
    done = steelyard(f"resample parquet {ROLES} --method smote -o out")
    assert (done.status, "--method rus or gus" in done.err) == (2, True)
    assert steelyard(f"resample parquet {ROLES} --method rus -o out").status == 0


@pytest.mark.parametrize("output", ["out", "out.csv"])
def test_a_full_disk_leaves_nothing(steelyard, monkeypatch, output):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = set(os.listdir())
    monkeypatch.setattr(os, "fsync", full)
    done = steelyard(f"resample parquet {ROLES} --method ros -o {output}")
    assert done.status == 2
    assert f"Could not write {output!r}: No space left" in done.err
    assert set(os.listdir()) == before


def test_damaged_pages_are_named_though_the_footer_is_sound(steelyard):
    data = bytearray(Path("parquet/2.parquet").read_bytes())
    data[4:400] = bytes(396)
    Path("parquet/2.parquet").write_bytes(data)
    done = steelyard(f"resample parquet {ROLES} --method rus -o out")
    assert (done.status, "2.parquet' is damaged" in done.err) == (2, True)
    assert not Path("out").exists()
