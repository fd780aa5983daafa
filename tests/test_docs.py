"""The manual's examples run, and its reference is complete."""

import re
import textwrap
from pathlib import Path

import pytest
from sklearn import config_context

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "src" / "steelyard"
PYTHON_BLOCK = re.compile(r"^( *)```python\b[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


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
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    with config_context():  # Undoes a page's `set_config`.
        for example in PAGES[page]:
            exec(compile(example, ROOT / page, "exec"), namespace)


def test_every_public_module_has_a_reference_page():
    paths = (path.relative_to(PACKAGE).with_suffix("") for path in PACKAGE.rglob("*.py"))
    modules = {".".join(path.parts).removesuffix(".__init__") for path in paths}
    public = {name for name in modules if not re.search(r"(^|\.)_|^cli\b", name)}
    assert public - {page.stem for page in (ROOT / "docs" / "api").glob("*.md")} == set()
