"""The conditions of a fair run: BLAS chooses its own kernel, and the clock suits the threads."""

import os
from time import perf_counter, process_time

# Some machines set these, which can halve the speed of the peer's matrix products and threads.
_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OMP_WAIT_POLICY")
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def set_conditions(*, all_cores: bool) -> None:
    """For the processes that start after this, since BLAS reads its variables as it loads."""
    for name in (*_OVERRIDES, *_THREAD_LIMITS):
        os.environ.pop(name, None)
    if not all_cores:
        os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))


def on_one_thread() -> bool:
    return os.environ.get("OMP_NUM_THREADS") == "1"


def clock() -> float:
    """On one thread, processor time, which other work on the machine disturbs least."""
    return process_time() if on_one_thread() else perf_counter()


def describe() -> str:
    import scipy.linalg  # noqa: F401  (Loads the BLAS that scikit-learn calls.)
    from llvmlite import binding
    from threadpoolctl import threadpool_info

    kernels = {
        f"{pool['internal_api']} {pool['version']}, kernel {pool.get('architecture', 'unnamed')}"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    cores = f"Wall clock on {os.cpu_count()} cores"
    timing = "Processor time on one thread" if on_one_thread() else cores
    return f"{timing} of {binding.get_host_cpu_name()}. BLAS: {'; '.join(sorted(kernels))}.\n"
