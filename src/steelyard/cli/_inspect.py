from steelyard.cli._options import Reading, Run, Source, with_option_groups
from steelyard.cli._output import Page, print_json


@with_option_groups
def inspect(source: Source, run: Run, reading: Reading) -> None:
    """Show how a file was read, its classes, and likely ids and leaks."""
    from steelyard.cli._facts import facts_of
    from steelyard.cli._loading import load

    data = load(source, reading)
    facts = facts_of(data)
    if run.json:
        print_json(facts)
        return
    page, rows = Page(), facts["rows"]
    size = f"{rows:,} rows, {data.frame.width:,} columns, {facts['duplicates']:,} repeated rows."
    page.text(*facts["notes"], size, heading=data.title)
    page.table(
        "Columns",
        ["name", "type", "missing", "distinct"],
        (
            [c["name"], c["type"], f"{c['missing']:,}", f"{c['distinct']:,}"]
            for c in facts["columns"]
        ),
        left=2,
    )
    if classes := facts.get("classes"):
        fewest, most = min(classes.values()), max(classes.values())
        page.table(
            f"Classes of {data.target!r}",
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
