"""The manual's examples run and print what it shows, and its references are complete."""

import ast
import re
import shutil
from pathlib import Path

import pytest

from docs import options
from docs.examples import BLOCK, PAGES, agrees, rewrite, run_page

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "src" / "steelyard"
NUMBER = re.compile(r"\d+(?:\.\d+)?")
TUTORIAL = "docs/tutorial.md"
QUICK = {"columns", "messages", "model-file", "thresholds"}


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=() if page.stem in QUICK else pytest.mark.slow)
        for page in PAGES
        if any(not block["skipped"] for block in BLOCK.finditer(page.read_text("utf-8")))
    ],
)
def test_examples_print_what_the_page_shows(page, tmp_path):
    if "\ncurl " in page.read_text("utf-8") and not (shutil.which("bash") and shutil.which("curl")):
        pytest.skip("needs bash and curl")
    for output in list(run_page(page, tmp_path)):
        assert agrees(output.printed, output.shown), (
            f"Run docs/examples.py on {page.name}. It shows\n{output.shown}for\n{output.printed}"
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_block_is_an_example_or_its_output(page):
    assert "```" not in BLOCK.sub("", page.read_text("utf-8"))


def test_rewriting_fills_in_the_output_and_keeps_its_omissions(tmp_path):
    page = tmp_path / "page.md"
    code = "```python\nprint('a 1', 'b 2', 'c 3', 'd 4', sep='\\n')\n```\n\n"
    page.write_text(code + "```text\n...\nb 0\nx\n...\n```\n")
    rewrite(page)
    assert page.read_text() == code + "```text\n...\nb 2\nc 3\n...\n```\n"


def test_a_command_that_fails_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\nsteelyard inspect absent.csv\n```\n")
    with pytest.raises(RuntimeError, match="ended with 2, not 0"):
        list(run_page(page, tmp_path))


def test_a_stale_line_is_noticed():
    assert agrees("tree 0.58 [24] in 3 s", "tree 0.57 [24] in 12 s")
    assert agrees("at most 6e-17", "at most 1e-16")
    assert not agrees("1.3e-05", "1.3e-04")
    stale = ("a 0.54 [24]", "a 0.58 [25]", "b 0.58 [24]", "a -0.58 [24]", "a 0.58 [24] 1")
    assert not any(agrees("a 0.58 [24]", line) for line in stale)


def test_the_reference_of_options_is_current():
    assert options.PAGE.read_text("utf-8") == options.current_page(), "Run docs/options.py"


def test_the_list_of_messages_has_every_code():
    codes = set()
    for path in PACKAGE.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(call, ast.Call):
                given = [word.value for word in call.keywords if word.arg == "code"]
                if re.search(r"(?i)(notice|\.error|refusal|log\.warn)$", ast.unparse(call.func)):
                    given += call.args[:2]
                codes |= {str(word.value) for word in given if isinstance(word, ast.Constant)}
    codes = {code for code in codes if re.fullmatch("[a-z_]+", code)}
    listed = re.findall(r"`(\w+)`", (ROOT / "docs" / "messages.md").read_text("utf-8"))
    assert "leak" in codes
    assert codes - set(listed) == set()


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
