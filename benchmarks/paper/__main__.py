"""Rerun the GUS paper's experiments, and those past it. From the repository's root:

python -m benchmarks.paper TABLES --out FOLDER --published FIGURES.csv --held-out MORE_TABLES

Each part's tables go to a Markdown file in the output folder, beside the pictures. Run the same
command again to resume. After changing steelyard itself, delete `results` in that folder.
"""

import argparse
import warnings
from collections.abc import Sequence
from pathlib import Path

from steelyard.exceptions import ComponentLimitWarning

from . import comparison, designs, ensembles, fiftieth, pictures, single_models, toys, tree_settings
from .datasets import Dataset, datasets_in
from .jobs import run
from .published import read_published
from .settings import FULL, QUICK, Settings

PARTS = {
    "toys": toys,
    "comparison": comparison,
    "tree-settings": tree_settings,
    "designs": designs,
    "single-models": single_models,
    "ensembles": ensembles,
    "fiftieth": fiftieth,
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.paper",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("tables", type=Path, help="a folder of CSV or Parquet files with a 0/1 column 'label'")
    add("--held-out", type=Path, metavar="FOLDER", help="more tables, for the parts past the paper")
    add("--published", type=Path, metavar="CSV", help="dataset, method, auc, f_measure, g_mean")
    add("--skip", nargs="+", default=[], metavar="TABLE", help="tables to leave out, by name")
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="the default is all")
    add("--out", type=Path, required=True, metavar="FOLDER", help="where everything is written")
    add("--jobs", type=int, default=-1, help="processes; the default is one for each core")
    add("--quick", action="store_true", help="few folds, trees and seeds: a check, not a result")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = make_parser()
    options = parser.parse_args(arguments)

    def tables_in(folder: Path) -> list[Dataset]:
        found = datasets_in(folder) if folder.is_dir() else []
        if not (found := [table for table in found if table.name not in options.skip]):
            parser.error(f"{folder} is not a folder with CSV or Parquet files in it.")
        return found

    if options.published and not options.published.is_file():
        parser.error(f"--published names {options.published}, which is not a file.")
    settings = Settings(
        QUICK if options.quick else FULL,
        tables_in(options.tables),
        tables_in(options.held_out) if options.held_out else [],
        read_published(options.published) if options.published else [],
    )
    names = [table.name for table in settings.tables + settings.held_out]
    if repeated := {name for name in names if names.count(name) > 1}:
        parser.error(f"Two tables are named {min(repeated)}. Rename one.")
    for name in options.parts:
        write_part(name, settings, options.out, options.jobs)


def write_part(name: str, settings: Settings, folder: Path, n_jobs: int) -> None:
    part, page = PARTS[name], folder / f"{name}.md"
    results = run(part.jobs(settings), folder / "results", n_jobs)
    page.write_text(f"# {part.__doc__}\n\n{part.report(results, settings)}\n", encoding="utf-8")
    if part is toys:
        with warnings.catch_warnings(action="ignore", category=ComponentLimitWarning):
            pictures.draw_toys(folder)
    if part is comparison:
        pictures.draw_protocols(results, settings, folder)
    print(page, flush=True)


if __name__ == "__main__":
    main()
