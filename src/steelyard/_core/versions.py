from __future__ import annotations

import platform
import sys
from importlib import metadata

import steelyard

_PACKAGES = (
    *("scikit-learn", "numpy", "scipy", "numba", "joblib", "threadpoolctl", "lightgbm"),
    *("narwhals", "polars", "pandas", "pyarrow", "dask", "keras", "tensorflow", "torch"),
)


def show_versions(github: bool = False) -> None:
    """Print the versions that a bug report needs. None of the packages is imported.

    Parameters
    ----------
    github : bool, default=False
        Print Markdown that folds away in a GitHub issue.

    Examples
    --------
    >>> show_versions()
    System
    ...python: 3...
    """
    sections = {
        "System": {
            "python": " ".join(sys.version.split()),
            "executable": sys.executable,
            "machine": platform.platform(),
        },
        "Packages": {
            "steelyard": steelyard.__version__,
            **{name: _version_of(name) for name in _PACKAGES},
        },
    }
    heading, line = ("**{}**\n", "* {}: `{}`") if github else ("{}", "{:>15}: {}")
    text = "\n\n".join(
        "\n".join([heading.format(title), *(line.format(*fact) for fact in facts.items())])
        for title, facts in sections.items()
    )
    print(f"<details><summary>Versions</summary>\n\n{text}\n\n</details>" if github else text)


def _version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
