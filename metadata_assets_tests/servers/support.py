"""What every test server needs: a port, a process, and a way to say that it is missing."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

# Where .ci/install-tools puts the peers and the servers that Debian does not package.
TOOLS = Path(os.environ.get("METADATA_ASSETS_TOOLS", Path.home() / ".cache/metadata-assets-tools"))
CORPUS = Path(__file__).resolve().parents[3] / "shared" / "corpus"


def unavailable(what):
    """Skip on a bare machine, fail in CI."""
    message = f"{what} is not installed: see .ci/install-tools"
    if os.environ.get("CI") == "true":
        pytest.fail(message)
    pytest.skip(message)


def program(name, *folders):
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=path) or unavailable(name)


def tool(relative_path):
    """A file under the tools folder, such as `datahub/bin/python`."""
    path = TOOLS / relative_path
    return path if path.exists() else unavailable(relative_path)


def corpus(relative_path):
    if not CORPUS.exists():
        pytest.skip("the public test corpus (../shared/corpus) is not beside this checkout")
    return CORPUS / relative_path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, what, seconds=120, pause_seconds=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause_seconds)
    return result


@contextmanager
def running(command, log_path, port=None, **popen_arguments):
    """Run a process for the length of the block, which starts once `port` is open."""
    with Path(log_path).open("ab") as log:
        process = subprocess.Popen(
            list(map(str, command)), stdout=log, stderr=subprocess.STDOUT, **popen_arguments
        )
    try:
        if port:
            wait_until(lambda: process.poll() is not None or is_listening(port), command[0])
            if process.poll() is not None:
                raise RuntimeError(Path(log_path).read_text(errors="replace")[-3000:])
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
