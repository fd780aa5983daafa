"""Run a command in the project's locked environment, creating it first if need be.

    python3 run.py steelyard compare --example fraud
    python3 run.py pytest

Needs only Python 3.11 or later. Everything is installed inside this folder.
"""

from __future__ import annotations

import os
import subprocess
import sys
import venv
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent
UV_REQUIREMENT = "uv==0.13.15"
OLDEST_PYTHON = (3, 11)


def install_uv() -> Path:
    """Give uv an environment of its own, so that the user's Python stays untouched."""
    home = ROOT / ".uv"
    scripts, suffix = (home / "Scripts", ".exe") if os.name == "nt" else (home / "bin", "")
    uv = scripts / f"uv{suffix}"
    if not uv.exists():
        print("Setting up the environment; this happens once.", file=sys.stderr)
        venv.create(home, with_pip=True, clear=True, symlinks=os.name != "nt")
        pip = [scripts / f"python{suffix}", "-m", "pip", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--quiet", UV_REQUIREMENT], check=True)
    return uv


def main(command: list[str]) -> NoReturn:
    if not command:
        sys.exit(__doc__)
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"steelyard needs Python 3.11 or later, but this is {sys.version.split()[0]}.")
    try:
        uv = install_uv()
    except subprocess.CalledProcessError:
        sys.exit("Could not install uv. Check the network, and that Python has its venv module.")
    # The product needs none of the development tools, so its first run skips them.
    groups = ["--no-dev"] if command[0] == "steelyard" else []
    options = ["--quiet", "--frozen", "--project", str(ROOT), "--python", sys.executable]
    arguments = [str(uv), "run", *options, *groups, *command]
    if os.name == "nt":
        sys.exit(subprocess.call(arguments))
    os.execv(uv, arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
