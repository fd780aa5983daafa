from typing import Annotated

import typer

from steelyard.cli._output import Page, print_json


def methods(
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """List the methods, and when each fits."""
    from steelyard._recipes.registry import METHODS, MODELS

    if json:
        keys = ("name", "family", "does", "fits", "default", "resamples")
        listed = [{key: getattr(method, key) for key in keys} for method in METHODS.values()]
        print_json({"methods": listed, "models": list(MODELS)})
        return
    page = Page()
    page.table(
        "Methods (* is in compare's default set)",
        ["name", "what it does", "when it fits"],
        (
            [method.name + " *" * method.default, method.does, method.fits]
            for method in METHODS.values()
        ),
        left=3,
    )
    page.text(f"Models: {', '.join(MODELS)}. Only a comparison shows what helps on your table.")
