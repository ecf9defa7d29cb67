"""A process that brings the index up to date at the lowest priority, and then ends."""

import os
import subprocess
import sys
import time

from metadata_assets.catalog.index import open_index
from metadata_assets.store.store import Store

TURN_SECONDS = 0.5
PAUSE_SECONDS = 0.06  # longer than a waiting question takes to try the lock again


def start_indexing() -> subprocess.Popen[bytes]:
    """Killing it loses nothing, and the next question meets and reports any fault that it had."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        process_group=0,  # a Ctrl-C is not meant for it
    )


def index_in_turns(store: Store) -> None:
    """Between turns a question can take over, so that it never waits long on a slow process."""
    while store.folder.exists():
        with open_index(store) as index:
            if index.catch_up(deadline=time.monotonic() + TURN_SECONDS):
                return
        time.sleep(PAUSE_SECONDS)


if __name__ == "__main__":
    os.nice(19)
    index_in_turns(Store())
