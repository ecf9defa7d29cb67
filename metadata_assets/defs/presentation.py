"""Results as Dagster metadata and log lines."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import dagster as dg

from metadata_assets.common.report import Finding
from metadata_assets.pipeline.steps import StepResult

Metadata = dict[str, Any]

TABLE_ROWS = 50

_MARKDOWN_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def plain(text: object) -> str:
    """Users' text, escaped so that Markdown shows it as it is."""
    return _MARKDOWN_PUNCTUATION.sub(r"\\\g<0>", " ".join(str(text).split()))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    body = [" | ".join(map(plain, row)) for row in rows]
    lines = [" | ".join(header), " | ".join("---" for _ in header), *body[:TABLE_ROWS]]
    more = f"\n\nand {len(body) - TABLE_ROWS:,} more" if len(body) > TABLE_ROWS else ""
    return "\n".join(f"| {line} |" for line in lines) + more


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> dg.MetadataValue[Any]:
    return dg.MetadataValue.md(markdown_table(header, rows))


def step_metadata(result: StepResult, verb: str) -> Metadata:
    """Dagster copies this to each partition of a range, hence "in this run"."""
    metadata: Metadata = {
        f"aspects {verb} in this run": result.rows,
        "aspects per second": round(max(result.rows_read, result.rows) / max(result.seconds, 1e-3)),
        **({"aspects read in this run": result.rows_read} if result.rows_read else {}),
        **result.report.counts,
        **result.report.notes,
    }
    if result.rows and result.by_entity_type:
        counts = result.by_entity_type.most_common()
        metadata["by entity type"] = table(["Entity type", "Aspects"], counts)
        metadata["preview"] = table(["URN", "Aspect", "Value"], result.preview)
    for name in ("warnings", "failures"):
        if findings := getattr(result.report, name):
            metadata[name] = _findings_table(findings)
    return metadata


def log_findings(log: dg.DagsterLogManager, result: StepResult) -> None:
    report = result.report
    for write, findings in ((log.warning, report.warnings), (log.error, report.failures)):
        for message, finding in findings.items():
            write(f"{message} ({finding.count:,}): {'; '.join(finding.examples)}")


def _findings_table(findings: Mapping[str, Finding]) -> dg.MetadataValue[Any]:
    rows = [(text, found.count, "; ".join(found.examples)) for text, found in findings.items()]
    return table(["What", "Times", "Examples"], rows)
