from concurrent.futures import ThreadPoolExecutor

from steelyard._core.threads import _pools, serial_blas


def blas_threads():
    return [pool["num_threads"] for pool in _pools("blas").info()]


def test_any_thread_may_set_the_limit_and_any_other_lift_it():
    before = blas_threads()
    with serial_blas:
        assert set(blas_threads()) <= {1}
    with ThreadPoolExecutor(1) as other:
        other.submit(serial_blas.__enter__).result()
        held = other.submit(blas_threads).result()
        serial_blas.__exit__()
        assert set(held) <= {1}
        assert blas_threads() == before
