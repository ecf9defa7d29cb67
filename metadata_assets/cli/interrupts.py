"""Making Ctrl-C prompt, even while a request waits for a silent server."""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from metadata_assets.cli.terminal import EXIT_INTERRUPTED, complain, err

GRACE_SECONDS = 3

_last_words: list[Callable[[], None]] = []


def exit_soon_after_interrupt() -> None:
    """Give the program a moment to unwind, then end it. The state survives that as any kill."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    # Unlike a handler, this is not replaced by Dagster, nor held up by a driver's C code.
    signal.set_wakeup_fd(writer.detach())
    threading.Thread(target=_watch, args=[reader], name="interrupts", daemon=True).start()


@contextmanager
def when_interrupted(tidy: Callable[[], None]) -> Iterator[None]:
    """Call `tidy` if the block is interrupted, whether it unwinds or the process is ended."""
    _last_words.append(tidy)
    try:
        yield
    except KeyboardInterrupt:
        tidy()
        raise
    finally:
        _last_words.remove(tidy)


@cache
def say_interrupted() -> None:
    complain("Interrupted. Nothing is lost: run again to go on.")


def _watch(signals: socket.socket) -> None:
    while signals.recv(1)[0] not in (signal.SIGINT, signal.SIGTERM):
        pass
    time.sleep(GRACE_SECONDS)
    try:
        err.show_cursor()
        say_interrupted()
        for tidy in list(_last_words):
            tidy()
    finally:
        os._exit(EXIT_INTERRUPTED)
