from steelyard.cli._cluster import Cluster
from steelyard.cli._options import Reading, Run, Source, with_option_groups
from steelyard.cli._output import Page, print_json


@with_option_groups
def inspect(source: Source, run: Run, reading: Reading, cluster: Cluster) -> None:
    """Show how a file was read, its classes, and likely ids and leaks."""
    from steelyard.cli._facts import facts_of, facts_of_parts
    from steelyard.cli._loading import load

    if source.example is None and cluster.streams(source.file, reading):
        with cluster.runner(run) as runner:
            data, facts = facts_of_parts(source, reading, run.seed, runner)
    else:
        data = load(source, reading)
        facts = facts_of(data)
    if run.json:
        print_json(facts)
        return
    page, rows = Page(), facts["rows"]
    repeated = _count(facts["duplicates"], facts["duplicates_exact"])
    size = f"{rows:,} rows, {data.frame.width:,} columns, {repeated} repeated rows."
    page.text(*facts["notes"], size, heading=data.title)
    page.table(
        "Columns",
        ["name", "type", "missing", "distinct"],
        (
            [c["name"], c["type"], f"{c['missing']:,}", _count(c["distinct"], c["distinct_exact"])]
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


def _count(value: int, exact: bool) -> str:
    return f"{value:,}" if exact else f"about {int(float(f'{value:.3g}')):,}"
