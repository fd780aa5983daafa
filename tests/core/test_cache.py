"""Compiled code is reused, but never when it is stale or damaged."""

import importlib
import shutil
import sys

import numba
import pytest

from steelyard._core.kernels import cache

CALLEE = (
    "from steelyard._core.kernels.jit import inlined\n@inlined\ndef step(x):\n    return x + {}\n"
)
CALLER = """from steelyard._core.kernels.jit import kernel
from toy_callee import step
@kernel
def run(x):
    return step(x)
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports a kernel as a new process would."""
    (tmp_path / "toy_callee.py").write_text(CALLEE.format(1))
    (tmp_path / "toy_caller.py").write_text(CALLER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def imported():
        cache._digest.cache_clear()
        for name in ("toy_caller", "toy_callee"):
            sys.modules.pop(name, None)
        return importlib.import_module("toy_caller").run

    return imported


def result_and_hits(kernel):
    return kernel(1), sum(kernel.stats.cache_hits.values())


def test_a_change_in_another_file_is_compiled_anew(start, tmp_path):
    assert [result_and_hits(start()) for _ in range(2)] == [(2, 0), (2, 1)]
    (tmp_path / "toy_callee.py").write_text(CALLEE.format(5))
    assert [result_and_hits(start()) for _ in range(2)] == [(6, 0), (6, 1)]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-400] + bytes(300) + b[-100:]],
    ids=["empty", "cut short", "zeroed"],
)
def test_a_damaged_file_is_replaced(start, tmp_path, suffix, damage):
    start()(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [result_and_hits(start()) for _ in range(2)] == [(2, 0), (2, 1)]


def test_a_cache_that_cannot_be_written_is_no_error(start, tmp_path):
    kernel = start()
    shutil.rmtree(tmp_path / "__pycache__")
    (tmp_path / "__pycache__").write_text("a file in the folder's place")
    assert result_and_hits(kernel) == (2, 0)
