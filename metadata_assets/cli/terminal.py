"""Writing to the terminal, where users' text must stay text."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    from metadata_assets.pipeline.pipeline import Progress

EXIT_OK = 0
EXIT_UNDELIVERED = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The reader has seen enough, as `head` does. That is no reason to skip a recipe."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


out = _Console(soft_wrap=True)
err = _Console(soft_wrap=True, stderr=True)

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(text: object = "", style: str = "", indent: int = 0) -> None:
    out.print(Text("  " * indent + printable(text), style))


def complain(text: object) -> None:
    err.print(Text(printable(text), "red"))


@contextmanager
def progress_bar(title: str) -> Iterator["Progress"]:
    if not err.is_terminal:
        yield lambda *_: None
        return
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.completed:,}"),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=err, transient=True, refresh_per_second=5) as bar:
        task = bar.add_task(printable(title), total=None)

        def show(activity: str, done: int, total: int | None) -> None:
            bar.tasks[0].total = total  # update() cannot go back to an unknown total
            bar.update(task, description=printable(f"{title}: {activity}"), completed=done)

        yield show
