"""Runs the tutorial, and rewrites its printed results and its pictures. Then reread its prose."""

import io
import re
from contextlib import chdir, redirect_stdout
from pathlib import Path

PAGE = Path(__file__).resolve().with_name("tutorial.md")
BLOCK = re.compile(r"(```python\n(.*?)```\n)(\n```text\n.*?```\n)?", re.DOTALL)


def main() -> None:
    namespace = {"__name__": "__main__"}

    def with_output(block: re.Match[str]) -> str:
        with redirect_stdout(io.StringIO()) as printed:
            exec(block[2], namespace)
        return block[1] + (f"\n```text\n{printed.getvalue()}```\n" if printed.getvalue() else "")

    with chdir(PAGE.parent / "images"):
        PAGE.write_text(BLOCK.sub(with_output, PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
