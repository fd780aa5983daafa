"""The manual's examples run and print what it says, and its reference is complete."""

import os
import re
import shutil
import socket
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import pytest
from sklearn import config_context

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "src" / "steelyard"
PYTHON_BLOCK = re.compile(r"^( *)```python\b[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
OUTPUT_BLOCK = re.compile(r"^```text\n(.*?)^```", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"\d+(?:\.\d+)?")
TUTORIAL = "docs/tutorial.md"


def examples_in(text):
    """Each Python block, padded so that a traceback gives its line on the page."""
    return [
        "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        for block in PYTHON_BLOCK.finditer(text)
    ]


PAGES = {
    page.relative_to(ROOT).as_posix(): examples
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if (examples := examples_in(page.read_text(encoding="utf-8")))
}


def test_finds_python_blocks_and_no_others():
    page = "```sh\nls\n```\n```python\na = 1\n```\n- In a list:\n  ```python\n  b = 2\n  ```\n"
    assert examples_in(page) == ["\n" * 4 + "a = 1\n", "\n" * 8 + "b = 2\n"]


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    with config_context(), warnings.catch_warnings():  # Undoes a page's settings.
        for example in PAGES[page]:
            exec(compile(example, ROOT / page, "exec"), namespace)
    if page == TUTORIAL:
        shown = "".join(OUTPUT_BLOCK.findall((ROOT / page).read_text(encoding="utf-8")))
        for printed, line in zip(
            capsys.readouterr().out.splitlines(), shown.splitlines(), strict=True
        ):
            assert agrees(printed, line), f"Run docs/refresh_tutorial.py:\n{printed}\n{line}"


def agrees(printed, shown):
    """The last digit may differ by processor, and so may the rows that GUS draws."""
    ours, theirs = ([float(number) for number in NUMBER.findall(line)] for line in (printed, shown))
    last_digit = 10.0 ** -max(map(len, re.findall(r"\.(\d+)", shown)), default=2)
    slack = 0.2 if shown.startswith("GUS") else 1.5 * last_digit
    same_words = NUMBER.sub("", printed).split() == NUMBER.sub("", shown).split()
    return same_words and ours == pytest.approx(theirs, abs=slack)


def test_a_stale_line_is_noticed():
    assert agrees("tree 0.98 [64]", "tree 0.97 [64]")
    assert not any(
        agrees("a 0.98 [64]", line) for line in ("a 0.96 [64]", "a 0.98 [65]", "b 0.98 [64]")
    )


def test_the_tutorial_quotes_only_numbers_from_its_code_and_results():
    blocks = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
    seen = set()
    for section in (ROOT / TUTORIAL).read_text(encoding="utf-8").split("\n## "):
        own = set(NUMBER.findall(" ".join(blocks.findall(section))))
        # A figure of an earlier section is quoted only to compare with.
        recalled = set(re.findall(r"(?:from|'s) (\d\.\d+) to", section)) & seen
        prose = re.sub(r"class \d", "", blocks.sub("", section))
        assert set(NUMBER.findall(prose)) - own - recalled == set(), section[:40]
        seen |= own


def test_every_public_module_has_a_reference_page():
    paths = (path.relative_to(PACKAGE).with_suffix("") for path in PACKAGE.rglob("*.py"))
    modules = {".".join(path.parts).removesuffix(".__init__") for path in paths}
    public = {name for name in modules if not re.search(r"(^|\.)_|^cli\b", name)}
    assert public - {page.stem for page in (ROOT / "docs" / "api").glob("*.md")} == set()


@pytest.mark.skipif(
    not (shutil.which("bash") and shutil.which("curl")), reason="needs bash and curl"
)
def test_the_guide_runs_from_top_to_bottom(tmp_path):
    page = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", page))
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        ports = {"8765": one.getsockname()[1], "8766": two.getsockname()[1]}
    script = re.sub("876[56]", lambda found: str(ports[found[0]]), script)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    assert '"probability"' in done.stdout
    assert '{"labelled": 1, "unknown": []}' in done.stdout
    assert "reason_3" in (tmp_path / "scored.csv").read_text()
    assert (tmp_path / "fraud.onnx").stat().st_size
