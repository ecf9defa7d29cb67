"""Gets answers about SQL from the last run's cache, else from worker processes."""

import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from queue import SimpleQueue

import msgspec
from xxhash import xxh3_128_hexdigest

from metadata_assets.common.files import replacing
from metadata_assets.sources.dbt.lineage.messages import Answer, Question

MAX_WORKERS = 8
BYTES_WORTH_A_WORKER = 200_000  # about as long to trace as a worker takes to start

_decode_answer = msgspec.json.Decoder(Answer).decode


class Tracer:
    def __init__(self, cache_folder: Path, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._workers: list[_Worker] = []
        self._cache_path = cache_folder / "column_lineage.msgpack"
        self._edition = _edition()
        self._cached: dict[str, bytes] = {}
        self._used: dict[str, bytes] = {}
        with suppress(OSError, msgspec.DecodeError):
            content = self._cache_path.read_bytes()
            self._cached = msgspec.msgpack.decode(content, type=dict[str, bytes])
        self._saved_keys = set(self._cached)

    def warm_up(self) -> None:
        """Lets the first worker load sqlglot while the artifacts are being read."""
        self._workers.append(_Worker(self._timeout_seconds))
        self._workers[0].start()

    def trace(self, questions: Sequence[Question]) -> list[Answer]:
        lines = list(map(msgspec.json.encode, questions))
        keys = [xxh3_128_hexdigest(self._edition + line) for line in lines]
        self._ask({k: line for k, line in zip(keys, lines, strict=True) if k not in self._cached})
        return [self._answer(key) for key in keys]

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        if not self._used.keys() <= self._saved_keys:
            with suppress(OSError), replacing(self._cache_path) as file:
                file.write(msgspec.msgpack.encode(self._used))

    def _answer(self, key: str) -> Answer:
        if reply := self._cached.get(key):
            self._used[key] = reply
            return _decode_answer(reply)
        return Answer(
            error=f"the parser gave up, or passed parsingTimeoutLimit ({self._timeout_seconds:g} s)"
        )

    def _ask(self, lines: dict[str, bytes]) -> None:
        if not lines:
            return
        worth = 1 + sum(map(len, lines.values())) // BYTES_WORTH_A_WORKER
        while len(self._workers) < min(worth, os.cpu_count() or 1, MAX_WORKERS):
            self._workers.append(_Worker(self._timeout_seconds))
        idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in self._workers:
            idle.put(worker)

        def ask(line: bytes) -> bytes:
            worker = idle.get()
            try:
                return worker.ask(line)
            finally:
                idle.put(worker)

        with ThreadPoolExecutor(len(self._workers)) as pool:
            self._cached.update(zip(lines, pool.map(ask, lines.values()), strict=True))


class _Worker:
    def __init__(self, timeout_seconds: float) -> None:
        module = f"{__package__}.worker"
        self._command = [sys.executable, "-P", "-m", module, str(timeout_seconds)]
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        self._process = self._process or subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        return self._process

    def ask(self, line: bytes) -> bytes:
        """The reply, which is empty if the process ended without one."""
        process, reply = self.start(), b""
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(line + b"\n")
            process.stdin.flush()
            reply = process.stdout.readline()
        if reply.endswith(b"\n"):
            return reply
        self.stop()
        return b""

    def stop(self) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()
            self._process = None


def _edition() -> bytes:
    """Cached answers hold only for the code that gave them."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return f"{version('sqlglot')} {xxh3_128_hexdigest(code)}".encode()
