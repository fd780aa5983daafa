"""The commands that need no model: `inspect`, `resample` and `methods`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steelyard._app.cli.options import OUTPUT, Printing, RawReadOptions, option, with_option_groups
from steelyard._app.cli.output import Page, class_summary, print_json, writing_report
from steelyard._app.workflows.options import ResampleOptions, RoleOptions, RunOptions, TableOptions
from steelyard._core.words import percent

if TYPE_CHECKING:
    from steelyard._app.workflows.resample import Resampled

_MAX_SHOWN = 12


@with_option_groups()
def inspect(
    source: TableOptions,
    roles: RoleOptions,
    run: RunOptions,
    printing: Printing,
    reading: RawReadOptions,
) -> None:
    """Show how a file was read, its classes, and likely ids and leaks."""
    from steelyard._app.workflows.inspect import inspect

    result = inspect(source, roles, reading.parsed(), run, printing.progress)
    facts = result.to_dict()
    if printing.json:
        print_json(facts)
        return
    page, rows = Page(), facts["rows"]
    repeated = _count(facts["duplicates"], facts["duplicates_exact"])
    size = f"{rows:,} rows, {len(facts['columns']):,} columns, {repeated} repeated rows."
    page.text(*facts["notes"], size, heading=result.title)
    page.table(
        "Columns",
        ["name", "type", "role", "missing", "distinct"],
        (
            [
                c["name"],
                c["type"],
                _role(c),
                f"{c['missing']:,}",
                _count(c["distinct"], c["distinct_exact"]),
            ]
            for c in facts["columns"]
        ),
        left=3,
    )
    if classes := facts.get("classes"):
        fewest, most = min(classes.values()), max(classes.values())
        page.table(
            f"Classes of {facts['target']!r}",
            ["label", "rows", "share"],
            (
                [label, f"{count:,}", percent(count / sum(classes.values()), 2)]
                for label, count in classes.items()
            ),
        )
        page.text(
            f"The rarest is 1 to {most / fewest:,.1f} of the commonest. Always answering with the "
            f"commonest is {percent(most / sum(classes.values()))} accurate."
        )
    if facts["warnings"]:
        page.text(*facts["warnings"], heading="Warnings")


def _role(column: dict[str, Any]) -> str:
    if column["used"]:
        return str(column["role"])
    return "id (unused)" if column["role"] == "id" else "unused"


def _count(value: int, exact: bool) -> str:
    return f"{value:,}" if exact else f"about {int(float(f'{value:.3g}')):,}"


@with_option_groups(
    method=option("NAME", "A sampler from `steelyard methods`."),
    output=OUTPUT,
    target=option(
        "COL", "The classes, a number, or a label of 0 and 1. Repeat it for many labels."
    ),
    ratio=option("R", "Rare over common rows afterwards. Default: 1."),
    neighbors=option("K", "Neighbours to use, for methods that do.", min=1),
    share=option("S", "With many labels: rows to add or drop, as a share. Default: 0.25.", min=0),
    relevance=option(
        "VALUE=R,...",
        "With a numeric target: how much values matter, as in 50=0,90=1. Default: by a box plot.",
    ),
)
def resample(
    source: TableOptions,
    options: ResampleOptions,
    run: RunOptions,
    printing: Printing,
    reading: RawReadOptions,
) -> None:
    """Write a rebalanced copy of a table, for training only: never evaluate on it."""
    from steelyard._app.workflows.resample import resample

    printing.check_output(options.output)
    result = resample(source, options, reading.parsed(), run, printing.progress)
    with writing_report(options.report, result.report, printing.progress):
        if printing.json:
            print_json(result.to_dict())
        elif not printing.quiet:
            Page(stderr=options.output == "-").text(
                *_balance(result),
                f"Wrote {result.rows:,} rows to {options.output}: {result.synthetic:,} are "
                f"synthetic, and {result.dropped:,} were dropped.",
                *result.notes,
                "Train on this table, but evaluate only on rows that were set aside before "
                "resampling.",
            )


def _balance(result: "Resampled") -> Iterator[str]:
    rarest = set(sorted(result.before, key=result.before.__getitem__)[:_MAX_SHOWN])
    left_out = len(result.before) - len(rarest)
    more = f", and {left_out:,} commoner ones" if left_out else ""
    for when, counts, n_rows in (
        ("Before:", result.before, result.rows_before),
        ("After: ", result.after, result.rows),
    ):
        if shown := {name: count for name, count in counts.items() if name in rarest}:
            yield f"{when} {class_summary(shown, n_rows)}{more}."


def methods(
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """List the methods, and when each fits."""
    from steelyard._app.workflows.methods import methods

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
