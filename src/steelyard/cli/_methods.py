from typing import Annotated

import typer

from steelyard.cli._output import Page, print_json


def methods(
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """List the methods, and when each fits."""
    from steelyard._workflows.methods import methods

    listed = methods()
    if json:
        print_json(listed.to_dict())
        return
    page = Page()
    page.table(
        "Methods (* is in compare's default set)",
        ["name", "what it does", "when it fits"],
        (
            [f"{m['name']} *" if m["default"] else m["name"], m["does"], m["fits"]]
            for m in listed.methods
        ),
        left=3,
    )
    for target, title in (("labels", "many labels"), ("number", "a numeric target")):
        page.table(
            f"Methods for {title} (resample only)",
            ["name", "what it does", "when it fits"],
            (
                [m["name"], m["does"], m["fits"]]
                for m in listed.other_methods
                if m["target"] == target
            ),
            left=3,
        )
    page.table("Models", ["name", "what it is"], listed.models.items(), left=2)
    page.text("Only a comparison shows what helps on your table.")
