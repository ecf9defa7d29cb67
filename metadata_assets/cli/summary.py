"""Results as lines for the terminal."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from metadata_assets.cli.terminal import say
from metadata_assets.pipeline.steps import StepResult
from metadata_assets.store.records import SetAside

EXAMPLES_SHOWN = 5
TYPES_SHOWN = 8


def show_reading(result: StepResult, verb: str = "logged") -> None:
    if result.windows or result.rows_read:
        counts = f"read {result.rows_read:,}, {verb} {result.rows:,} new or changed"
        say(f"{result.step}: {counts}{_pace(result, result.rows_read)}", indent=1)
    elif result.error:
        say(f"{result.step}:", indent=1)
    show_details(result)


def show_sending(result: StepResult, verb: str = "sent") -> None:
    say(f"{result.step}: {verb} {result.rows:,}{_pace(result, result.rows)}", indent=1)
    show_details(result)


def show_details(result: StepResult) -> None:
    report = result.report
    if common := result.by_entity_type.most_common():
        more = f", and {len(common) - TYPES_SHOWN} more types" if len(common) > TYPES_SHOWN else ""
        say(", ".join(f"{name} {n:,}" for name, n in common[:TYPES_SHOWN]) + more, "dim", 2)
    for label, text in report.notes.items():
        say(f"{label}: {text}", indent=2)
    for label, count in report.counts.items():
        say(f"{label}: {count:,}", indent=2)
    for kind, style, findings in (
        ("Warning", "yellow", report.warnings),
        ("Failed", "red", report.failures),
    ):
        for message, finding in findings.items():
            times = f" ({finding.count:,} times)" if finding.count > 1 else ""
            say(f"{kind}: {message}{times}", style, 2)
            show_examples(finding.examples, finding.count if finding.examples else 0, indent=3)
    if result.error:
        say(f"Stopped: {result.error}", "red", 2)


def show_examples(examples: Sequence[str], total: int, indent: int) -> None:
    shown = examples[:EXAMPLES_SHOWN]
    for example in shown:
        say(example, indent=indent)
    if total > len(shown):
        say(f"and {total - len(shown):,} more", "dim", indent)


def show_set_aside(records: Iterable[SetAside], *, everything: bool = False) -> None:
    by_reason = defaultdict(list)
    for record in records:
        name = " of ".join(filter(None, (record.aspect, record.urn))) or record.locator
        by_reason[record.reason].append(name)
    reasons = list(by_reason.items())
    for reason, names in reasons if everything else reasons[: EXAMPLES_SHOWN * 2]:
        say(f"Set aside ({len(names):,}): {reason}", "red", 1)
        if everything:
            for name in names:
                say(name, indent=2)
        else:
            show_examples(names, len(names), indent=2)


def _pace(result: StepResult, rows: int) -> str:
    rate = f" ({rows / result.seconds:,.0f} a second)" if rows >= 1000 else ""
    return f" in {result.seconds:.1f} s{rate}"
