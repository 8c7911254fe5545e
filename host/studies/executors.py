"""The executors that the command line offers for sweeps."""

import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from qfpga.host.agents.progress import ENDING_SIGNALS
from qfpga.spec.errors import QfpgaError

_CONNECT_SECONDS = 10


@contextmanager
def open_executor(jobs: int | None, dask: str | None = None) -> Iterator[Executor]:
    """`jobs` local processes; or the Dask cluster at an address, or a `local` one of that size."""
    if dask is None:
        others = set(multiprocessing.active_children())
        with ProcessPoolExecutor(jobs, initializer=_leave_signals_to_the_parent) as processes:
            try:
                yield processes
            except BaseException:
                # Or else the pool would first finish runs that nobody is waiting for.
                for worker in set(multiprocessing.active_children()) - others:
                    worker.terminate()
                raise
        return
    try:
        from distributed import Client
    except ImportError:
        raise QfpgaError("Dask is not installed: pip install 'qfpga[dask]'") from None
    if dask == "local":
        client = Client(n_workers=jobs, threads_per_worker=1, dashboard_address=None)
    elif jobs is not None:
        raise QfpgaError("a Dask cluster has its own size, so drop --jobs")
    else:
        try:
            client = Client(dask, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise QfpgaError(f"cannot reach a Dask cluster at {dask}: {error}") from None
    with client, client.get_executor(pure=False) as cluster:
        yield cluster


def _leave_signals_to_the_parent() -> None:
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_DFL if number == signal.SIGTERM else signal.SIG_IGN)
