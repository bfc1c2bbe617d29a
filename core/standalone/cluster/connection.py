"""Starting a local cluster, or reaching the user's own."""

import contextlib
import logging
import ssl
from collections.abc import Iterator
from typing import Any

import dask
from distributed import Client, LocalCluster, Security

from ...api.errors import InputError

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 15
_LOCAL_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Dask's watch on itself would take a few percent of the cores from the work.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}


class _LocalKeys(Security):
    """Dask closes connections without TLS's goodbye, which OpenSSL must be told to allow.

    Otherwise Python blames the error on the next connection that it reads (CPython issue 148594),
    and a worker that loses its own stops for good.
    """

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _allowing_abrupt_ends(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _allowing_abrupt_ends(super().get_listen_args(role))


def _allowing_abrupt_ends(arguments: dict[str, Any]) -> dict[str, Any]:
    # That is safe, since each message states its length. OpenSSL before 3 has no such option.
    arguments["ssl_context"].options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
    return arguments


@contextlib.contextmanager
def connect(workers: int | None, scheduler: str | None) -> Iterator[Client]:
    """One of the two is given."""
    if scheduler is not None:
        try:
            client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {scheduler}; check the address and that it runs."
            ) from error
        with client:
            yield client
        return
    with (
        dask.config.set(_LOCAL_SETTINGS),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=_LOOPBACK,
            # Keys made for this run alone: whoever reaches a scheduler can run code on it.
            security=_LocalKeys.temporary(),
            # Dask always opens an HTTP port; this one serves no page.
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,  # a part cannot spill to disk, so pausing it would only stall it
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
