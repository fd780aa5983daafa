"""A MkDocs hook: each section of index.md is a group of the menu, with the pages that it links."""

import re
from pathlib import Path
from typing import Any


def on_config(config: Any) -> None:
    index = (Path(config.docs_dir) / "index.md").read_text(encoding="utf-8")
    config.nav = [{"Contents": "index.md"}]
    for section in index.split("\n## ")[1:]:
        pages = list(dict.fromkeys(re.findall(r"\]\(([^)#]+\.md)", section)))
        api = [{Path(page).stem: page} for page in pages if page.startswith("api/")]
        entries: list[Any] = [page for page in pages if not page.startswith("api/")]
        if api:
            entries.append({"API": api})
        config.nav.append({section.splitlines()[0]: entries})
