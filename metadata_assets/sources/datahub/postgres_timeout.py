"""A read timeout for psycopg2, which has none. A frozen server still answers TCP keep-alives."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psycopg2
from psycopg2 import extensions


def connection_with_timeout(seconds: float) -> type[extensions.connection]:
    """A `connection_factory` whose calls fail once they have waited this long."""

    def limited(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(self: Any, *arguments: Any) -> Any:
            connection = getattr(self, "connection", self)
            if connection.closed:
                return method(self, *arguments)
            return _within(seconds, connection, lambda: method(self, *arguments))

        return call

    class Cursor(extensions.cursor):
        execute = limited(extensions.cursor.execute)
        fetchmany = limited(extensions.cursor.fetchmany)
        close = limited(extensions.cursor.close)

    class Connection(extensions.connection):
        commit = limited(extensions.connection.commit)
        rollback = limited(extensions.connection.rollback)

        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            self.cursor_factory = Cursor

    return Connection


def _within(seconds: float, connection: extensions.connection, call: Callable[[], Any]) -> Any:
    expired = threading.Event()
    with socket.socket(fileno=socket.dup(connection.fileno())) as line:

        def hang_up() -> None:
            expired.set()
            with suppress(OSError):  # the call has just ended
                line.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(seconds, hang_up)
        timer.daemon = True
        timer.start()
        try:
            return call()
        except psycopg2.Error:
            if expired.is_set():
                raise psycopg2.OperationalError(f"no answer in {seconds:g} s") from None
            raise
        finally:
            timer.cancel()
