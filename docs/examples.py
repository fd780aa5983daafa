"""Run the examples of the manual, and compare or rewrite the output that it shows.

    python docs/examples.py [PAGE ...]

rewrites the output blocks of those pages, or of all, and copies any picture of theirs to
docs/images. Then reread the prose. tests/test_docs.py runs the same blocks and only compares.

The `python` and `sh` blocks of a page run in order, in one empty folder. A `text` block right
after one is its output; `...`, as a line or at the end of one, stands for what is left out.
A comment on the line before a block changes how it runs:

    <!-- exits with 2 -->       the command must end so, and its error is part of its output
    <!-- not run: REASON -->    it needs something that a test does not have
"""

import io
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from sklearn import config_context

from steelyard.cli import main as steelyard

DOCS = Path(__file__).resolve().parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- (?:exits with (?P<status>\d+)|(?P<skipped>not run: [^\n]+)) -->\n+)?"
    r"```(?P<language>python|sh)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<shown>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
NUMBER = re.compile(r"[-+]?\d+(?:,\d{3})*(?:\.(\d+))?(e[-+]?\d+)?")
TIME_OR_SIZE = re.compile(r"[\d.,]+ ?(?:ms|s|seconds?|min|minutes?|kB|MB)\b")
ROUNDING = 1e-9
OMITTED = "..."
PORT = "8000"
WIDTH = 100  # Sentences are wrapped as in a terminal.


@dataclass
class Output:
    """What a block printed, cut as the page cuts it, beside what the page shows at `span`."""

    printed: str
    shown: str
    span: tuple[int, int]


def run_page(page: Path, folder: Path) -> Iterator[Output]:
    """Run a page's blocks in `folder`, and yield the output of each that shows one."""
    text = page.read_text(encoding="utf-8")
    namespace = {"__name__": "__main__"}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = patch.dict(os.environ, PATH=path, no_proxy="localhost,127.0.0.1")
    with chdir(folder), settings, config_context(), warnings.catch_warnings(), ExitStack() as ends:
        for block in BLOCK.finditer(text):
            if block["skipped"]:
                continue
            with redirect_stdout(io.StringIO()) as printed:
                if block["language"] == "python":
                    # Padded, so that a traceback gives the line on the page.
                    padding = "\n" * text.count("\n", 0, block.start("code"))
                    exec(compile(padding + block["code"], page, "exec"), namespace)
                else:
                    code = re.sub(rf"(?<=--port ){PORT}|(?<=localhost:){PORT}", port, block["code"])
                    for command in re.split(r"\n(?=\S)", code.strip()):
                        _run_command(command, int(block["status"] or 0), ends)
            if block["shown"] is not None:
                shown = block["shown"]
                yield Output(_cut_like(printed.getvalue(), shown), shown, block.span("shown"))


def _run_command(command: str, expected: int, ends: ExitStack) -> None:
    if command.endswith("&"):
        server = subprocess.Popen(["bash", "-c", f"exec {command[:-1]}"], stdout=subprocess.DEVNULL)
        ends.enter_context(server)
        ends.callback(server.send_signal, signal.SIGTERM)
        return
    if command.startswith("steelyard "):  # In this process, which saves the imports.
        status, errors = _run_steelyard(shlex.split(command.replace("\\\n", ""), comments=True))
    else:
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
        print(done.stdout.rstrip("\n"))
        status, errors = done.returncode, done.stderr
    if status != expected:
        raise RuntimeError(f"`{command}` ended with {status}, not {expected}:\n{errors}")
    if expected == 2:
        print(errors[errors.index("Error:") :])


def _run_steelyard(words: list[str]) -> tuple[int, str]:
    with patch.object(sys, "argv", words), redirect_stderr(io.StringIO()) as errors:
        try:
            steelyard()
        except SystemExit as leaving:
            return int(leaving.code or 0), errors.getvalue()
    return 0, errors.getvalue()


def _cut_like(printed: str, shown: str) -> str:
    lines = []
    for line in printed.strip("\n").splitlines():
        is_prose = "  " not in line.strip() and not line.lstrip().startswith("steelyard ")
        wrapped = textwrap.wrap(line, WIDTH, break_on_hyphens=False) if is_prose else []
        lines += wrapped or [line.rstrip()]
    if OMITTED in shown.splitlines():
        lines = list(_excerpt(lines, shown.splitlines()))
    return "".join(f"{line}\n" for line in lines)


def _excerpt(lines: list[str], shown: list[str]) -> Iterator[str]:
    """Yield the lines that stand where those shown do. After a gap, the first word must match."""
    rest, skipping = iter(lines), False
    for old in shown:
        words = old.split()
        if old == OMITTED:
            skipping = True
            yield old
            continue
        line = next((new for new in rest if not skipping or new.split()[:1] == words[:1]), "")
        is_cut, skipping = words[-1:] == [OMITTED], False
        yield " ".join([*line.split()[: len(words) - 1], OMITTED]) if is_cut else line


def agrees(printed: str, shown: str) -> bool:
    """Say whether two outputs differ only as they may from one processor to another.

    Times and sizes are ignored. A fraction may be off by two in its last digit, and any number by
    2%. GUS may draw other rows, so the numbers on its lines are ignored too.
    """
    ours, theirs = (TIME_OR_SIZE.sub("", text) for text in (printed, shown))
    ours, theirs = (
        re.sub(r"(?im)^\W*gus\b.*", lambda line: NUMBER.sub("", line[0]), text)
        for text in (ours, theirs)
    )
    if NUMBER.sub("", ours).split() != NUMBER.sub("", theirs).split():
        return False
    pairs = list(zip(NUMBER.finditer(ours), NUMBER.finditer(theirs), strict=False))
    for one, other in pairs:
        new, old = (float(number[0].replace(",", "")) for number in (one, other))
        last_digits = 2.5 * 10.0 ** -len(other[1]) if other[1] and not other[2] else ROUNDING
        if abs(new - old) > max(last_digits, 0.02 * abs(old)):
            return False
    return len(NUMBER.findall(ours)) == len(NUMBER.findall(theirs))


def rewrite(page: Path) -> None:
    """Put what the blocks print into the page, and their pictures into docs/images."""
    text = page.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        for output in reversed(list(run_page(page, Path(folder)))):
            start, end = output.span
            text = text[:start] + output.printed + text[end:]
        for picture in Path(folder).glob("*.png"):
            if f"images/{picture.name}" in text:
                shutil.copy(picture, DOCS / "images")
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        rewrite(page)
