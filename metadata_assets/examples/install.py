"""Copies the examples to a folder where users can edit them."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock

PACKAGED = Path(__file__).with_name("recipes")


def install_examples(folder: Path) -> Path:
    """Each `NAME.sql` becomes the SQLite database `NAME.db`. A folder already there is kept."""
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            staging = folder.with_suffix(".partial")
            shutil.rmtree(staging, ignore_errors=True)
            shutil.copytree(PACKAGED, staging)
            for script in staging.glob("*.sql"):
                with closing(sqlite3.connect(script.with_suffix(".db"))) as database:
                    database.executescript(script.read_text(encoding="utf-8"))
                script.unlink()
            staging.rename(folder)
    return folder
