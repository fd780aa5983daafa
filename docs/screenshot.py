"""Make the README's picture of the report, with Chromium: `python docs/screenshot.py`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).resolve().parent / "images" / "report.png"


def photograph(report: Path) -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1100, "height": 1780})
        page.goto(report.as_uri())
        page.screenshot(path=PICTURE)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        command = ["steelyard", "compare", "--example", "fraud", "--report", "report.html"]
        subprocess.run([sys.executable, "-m", *command], cwd=folder, check=True)
        photograph(Path(folder) / "report.html")
