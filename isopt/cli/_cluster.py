"""Sending joblib's work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from isopt.core import IsoptError

_PATIENCE = 5  # seconds


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise IsoptError("--scheduler needs Dask: pip install 'dask[distributed]', or use --jobs.") from None
    from joblib import parallel_config

    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError):
        raise IsoptError(f"No Dask scheduler answers at {address!r}: check the address, or start one.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise IsoptError(f"The Dask scheduler at {address!r} has no workers: start some.") from None
        with parallel_config(backend="dask"):
            yield
