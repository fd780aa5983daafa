"""Our figures beside those of Liu, Wu and Zhou (2009), at a fixed threshold as theirs are."""

import csv
from pathlib import Path

from .fold_scores import FoldScores
from .markdown import interval, section, table

TOLERANCE = 0.02
_OURS_FOR = {"auc": "auc", "f_measure": "f1 fixed", "g_mean": "g_mean fixed"}


def read_published(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        reader = csv.DictReader(file)
        if lacking := {"dataset", "method", *_OURS_FOR} - set(reader.fieldnames or ()):
            raise SystemExit(f"{path} needs the columns {', '.join(sorted(lacking))}.")
        return list(reader)


def report(scores: FoldScores, published: list[dict[str, str]]) -> str:
    rows, close = [], []
    for figures in published:
        name, method = figures["dataset"], figures["method"]
        if (name, method, 0) not in scores.results:
            continue
        gap = scores.mean(name, method, "auc") - float(figures["auc"])
        auc = interval(*scores.interval(scores.of(name, method, "auc")))
        mark = "**" if abs(gap) > TOLERANCE else ""
        row = [name, method, auc, figures["auc"], f"{mark}{gap:+z.3f}{mark}".replace("-", "−")]
        for column in ("f_measure", "g_mean"):
            row += [f"{scores.mean(name, method, _OURS_FOR[column]):.3f}", figures[column]]
        rows.append(row)
        close += [abs(gap) <= TOLERANCE] if method != "RF" else []
    header = ["Table", "Method", "AUC", "published", "Gap", "F", "published", "G-mean", "published"]
    return "\n\n".join(
        [
            section("Beside the published figures"),
            table(header, rows),
            f"Without the plain forest, {sum(close)} of {len(close)} AUCs are within {TOLERANCE}.",
        ]
    )
