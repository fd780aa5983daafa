"""The paper's table 2: two moons and three Gaussians, before and after sampling."""

from typing import Any

import numpy as np
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from steelyard.metrics import sample_fidelity
from steelyard.under_sampling import GaussianUnderSampler

from .datasets import Array
from .inference import mean_interval
from .jobs import Job, Results
from .markdown import interval, section, table
from .methods import GUS, make_sampler
from .settings import Settings

MOONS, GAUSSIANS = "two moons", "three Gaussians"
N_ROWS, N_KEPT = 1000, 100
SAMPLERS = ("random", *GUS)
_SHARES = (0.5, 0.3, 0.2)


def make_toy(name: str, seed: int = 0) -> tuple[Array, Array]:
    """The rows of one class, and a last row of another class, without which no sampler runs."""
    if name == MOONS:
        X = make_moons(N_ROWS, noise=0.1, random_state=seed)[0]
    else:
        rng = np.random.default_rng(seed)
        means = ([0, 0], [6, 1], [2, 6])
        shapes = ([[1.2, 0.5], [0, 0.9]], [[0.7, -0.5], [0, 1.1]], [[1.1, 0], [0, 0.5]])
        parts = zip(_SHARES, means, shapes, strict=True)
        X = np.vstack([rng.normal(size=(round(s * N_ROWS), 2)) @ a + m for s, m, a in parts])
    return np.vstack([X, X[:1]]), np.repeat([0, 1], [N_ROWS, 1])


def jobs(settings: Settings) -> list[Job]:
    seeds = settings.effort.toy_seeds
    sampling = [
        Job((t, s), sample_toy, (t, s, seeds)) for t in (MOONS, GAUSSIANS) for s in SAMPLERS
    ]
    return [*sampling, Job(("criteria",), choose_components, (seeds,))]


def sample_toy(name: str, sampler: str, seeds: int) -> list[dict[str, Any]]:
    X, y = make_toy(name)
    whole, measured = X[y == 0], []
    before = _clustering(whole)
    for seed in range(seeds):
        X_new, y_new = make_sampler(sampler, seed, {0: N_KEPT}).fit_resample(X, y)
        sample = X_new[y_new == 0]
        errors = sample_fidelity(whole, sample).errors
        measured.append({"moments": _moments(sample)} | {k: e.value for k, e in errors.items()})
        if name == GAUSSIANS:
            after = _clustering(sample)
            measured[-1] |= {
                "agreement": adjusted_rand_score(before.predict(whole), after.predict(whole)),
                "weights": np.abs(np.sort(after.weights_) - np.sort(before.weights_)).max(),
            }
    return measured


def _clustering(X: Array) -> GaussianMixture:
    return GaussianMixture(len(_SHARES), n_init=3, random_state=0).fit(X)


def _moments(X: Array) -> list[float]:
    return [*X.mean(axis=0), *X.var(axis=0)]


def choose_components(seeds: int) -> dict[str, dict[str, list[int]]]:
    """By toy and criterion, the number chosen on each of several fresh tables."""
    chosen: dict[str, Any] = {name: {"AIC": [], "BIC": []} for name in (MOONS, GAUSSIANS)}
    for name, by_criterion in chosen.items():
        for seed in range(seeds):
            gus = GaussianUnderSampler({0: N_KEPT}, draw="random", random_state=seed)
            gus.fit_resample(*make_toy(name, seed))
            for criterion, scores in (("AIC", gus.aic_[0]), ("BIC", gus.bic_[0])):
                by_criterion[criterion].append(min(scores, key=scores.get))
    return chosen


def report(results: Results, settings: Settings) -> str:
    def mean_of(toy: str, sampler: str, measure: str) -> str:
        return interval(*mean_interval([run[measure] for run in results[toy, sampler]]), digits=4)

    moments, errors = [], []
    for toy in (MOONS, GAUSSIANS):
        moments.append([toy, f"all {N_ROWS:,}", *_moments(make_toy(toy)[0][:N_ROWS])])
        for sampler in SAMPLERS:
            runs = np.array([run["moments"] for run in results[toy, sampler]])
            spreads = zip(runs.mean(axis=0), runs.std(axis=0, ddof=1), strict=True)
            moments.append([toy, sampler, *(f"{mean:.3f} ± {sd:.3f}" for mean, sd in spreads)])
            errors.append([toy, sampler, *(mean_of(toy, sampler, m) for m in ("ks", "energy"))])
    clustering = [
        [s, *(mean_of(GAUSSIANS, s, m) for m in ("agreement", "weights"))] for s in SAMPLERS
    ]
    chosen = [
        [toy, criterion, ", ".join(f"{k}: {ks.count(k)}" for k in sorted(set(ks)))]
        for toy, by_criterion in results["criteria",].items()
        for criterion, ks in by_criterion.items()
    ]
    return "\n\n".join(
        [
            section(f"Table 2: samples of {N_KEPT} rows, mean ± standard deviation"),
            table(["Data", "Rows", "Mean of x", "of y", "Variance of x", "of y"], moments),
            section("The samples' distance from the whole"),
            table(["Data", "Rows", "KS", "Energy"], errors),
            section("Clustering three Gaussians after sampling, against before"),
            table(["Rows", "Adjusted Rand index", "Largest change of a weight"], clustering),
            section("The number of components chosen"),
            table(["Data", "Criterion", "Number: times"], chosen),
        ]
    )
