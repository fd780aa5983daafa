"""How well each design of cells and draw keeps the common class, against a random sample."""

from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from steelyard.under_sampling import GaussianUnderSampler

from .cube import cube_sample
from .datasets import Array, Dataset
from .jobs import Job, Results
from .markdown import section, table
from .sample_errors import ERRORS, errors_of, standardised, variance_floor
from .samples import covering_samples
from .settings import Settings

DEFAULT = "GUS cells, spread (default)"
GUS_DESIGNS: dict[str, dict[str, Any]] = {
    "GUS cells, random (the paper)": {"draw": "random"},
    "components only, random": {"draw": "random", "n_intervals": 1},
    DEFAULT: {},
    "no cells, spread": {"n_components": 1, "n_intervals": 1},
    "GUS cells, guided": {"draw": "guided"},
}
K_MEANS, CUBE = "k-means cells, random", "no cells, cube method"
DESIGNS = (*GUS_DESIGNS, K_MEANS, CUBE)
_RANDOM_COVERS = 30
_K_MEANS_CELLS = 100
_CUBES_PER_SEED = 3


def jobs(settings: Settings) -> list[Job]:
    effort = settings.effort
    return [
        Job(
            (t.name, design), keep_distribution, (t, design, effort.mixture_seeds, effort.most_rows)
        )
        for t in settings.tables + settings.held_out
        for design in ("random", *DESIGNS)
    ]


def keep_distribution(dataset: Dataset, design: str, seeds: int, most_rows: int) -> Any:
    X, y = dataset.load(most_rows)
    Z, count, place = standardised(X[y == 0]), int(y.sum()), np.cumsum(y == 0) - 1
    samples = []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        if design in GUS_DESIGNS:
            drawn = covering_samples(GaussianUnderSampler(**GUS_DESIGNS[design]), X, y, seed)
            samples += [place[rows[y[rows] == 0]] for rows in drawn]
        elif design == CUBE:
            measures = np.hstack([Z, Z**2])
            samples += [cube_sample(measures, count, rng) for _ in range(_CUBES_PER_SEED)]
        else:
            cell = _k_means_cells(Z, seed) if design == K_MEANS else np.zeros(len(Z))
            covers = 3 if design == K_MEANS else _RANDOM_COVERS
            samples += [rows for _ in range(covers) for rows in _by_quota(cell, count, rng)]
    return {"errors": errors_of(Z, samples), "floor": variance_floor(Z, count)}


def _k_means_cells(Z: Array, seed: int) -> Array:
    n_cells = min(_K_MEANS_CELLS, len(np.unique(Z, axis=0)) // 2)
    return KMeans(n_cells, max_iter=20, random_state=seed).fit_predict(Z)


def _by_quota(cell: Array, count: int, rng: np.random.Generator) -> list[Array]:
    """Systematic samples through shuffled cells, from starts that between them reach every row."""
    order, stride = np.lexsort([rng.random(len(cell)), cell]), len(cell) / count
    starts = (np.arange(round(stride)) + rng.uniform()) / round(stride)
    return [order[((start + np.arange(count)) * stride).astype(int)] for start in starts]


def report(results: Results, settings: Settings) -> str:
    def shares(name: str, design: str) -> Array:
        return np.divide(results[name, design]["errors"], results[name, "random"]["errors"])

    def floor(name: str) -> float:
        return results[name, "random"]["floor"] / results[name, "random"]["errors"][1]

    parts = []
    for group, tables in settings.groups().items():
        names = [t.name for t in tables]
        means = [[d, *np.mean([shares(name, d) for name in names], axis=0)] for d in DESIGNS]
        each = [[*shares(name, DEFAULT), floor(name)] for name in names]
        rows = [[name, *row] for name, row in zip(names, each, strict=True)]
        rows += [["**mean**", *np.mean(each, axis=0)], ["**median**", *np.median(each, axis=0)]]
        parts += [
            section(f"Error as a share of a random sample's, {group}: mean over the tables"),
            table(["Design", *ERRORS], means, digits=2),
            section(f"The default design, {group}"),
            table(["Table", *ERRORS, "floor for the variance"], rows, digits=2),
        ]
    return "\n\n".join(parts)
