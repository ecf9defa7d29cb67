"""What happened during a step, for the summary and the Dagster UI."""

from collections import Counter
from dataclasses import dataclass, field
from threading import Lock

EXAMPLES_KEPT = 20


@dataclass
class Finding:
    count: int = 0
    examples: list[str] = field(default_factory=list)


class Report:
    """Safe to share between threads.

    Keep `message` constant and put what varies in `context`, so that findings group.
    """

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.notes: dict[str, str] = {}
        self.warnings: dict[str, Finding] = {}
        self.failures: dict[str, Finding] = {}
        self._lock = Lock()

    def count(self, label: str, amount: int = 1) -> None:
        if amount:
            with self._lock:
                self.counts[label] += amount

    def note(self, label: str, text: str) -> None:
        self.notes[label] = text

    def warn(self, message: str, context: str = "") -> None:
        self._add(self.warnings, message, context)

    def fail(self, message: str, context: str = "") -> None:
        """Part of the work could not be done. The rest goes on, nothing is removed, exit is 1."""
        self._add(self.failures, message, context)

    def _add(self, findings: dict[str, Finding], message: str, context: str) -> None:
        with self._lock:
            finding = findings.setdefault(message, Finding())
            finding.count += 1
            if context and len(finding.examples) < EXAMPLES_KEPT:
                finding.examples.append(context)
