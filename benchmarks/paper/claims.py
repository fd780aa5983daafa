"""The paper's claims about its classifier, each put to our figures."""

from .cross_validation import MEASURES
from .fold_scores import FoldScores
from .markdown import interval, section, table
from .methods import GUS, RIVALS

NAMED = ("pima", "balance", "mf-zernike", "housing")
CLAIMED_ON = {"f1": NAMED, "g_mean": tuple(name for name in NAMED if name != "mf-zernike")}
# GUS's protocol, and its rivals'.
MATCHES = {
    "GUS on the test fold, rivals fixed": ("test", "fixed"),
    "all fixed": ("fixed", "fixed"),
    "all on the test fold": ("test", "test"),
    "all inside the training data": ("inner", "inner"),
}


def lead(scores: FoldScores, name: str, gus: str, ours: str, theirs: str) -> tuple[str, str]:
    """The best rival on a table, and GUS's lead over it."""
    rival = max(RIVALS, key=lambda method: scores.mean(name, method, theirs))
    gaps = scores.of(name, gus, ours) - scores.of(name, rival, theirs)
    return rival, interval(*scores.interval(gaps), signed=True)


def times_best(scores: FoldScores, gus: str, ours: str, theirs: str) -> str:
    rivals = [scores.by_table(rival, theirs) for rival in RIVALS]
    best = [
        mine > max(others)
        for mine, *others in zip(scores.by_table(gus, ours), *rivals, strict=True)
    ]
    return f"{sum(best)} of {len(best)}"


def report(scores: FoldScores) -> str:
    parts = []
    if "pima" in scores.names:
        rows = [[gus, *lead(scores, "pima", gus, "auc", "auc")] for gus in GUS]
        parts += [
            section("Claim: the best AUC on pima"),
            table(["GUS", "Best rival", "Lead"], rows),
        ]
    for measure, claimed in CLAIMED_ON.items():
        names, rows = [name for name in claimed if name in scores.names], []
        for gus in GUS:
            for match, protocols in MATCHES.items():
                ours, theirs = (f"{measure} {protocol}" for protocol in protocols)
                leads = [lead(scores, name, gus, ours, theirs)[1] for name in names]
                rows.append([gus, match, *leads, times_best(scores, gus, ours, theirs)])
        parts += [
            section(f"Claim: the best {MEASURES[measure]}. GUS's lead over its best rival"),
            table(["GUS", "Thresholds", *names, "Best, of all tables"], rows),
        ]
    return "\n\n".join(parts)
