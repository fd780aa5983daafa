"""The figures of the pages on informed under-sampling, many labels and numeric targets.

    python -m benchmarks.further informed

All runs on one thread, and times are processor seconds.
"""

import argparse
import warnings
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.further import informed, multilabel, regression, speed, thinning

PARTS = {
    "informed": informed.small_samples,
    "thinning": thinning.large_tables,
    "multilabel": multilabel.samplers,
    "splitter": multilabel.splitter,
    "regression": regression.samplers,
    "smogn": speed.beside_smogn,
    "million": speed.beside_smote,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared" / "data")
    arguments = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        print(PARTS[arguments.part](arguments.data))


if __name__ == "__main__":
    main()
