"""Each hot loop against the machine's limit: a float32 matrix product, or a copy."""

from collections.abc import Callable, Iterator

import numpy as np
from measuring import best_time

from steelyard._core.kernels.interpolation import interpolate_matrix
from steelyard._core.passes import is_within
from steelyard._core.plan import NewRows
from steelyard._core.points import Points
from steelyard._sampling.algorithms.gaussian import interval_edges
from steelyard._sampling.kernels.mixture import CellFinder, Mixture
from steelyard._sampling.kernels.search import Request, TreeIndex

Loop = tuple[str, float, Callable[[], object]]  # Its name, its work, and a run of it.
_ROWS, _QUERIES, _CELLS = 20_000, 1024, 2**23


def multiplying(rng: np.random.Generator) -> Iterator[Loop]:
    square = rng.random((2048, 2048), np.float32)
    yield "float32 matrix product", 2048**3, lambda: square @ square
    for width in (8, 30, 200, 768):
        index = TreeIndex(
            Points.plain(rng.normal(size=(_ROWS, width))), np.arange(_ROWS), 1, _ROWS, None
        )

        def screen(index: TreeIndex = index) -> None:
            # Seeking the farthest row skips no pair, so the work is known.
            index.search(Request.blank(np.arange(_QUERIES), 1)._replace(sign=-1.0))

        yield f"Screen, {width} columns", _QUERIES * _ROWS * width, screen
    whiteners = np.tril(rng.random((10, 20, 20)))
    mixture = Mixture(np.full(10, 0.1), rng.normal(size=(10, 20)), whiteners, whiteners)
    finder, Z = CellFinder(mixture, interval_edges(20, 10)), rng.normal(size=(20, 6400))
    yield "Streamed GUS's cells", np.count_nonzero(whiteners) * 6400, lambda: finder.cells(Z)


def moving(rng: np.random.Generator) -> Iterator[Loop]:
    cells = rng.normal(size=_CELLS)
    yield "Copy to a new array", cells.nbytes, cells.copy
    yield "Check for missing numbers", cells.nbytes, lambda: is_within(cells, 1e150)
    for width in (8, 256):
        X = cells.reshape(-1, width)
        rows, ends = np.arange(len(X)), rng.integers(len(X) // 100, size=(2, len(X)))
        new = NewRows(*ends, rng.random(len(X)))
        yield (
            f"Build a tree, {width} columns",
            X.nbytes,
            lambda X=X, rows=rows: TreeIndex(Points.plain(X), rows, 1, len(X), None),
        )
        yield (
            f"Write synthetic rows, {width} columns",
            X.nbytes,
            lambda X=X, rows=rows, new=new: interpolate_matrix(X, new.source, rows, new),
        )


def loops() -> None:
    rng = np.random.default_rng(0)
    for unit, found in (("multiply-adds", multiplying(rng)), ("bytes", moving(rng))):
        print(f"| Loop | 10⁹ {unit} a second | Share of the first |\n|---|--:|--:|")
        limit = None
        for name, work, run in found:
            run()
            rate = work / best_time(run, 0.4)
            limit = limit or rate
            print(f"| {name} | {rate / 1e9:.3g} | {rate / limit:.0%} |", flush=True)
        print()
