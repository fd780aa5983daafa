"""Neighbours under the value difference metric (Stanfill and Waltz, 1986)."""

import numpy as np

from steelyard._core.arrays import Floats, Indices
from steelyard._core.points import Points
from steelyard._kernels.neighbours import nearest
from steelyard._kernels.search import Request
from steelyard._kernels.threads import run_in_chunks


def nearest_profiles(profiles: Floats, k: int, n_jobs: int | None) -> Indices:
    """Each row's k nearest others, where `profiles[row, feature]` is P(class | value).

    The distance sums, over features, the squared L1 distance between two profiles.
    """
    rows = np.arange(len(profiles))
    if profiles.shape[2] == 2:  # One share fixes the other, so the distance is Euclidean.
        points = Points.plain(np.ascontiguousarray(profiles[:, :, 0]))
        return nearest(points, k, rows, n_jobs=n_jobs).rows

    from steelyard._kernels.scan_loops import search_profiles

    request = Request.blank(rows, k)

    def scan(start: int, stop: int) -> None:
        search_profiles(profiles, request.best, request.found, start, stop)

    run_in_chunks(scan, len(rows), profiles.size, n_jobs)
    return request.found
