"""Fills a template, and delivers the page."""

from __future__ import annotations

import base64
import hashlib
import platform
from collections.abc import Callable
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from steelyard import __version__
from steelyard._app.report import words
from steelyard._app.report.charts import Axis
from steelyard._core.progress import printable
from steelyard.exceptions import InvalidParameterError
from steelyard.io import atomic_output, check_output

_PACKAGES = ("scikit-learn", "numpy", "scipy", "numba", "lightgbm", "polars")
_LONGEST_TEXT = 2000


def _as_text(value: Any) -> Any:
    """Make a value printable and short. Jinja calls this on every value before it escapes it."""
    if isinstance(value, Markup):
        return value
    return words.clipped(printable(value), _LONGEST_TEXT)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("steelyard._app.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        lstrip_blocks=True,
    )
    environment.filters |= words.FILTERS
    environment.globals |= {"unit_axis": Axis(), "axis_over": Axis.over}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _asset(name: str) -> Markup:
    return Markup(
        (resources.files("steelyard._app.report") / "templates" / name).read_text("utf-8")
    )


def render_card(**values: Any) -> str:
    return _environment().get_template("card.html").render(**values)


def render_page(template: str, **values: Any) -> str:
    script = _asset("report.js")
    versions = {"steelyard": __version__, "Python": platform.python_version()}
    page = _environment().get_template(template)
    return page.render(
        **values,
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        versions=versions | {name: metadata.version(name) for name in _PACKAGES},
    )


def deliver(make: Callable[[], str], path: str | Path | None) -> str | None:
    """Return the page, or write it to `path`, which is checked before the slow rendering."""
    if path is None:
        return make()
    if not isinstance(path, str | Path):
        raise InvalidParameterError(
            f"to_html takes the name of a file, but got a {type(path).__name__}. Without one it "
            "returns the page as text."
        )
    check_destination(path, inputs=[])
    page = make()
    with atomic_output(path) as temporary:
        # As bytes: translated line ends would no longer match the script's hash.
        temporary.write_bytes(page.encode())
    return None


def check_destination(path: str | Path, *, inputs: list[str | Path | None]) -> None:
    if str(path) in ("-", ""):
        raise InvalidParameterError("The report needs the name of a file, such as report.html.")
    check_output(path, inputs=inputs)
