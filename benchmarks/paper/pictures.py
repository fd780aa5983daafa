"""The paper's figures 1 to 7, and the effect of the threshold protocol."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from steelyard.plot import CellsDisplay, CriteriaDisplay, MixtureDisplay
from steelyard.under_sampling import GaussianUnderSampler

from .cross_validation import PROTOCOLS
from .fold_scores import FoldScores
from .jobs import Results
from .methods import METHODS
from .settings import Settings
from .toys import GAUSSIANS, MOONS, N_KEPT, N_ROWS, make_toy

_PROTOCOL_NAMES = ("Fixed at 0.5", "Best MCC on the test fold", "Best MCC in the training data")


def draw_toys(folder: Path) -> None:
    _save(_contours(), folder / "gus-contours.png")
    _save(_before_and_after(), folder / "gus-before-after.png")
    _save(_steps(), folder / "gus-steps.png")


def _gus(n_components: Any) -> GaussianUnderSampler:
    return GaussianUnderSampler({0: N_KEPT}, n_components, draw="random", random_state=0)


def _contours() -> Figure:
    figure = Figure((9, 4.8), layout="constrained")
    for k, ax in enumerate(figure.subplots(2, 3, sharex=True, sharey=True).flat, start=1):
        MixtureDisplay.from_sampler(_gus(k), *make_toy(MOONS), ax=ax)
        _caption(ax, f"K = {k}")
    return figure


def _before_and_after() -> Figure:
    figure = Figure((9, 5.2), layout="constrained")
    before, after = figure.subplots(2, 3, sharex="col", sharey="col")
    for column, name in enumerate((MOONS, GAUSSIANS)):
        X, y = make_toy(name)
        for ax, rows, count in ((before[column], "all", N_ROWS), (after[column], "kept", N_KEPT)):
            shown = MixtureDisplay.from_sampler(_gus("aic"), X, y, ax=ax, rows=rows, density=False)
            _caption(ax, f"{name[0].upper()}{name[1:]}: {count:,} rows")
    clustered = ((before[2], shown.points, "before"), (after[2], shown.points[shown.kept], "after"))
    for ax, points, when in clustered:
        MixtureDisplay.from_table(points, n_components=3, random_state=0, ax=ax)
        _caption(ax, f"Clustered {when} sampling")
    return figure


def _steps() -> Figure:
    figure = Figure((10, 3.2), layout="constrained")
    criteria, cells = figure.subplots(1, 2, width_ratios=[2, 3])
    CriteriaDisplay.from_sampler(_gus("bic"), *make_toy(GAUSSIANS), ax=criteria)
    CellsDisplay.from_sampler(_gus("bic"), *make_toy(GAUSSIANS), ax=cells)
    return figure


def draw_protocols(results: Results, settings: Settings, folder: Path) -> None:
    scores, figure = FoldScores(results, settings), Figure((8, 3), layout="constrained")
    ax = figure.subplots()
    for protocol, name, marker in zip(PROTOCOLS, _PROTOCOL_NAMES, "os^", strict=True):
        means = [scores.by_table(method, f"f1 {protocol}").mean() for method in METHODS]
        ax.plot(means, np.arange(len(METHODS)), marker, label=name)
    ax.set_yticks(range(len(METHODS)), METHODS)
    ax.set(
        xlabel=f"F-measure, mean over {len(scores.names)} tables", ylim=(len(METHODS) - 0.5, -0.5)
    )
    ax.grid(axis="y", color="0.9")
    figure.legend(loc="outside upper center", ncols=3, frameon=False, title="Threshold")
    _save(figure, folder / "gus-protocols.png")


def _caption(ax: Any, title: str) -> None:
    ax.set(title=title, xlabel="", ylabel="")
    if ax.get_legend():
        ax.get_legend().remove()


def _save(figure: Figure, path: Path) -> None:
    """With a small palette, since the manual keeps these pictures in the repository."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=90)
    Image.open(picture).convert("RGB").quantize(96, Image.Quantize.FASTOCTREE).save(path)
