"""The runner on a Dask cluster, which does the scheduling, the retries and the spilling."""

from __future__ import annotations

import logging
import os
import pickle
import secrets
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from steelyard._core.progress import Progress
from steelyard._core.runner import Result, Results, Runner, ahead, free_memory
from steelyard._core.threads import thread_count
from steelyard.exceptions import DataError, InvalidParameterError, SteelyardError

_CONNECT_SECONDS = 10
_WAIT_SECONDS = 60
_LOOPBACK = "127.0.0.1"
# By default Dask has glibc give back every freed array at once, which slows NumPy up to fourfold.
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**27), "MALLOC_MMAP_THRESHOLD_": str(2**25)}


def import_distributed() -> Any:
    try:
        import distributed
    except ImportError:
        raise InvalidParameterError(
            'A cluster needs Dask, which is not installed. Run pip install ".[dask]" in '
            "steelyard's folder, or leave out --workers and --scheduler."
        ) from None
    return distributed


@contextmanager
def large_graphs_allowed() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


class ClusterRunner(Runner):
    """Runs on the workers of a `distributed.Client`, which must see the same files."""

    def __init__(self, client: Any, *, progress: bool | Progress = False) -> None:
        super().__init__(1, progress=progress)
        self.client = client
        self.n_slots = max(1, sum(client.nthreads().values()))

    def memory(self) -> int:
        return cluster_memory(self.client)

    def _results(
        self, function: Callable[..., Result], items: Iterable[Any], shared: tuple[Any, ...]
    ) -> Results[Result]:
        import cloudpickle
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        client, name = self.client, getattr(function, "__name__", "partition").strip("_")
        run, pending = secrets.token_hex(8), {}
        # A task, unlike scattered data, is made again if the workers that hold it die.
        with large_graphs_allowed():
            work = cloudpickle.dumps((function, shared))
            common = client.submit(_SharedArguments, work, key=f"shared-{run}")
        del work

        def start(number: int, item: Any) -> int:
            # As bytes, so that Dask does not look inside for keys or collections.
            with large_graphs_allowed():
                pending[number] = client.submit(
                    _call, common, cloudpickle.dumps(item), key=f"{name}-{run}-{number}"
                )
            return number

        try:
            started = (start(number, item) for number, item in enumerate(items))
            for number in ahead(started, 4 * self.n_slots):
                result, error = pending[number].result()
                del pending[number]
                if error is not None:
                    raise error
                yield result
        except KilledWorker:
            raise DataError(
                "Several workers died on the same partition, most likely for lack of memory. Give "
                "each worker more memory or fewer threads."
            ) from None
        except (CancelledError, CommClosedError):
            raise DataError(
                "The scheduler stopped, or cancelled the work. Nothing was written; run this again."
            ) from None
        finally:
            if pending and client.status == "running":
                client.cancel(list(pending.values()))


class _SharedArguments:
    """What all calls of one pass share. It travels as bytes, and is unpacked once per worker."""

    def __init__(self, packed: bytes) -> None:
        self._packed, self._unpacked = packed, None

    def __reduce__(self) -> tuple[Any, ...]:
        return _SharedArguments, (self._packed,)

    def unpacked(self) -> Any:
        if self._unpacked is None:
            self._unpacked = pickle.loads(self._packed)
        return self._unpacked


def _call(common: _SharedArguments, item: bytes) -> tuple[Any, BaseException | None]:
    function, shared = common.unpacked()
    try:
        return function(pickle.loads(item), *shared), None
    except (SteelyardError, MemoryError) as error:  # Bad input is no failure for Dask to log.
        return None, error


def cluster_memory(client: Any) -> int:
    limits = client.run(_memory_limit, on_error="ignore").values()
    return min([free_memory(), *filter(None, limits)])


def _memory_limit(dask_worker: Any) -> int | None:
    return dask_worker.memory_manager.memory_limit


@contextmanager
def local_client(n_workers: int) -> Iterator[Any]:
    """A client of new worker processes. Every socket listens on loopback only."""
    distributed = import_distributed()
    threads = str(max(1, thread_count(None) // n_workers))
    with (
        _environment_for_workers(),
        tempfile.TemporaryDirectory(prefix="steelyard-", ignore_cleanup_errors=True) as scratch,
        distributed.LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit=free_memory() // n_workers,
            host=_LOOPBACK,
            protocol="tcp://",
            # Both serve health checks over HTTP even without a dashboard.
            dashboard_address=f"{_LOOPBACK}:0",
            worker_dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=scratch,
            env={"POLARS_MAX_THREADS": threads},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        if hasattr(os, "setsid"):
            # Ctrl-C then reaches only this process, which stops the workers without tracebacks.
            client.run(os.setsid, on_error="ignore")
        yield client


@contextmanager
def _environment_for_workers() -> Iterator[None]:
    """Workers inherit this process's variables. Dask sets some too, and would leave them set."""
    before = dict(os.environ)
    os.environ.update(_ALLOCATOR | before)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]


@contextmanager
def remote_client(address: str, say: Callable[[str], None]) -> Iterator[Any]:
    """A client of the scheduler at `address`, once it has workers that can run this version."""
    from steelyard import __version__

    distributed = import_distributed()
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise InvalidParameterError(
            f"No Dask scheduler answers at {address!r}. Check the address, such as "
            "tcp://10.0.0.5:8786, or use --workers N to start a cluster on this machine."
        ) from None
    with client:
        if not client.nthreads():
            say(f"Waiting up to {_WAIT_SECONDS} seconds for a worker to join {address}.")
            try:
                client.wait_for_workers(1, timeout=_WAIT_SECONDS)
            except TimeoutError:
                raise InvalidParameterError(
                    f"The scheduler has no workers. Start some with: dask worker {address}"
                ) from None

        def installed() -> str | None:  # Local, so that it is sent whole and needs no steelyard.
            import importlib.util

            found = importlib.util.find_spec("steelyard")
            return importlib.import_module("steelyard").__version__ if found else None

        for worker, version in client.run(installed, on_error="ignore").items():
            if version != __version__:
                has = f"steelyard {version}" if version else "no steelyard"
                raise InvalidParameterError(
                    f"The worker {worker} has {has}. Install steelyard {__version__} on every one."
                )
        yield client
