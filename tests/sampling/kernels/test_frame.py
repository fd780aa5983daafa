"""The screen's error stays within the bound that `frame` derives."""

import numpy as np
import pytest

from steelyard._core.points import Points
from steelyard._sampling.kernels.frame import LANES, PACKED_NORM, frame_of
from steelyard._sampling.kernels.search import Group, Request, Rows
from steelyard._sampling.kernels.search_loops import search_tree
from steelyard._sampling.kernels.tree import build_tree
from tests.sampling.kernels.hard_tables import STYLES, squared_distances

MANY_QUERIES = 10**9


def half_units(rng, shape):
    """Rows of one length whose cells all lie just off half a unit, so their errors add up."""
    numbers = rng.choice([-1, 1], shape) * rng.choice([0.499, 0.501], (shape[0], 1))
    numbers[: shape[0] // 2 + 1] = 0  # The centre.
    numbers[shape[0] // 2 + 1 :, 0] = PACKED_NORM
    return numbers


@pytest.mark.parametrize("width", [5, 11, 17, 128, 300])
@pytest.mark.parametrize("make", [*STYLES.values(), half_units], ids=[*STYLES, "half units"])
def test_screened_distances_are_within_the_bound(make, width, monkeypatch):
    monkeypatch.setattr("steelyard._sampling.kernels.frame._MAX_CLOSE_PAIRS", np.inf)
    points = Points.plain(make(np.random.default_rng(0), (LANES, width)))
    rows = np.arange(LANES)
    tree = build_tree(points, rows, MANY_QUERIES, 1)
    frame, group = tree.frame, Group.in_frame(tree.frame)
    assert bool(frame.n_runs) == (width >= 16)
    homes, tickets = np.zeros(LANES, np.intp), np.zeros(1, np.intp)
    search_tree(Rows.of(points), tree, Request.blank(rows, 1), rows, homes, LANES, tickets, group)

    screened = group.screened[:LANES].astype(np.float64)
    distance = np.sqrt(squared_distances(points)[:, tree.splits.rows]) * frame.scale
    length = np.linalg.norm((points.numbers - frame.centre) * frame.scale, axis=1)[:, None]
    slack, blur = 2 * frame.rounding * length, 4 * frame.cancellation * length**2 + 1e-30
    most = (distance + slack) ** 2 * (1 + frame.stretch) + blur
    least = np.maximum(0, distance - slack) ** 2 * (1 - frame.stretch) - blur
    # What overflows is infinite or NaN, and a NaN passes every screen.
    most[most > np.finfo(np.float32).max] = np.inf
    assert not (screened > most).any()
    assert not (screened < least).any()
    assert np.isfinite(screened[distance + length < 1e14]).all()


@pytest.mark.parametrize(
    ("style", "is_packed"), [("smooth", True), ("copies", True), ("far clumps", False)]
)
def test_rows_are_packed_only_if_that_tells_them_apart(style, is_packed):
    points = Points.plain(STYLES[style](np.random.default_rng(0), (1000, 40)))
    assert bool(frame_of(points, np.arange(1000), MANY_QUERIES).n_runs) == is_packed
