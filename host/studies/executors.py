"""The executors that the command line offers for sweeps."""

from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from qfpga.spec.errors import QfpgaError

_CONNECT_SECONDS = 10


@contextmanager
def open_executor(jobs: int | None, dask: str | None = None) -> Iterator[Executor]:
    """`jobs` local processes; or the Dask cluster at an address, or a `local` one of that size."""
    if dask is None:
        with ProcessPoolExecutor(jobs) as processes:
            yield processes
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
