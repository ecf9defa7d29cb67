"""Ending a cancelled run that cannot end itself.

Dagster cancels with a signal. That reaches neither a run that `metadata-assets run` started, nor a
thread that is waiting for a silent server. Our state survives a kill, so the process can just go.
"""

import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import dagster as dg
import sqlalchemy as sa

CHECK_EVERY_SECONDS = 3
GRACE_SECONDS = 5
EXIT_CANCELLED = 130

_CANCELLED = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)


@contextmanager
def cancellable(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """End this process if the run is cancelled and the block does not stop by itself."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(CHECK_EVERY_SECONDS):
            with suppress(sa.exc.DBAPIError):  # Dagster's storage may be back at the next look
                run = instance.get_run_by_id(run_id)
                if run and run.status in _CANCELLED and not done.wait(GRACE_SECONDS):
                    close_runs(instance, [run_id])
                    print("Cancelled. Nothing is lost: run again to go on.", file=sys.stderr)
                    os._exit(EXIT_CANCELLED)

    threading.Thread(target=watch, name="cancellation", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def close_runs(instance: dg.DagsterInstance, run_ids: Iterable[str]) -> None:
    """Mark as cancelled those that have not ended, or the UI would show them running for ever."""
    for run in map(instance.get_run_by_id, run_ids):
        if run and not run.is_finished:
            instance.report_run_canceled(run)
