from typing import Any

from steelyard._workflows.options import RoleOptions, RunOptions, TableOptions
from steelyard.cli._options import Printing, Reading, with_option_groups
from steelyard.cli._output import Page, print_json


@with_option_groups()
def inspect(
    source: TableOptions, roles: RoleOptions, run: RunOptions, printing: Printing, reading: Reading
) -> None:
    """Show how a file was read, its classes, and likely ids and leaks."""
    from steelyard._workflows.inspect import inspect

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
                [label, f"{count:,}", f"{count / sum(classes.values()):.2%}"]
                for label, count in classes.items()
            ),
        )
        page.text(
            f"The rarest is 1 to {most / fewest:,.1f} of the commonest. Always answering with the "
            f"commonest is {most / sum(classes.values()):.1%} accurate."
        )
    if facts["warnings"]:
        page.text(*facts["warnings"], heading="Warnings")


def _role(column: dict[str, Any]) -> str:
    if column["used"]:
        return str(column["role"])
    return "id (unused)" if column["role"] == "id" else "unused"


def _count(value: int, exact: bool) -> str:
    return f"{value:,}" if exact else f"about {int(float(f'{value:.3g}')):,}"
