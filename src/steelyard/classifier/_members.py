"""Fits one candidate on one set of training rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from steelyard._core.arrays import Floats, Indices
from steelyard._kernels.forest import Nodes
from steelyard._models.arrays import Member, Oblique, Part, Trees
from steelyard._models.linear import SPREADS, Form, fit_linear
from steelyard._models.network import DECAYS, fit_networks
from steelyard._models.rotation import rotate
from steelyard._models.training_rows import TrainingRows
from steelyard._models.trees import boost, grow_trees
from steelyard._recipes.registry import METHODS
from steelyard._sampling.seeding import MAX_SEED
from steelyard.classifier._candidates import FORESTS, STAGED, Candidate
from steelyard.ensemble._self_paced import draw_by_hardness
from steelyard.exceptions import DataError

_FORMS: dict[str, Form] = {
    "logistic": "linear",
    "spline-logistic": "splines",
    "kernel-logistic": "kernel",
}
# Rows of one class, beyond which a model gains little for the time that it takes.
_MOST_ROWS = dict.fromkeys(_FORMS, 15_000) | dict.fromkeys((*FORESTS, "neural-net"), 60_000)
_STAGES = 10
_FEWEST_DRAWN = 30


def fit_members(
    candidate: Candidate, rows: TrainingRows, seed: int, setting: int | None
) -> list[Member]:
    """On a fold (`setting` is None), one for each of its settings. Else that one, at full size."""
    rng, model = np.random.RandomState(seed), candidate.model
    if model in _MOST_ROWS:
        rows = rows.at_most(_MOST_ROWS[model] * 2 // min(rows.n_classes, 6), rng)
    n_trees = int(np.clip(2_500_000 // len(rows.codes), 80, 300) * (0.4 if setting is None else 1))
    if candidate.treatment == "balanced-forest":
        forest = _forest(model, rows, n_trees, rng, each=_balanced_size(rows))
        return [Member((forest,), np.zeros(rows.n_classes))]
    if candidate.treatment in STAGED:
        return [Member(_staged(candidate, rows, n_trees, rng), np.zeros(rows.n_classes))]
    rows, parts = _treated(candidate, rows, rng), list[Part]()
    if model in _FORMS:
        spreads = SPREADS[_FORMS[model]][: None if setting is None else setting + 1]
        parts += fit_linear(rows, _FORMS[model], spreads, rng)[setting:]
    elif model == "neural-net":
        decays, copies = (DECAYS, 2) if setting is None else ((DECAYS[setting],), 6)
        parts += fit_networks(rows, decays, copies, rng)
    elif model in FORESTS:
        parts.append(_forest(model, rows, n_trees, rng))
    else:
        parts.append(boost(rows, rng, deep=model == "deep-lightgbm"))
    # Keeping a share β of a class multiplied its odds by β.
    return [Member((part,), -np.log(rows.kept)) for part in parts]


def _forest(
    model: str,
    rows: TrainingRows,
    n_trees: int,
    rng: np.random.RandomState,
    each: int | None = None,
) -> Trees | Oblique:
    basis, rows, n_tried = rotate(rows, rng) if model == "rotation-trees" else (None, rows, None)
    cuts = model != "forest"
    grown = grow_trees(rows, n_trees, rng, random_cuts=cuts, each=each, n_tried=n_tried)
    trees = Trees.pack(grown, "shares")
    return trees if basis is None else Oblique(basis, trees)


def _treated(candidate: Candidate, rows: TrainingRows, rng: np.random.RandomState) -> TrainingRows:
    if candidate.treatment == "none":
        return rows
    if candidate.treatment == "weights":
        totals = np.bincount(rows.codes, rows.weights, rows.n_classes)
        weights = 1 / totals[rows.codes] * (1 if rows.weights is None else rows.weights)
        return replace(rows, weights=weights)
    settings: dict[str, Any] = {"random_state": rng.randint(MAX_SEED), "n_jobs": 1}
    if candidate.treatment == "gus":
        # A full search among mixtures would take longer than all the models together.
        settings |= {"n_components": 3, "covariance_type": "diag"}
    sampler = METHODS[candidate.treatment].build(candidate.ratio, **settings)
    X, codes = sampler.fit_resample(rows.X, rows.codes)
    if len(np.unique(codes)) < np.count_nonzero(rows.counts):
        raise DataError(f"{candidate.treatment} removed every row of a class.")
    source = sampler.plan_.source
    if candidate.treatment in ("gus", "rus"):
        return rows.sample(source)
    carried = None if rows.weights is None else rows.weights[source]
    return TrainingRows(np.asarray(X, dtype=np.float32), codes, carried, rows.kept)


def _balanced_size(rows: TrainingRows) -> int:
    return max(int(rows.counts[rows.counts > 0].min()), _FEWEST_DRAWN)


def _staged(
    candidate: Candidate, rows: TrainingRows, n_trees: int, rng: np.random.RandomState
) -> tuple[Part, ...]:
    """A model on each of ten balanced subsets: drawn at random, or by what is still hard."""
    size, model = _balanced_size(rows), candidate.model
    basis, rows, n_tried = rotate(rows, rng) if model == "rotation-trees" else (None, rows, None)
    pools = [np.flatnonzero(rows.codes == code) for code in np.flatnonzero(rows.counts)]
    parts: list[Part] = []
    trees: list[Nodes] = []
    denial = np.zeros(len(rows.codes))
    for stage in range(_STAGES):
        hardness = denial / max(stage, 1)
        drawn = [_draw(candidate.treatment, pool, hardness, size, stage, rng) for pool in pools]
        subset = rows.take(np.concatenate(drawn))
        if model in FORESTS:
            cuts = model != "forest"
            grown = grow_trees(subset, n_trees // _STAGES, rng, random_cuts=cuts, n_tried=n_tried)
            trees += grown
            parts.append(Trees.pack(grown, "shares"))
        elif model in _FORMS:
            parts += fit_linear(subset, _FORMS[model], SPREADS[_FORMS[model]][1:2], rng)
        elif model == "neural-net":  # Strict, or one that saw only hard rows runs wild on the rest.
            parts += fit_networks(subset, DECAYS[:1], 1, rng)
        else:
            parts.append(boost(subset, rng, deep=model == "deep-lightgbm", effort=0.2))
        if candidate.treatment != "easy" and stage + 1 < _STAGES:
            shares = softmax(parts[-1].logits(rows.X, 1), axis=1)
            denial += 1 - shares[np.arange(len(shares)), rows.codes]
    if not trees:
        return tuple(parts)
    forest = Trees.pack(trees, "shares")
    return (forest if basis is None else Oblique(basis, forest),)


def _draw(
    way: str, pool: Indices, hardness: Floats, size: int, stage: int, rng: np.random.RandomState
) -> Indices:
    if len(pool) <= size:
        return pool
    if way == "self-paced":
        pace = np.tan(stage * np.pi / (2 * _STAGES))
        return pool[draw_by_hardness(hardness[pool], size, 5, pace, rng)]
    pool = rng.permutation(pool)
    if way == "cascade":  # The pool shrinks to its hardest rows, by the same factor at each stage.
        left = round(len(pool) * (size / len(pool)) ** (stage / (_STAGES - 1)))
        pool = rng.permutation(pool[np.argsort(-hardness[pool], kind="stable")[:left]])
    return pool[:size]
