import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from steelyard import model_selection
from tests.app.report.helpers import text_of

COMPARE = "compare in.csv --target fraud --model logistic --methods rus --repeats 1 --jobs 1"
# The real command line, which waits for a signal once its report is half written.
STALLING = """
import os, sys, time
from steelyard.cli import main
os.fsync = lambda _: (print("writing", flush=True), time.sleep(60))
main()
"""

pytestmark = pytest.mark.usefixtures("folder")


def start(*program, stdout):
    line = [sys.executable, *program, *COMPARE.split(), "--report", "r.html", "--quiet"]
    return subprocess.Popen(line, stdout=stdout, stderr=subprocess.PIPE, text=True)


def report():
    page = Path("r.html").read_text(encoding="utf-8")
    assert page.endswith("</html>")
    assert not list(Path().glob(".partial*"))
    return page


@pytest.mark.slow
def test_compare_writes_a_report(run):
    line = f"{COMPARE} --group customer --drop shop --report r.html --by SHOP,customer --json"
    status, out, err = run(line)
    assert status == 0
    assert "No value of 'customer'" in err
    assert all(note in text_of(report(), "data") for note in json.loads(out)["notes"])
    assert "Left out: 'shop'" in text_of(report(), "data")
    assert "groceries" in text_of(report(), "subgroups")
    assert f"steelyard {line} Seed 0" in text_of(report(), "reproduce")


@pytest.mark.slow
def test_a_row_that_was_left_out_is_not_quoted(run):
    with open("in.csv", "a") as file:
        file.write("\nSource: Ada Quill (audit)\n")
    assert "line 1503" in run(f"{COMPARE} --report r.html")[2]
    assert "Left out line 1503 as" in text_of(report(), "data").replace(",", "")
    assert "Ada Quill" not in report()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--report in.csv", "never overwritten"),
        ("--report no/r.html", "does not exist"),
        ("--report -", "name of a file"),
        ("--report r.html --by chanel", "'channel'"),
        ("--by channel", "Add --report"),
    ],
)
def test_bad_options_are_refused_before_the_study(run, monkeypatch, options, message):
    monkeypatch.delattr(model_selection, "compare")
    status, _, err = run(f"{COMPARE} {options}")
    assert status == 2
    assert message in err
    assert os.listdir() == ["in.csv"]


@pytest.mark.slow
def test_a_full_disk_keeps_the_old_report_and_prints_the_results(run, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("r.html").write_text("<html>old</html>")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    status, out, err = run(f"{COMPARE} --report r.html")
    assert (status, report()) == (2, "<html>old</html>")
    assert "No space left" in err
    assert "Verdict" in out


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.slow
def test_a_full_standard_output_is_one_message():
    with open("/dev/full", "w") as full, start("-m", "steelyard", stdout=full) as process:
        err = process.stderr.read()
    assert (process.returncode, err.count("\n")) == (2, 1)
    assert "No space left" in err
    assert "Verdict" in report()


@pytest.mark.slow
def test_a_closed_pipe_is_silent_and_the_report_is_whole():
    with start("-m", "steelyard", stdout=subprocess.PIPE) as process:
        process.stdout.close()
        err = process.stderr.read()
    assert (process.returncode, err) == (141, "")
    assert "Verdict" in report()


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_while_writing_leaves_nothing():
    with start("-c", STALLING, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "writing\n"
        process.send_signal(signal.SIGINT)
        err = process.stderr.read()
    assert process.returncode == 130
    assert "Traceback" not in err
    assert os.listdir() == ["in.csv"]


def test_samplers_and_help_load_no_drawing_library():
    code = (
        "import sys, steelyard.over_sampling; from steelyard._app.cli.app import app;"
        "app(['compare', '--help'], standalone_mode=False);"
        "sys.exit(len({'matplotlib', 'jinja2'} & set(sys.modules)))"
    )
    helped = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert helped.returncode == 0
    assert "report" in helped.stdout
