"""The instructions chosen for other processors give the rows of brute force too."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding

CHECK = """
import numpy as np
from steelyard._core.labels import Labels
from steelyard._core.points import Points
from steelyard._sampling.kernels import frame
from steelyard._sampling.kernels.neighbours import nearest, own_class_witnesses
from tests.sampling.kernels import test_cells
from tests.sampling.kernels.hard_tables import STYLES, ranking

frame._PACKED_WORK, frame._MAX_CLOSE_PAIRS = 0, np.inf
rng, rows = np.random.default_rng(0), np.arange(150)
for style, make in STYLES.items():
    for width in (3, 141):
        codes = rng.integers(0, 3, (len(rows), 1), dtype=np.int32)
        points = Points(make(rng, (len(rows), width)).astype(np.float64), codes, 0.7)
        ranked, y = ranking(points, rows)[:, :3], rows % 5 == 0
        assert (nearest(points, 3, rows).rows == ranked).all(), style
        for asked, found in own_class_witnesses(points, Labels.encode(y), 3, rows >= 0):
            agree = (y[ranked[asked]] == y[asked, None]).all(axis=1)
            assert ((found[:, -1] >= 0) == agree).all(), style
test_cells.test_cells_are_those_of_the_densities(7, 10)
"""


@pytest.mark.parametrize("features", ["", "avx2,fma"], ids=["generic", "avx2"])
@pytest.mark.slow
def test_same_rows(features):
    needed = features.split(",") if features else []
    if needed and not binding.get_host_cpu_features().get("avx512f"):
        pytest.skip("without AVX-512, the other tests already use AVX2 if there is any")
    target = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in needed),
    }
    root = Path(__file__).parents[3]
    subprocess.run([sys.executable, "-c", CHECK], check=True, cwd=root, env=os.environ | target)
