"""A MkDocs hook: the menu follows the links in index.md, and any other page comes after them."""

import re
from pathlib import Path
from typing import Any


def on_config(config: Any) -> None:
    docs = Path(config.docs_dir)
    pages = sorted(path.relative_to(docs).as_posix() for path in docs.rglob("*.md"))
    linked = re.findall(r"\]\(([^)#]+\.md)", (docs / "index.md").read_text(encoding="utf-8"))
    ordered = [page for page in dict.fromkeys([*linked, *pages]) if page in pages]
    reference = [page for page in ordered if page.startswith("api/")]
    config.nav = [
        {"Contents": "index.md"},
        *(page for page in ordered if page not in ("index.md", *reference)),
        {"API reference": [{Path(page).stem: page} for page in reference]},
    ]
