"""Peak memory and time of inspect, fit, compare, score and check on a large folder.

    python benchmarks/large/commands.py FOLDER [--millions 5 20] [--commands fit score]

The model is plain LightGBM, so that the time goes to the rows rather than to the choice of a model.
"""

import argparse
import shutil
import sys
from pathlib import Path

from measuring import measure
from tables import table_of


def commands(table: Path, model: Path, output: Path) -> dict[str, list[object]]:
    labelled, plain = [table, "--target", "label"], ["--model", "lightgbm"]
    return {
        "inspect": labelled,
        "compare": [*labelled, *plain, "--methods", "rus", "--no-tune"],
        "fit": [*labelled, *plain, "--method", "none", "-o", model],
        "score": [model, table, "-o", output],
        "check": [model, table],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--millions", type=int, nargs="+", default=[5, 20])
    parser.add_argument("--commands", nargs="+")
    given = parser.parse_args()
    model, output = given.folder / "model.steelyard", given.folder / "scored"
    print("| Million rows | Command | Seconds | Peak MB |\n" + "|---" * 4 + "|")
    for millions in given.millions:
        for name, options in commands(table_of(millions, given.folder), model, output).items():
            if name in (given.commands or [name]):
                run = measure([sys.executable, "-m", "steelyard", name, *map(str, options), "-q"])
                print(
                    f"| {millions} | {name} | {run.seconds:.0f} | {run.peak_mb:,.0f} |", flush=True
                )
                shutil.rmtree(output, ignore_errors=True)


if __name__ == "__main__":
    main()
