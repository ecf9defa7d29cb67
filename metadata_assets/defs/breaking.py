"""The breaking-change check as an asset check."""

from collections.abc import Iterator

import dagster as dg

from metadata_assets.catalog.breaking import Breakage
from metadata_assets.defs.presentation import Metadata, table
from metadata_assets.pipeline.breaking import BreakingChanges

BREAKING_CHECK = "no_breaking_changes"


def breaking_check_spec(asset: dg.AssetKey) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(
        BREAKING_CHECK,
        asset=asset,
        description="The run dropped no column, changed no column's type and removed no dataset.",
    )


def breaking_check_result(result: BreakingChanges) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=BREAKING_CHECK,
        passed=result.passed,
        severity=dg.AssetCheckSeverity.WARN,
        metadata=breaking_metadata(result),
    )


def breaking_metadata(result: BreakingChanges) -> Metadata:
    metadata: Metadata = {"breaking changes": len(result.breakages)}
    if result.breakages:
        metadata["first of them"] = str(result.breakages[0])  # the table is behind a click
        rows = (row for breakage in result.breakages for row in _rows(breakage))
        metadata["what they affect"] = table(["Change", "Affects", "Columns", "Owners"], rows)
    if result.unchecked:
        metadata["the check did not finish"] = result.unchecked
    return metadata


def _rows(breakage: Breakage) -> Iterator[tuple[object, str, str, str]]:
    for affected in breakage.affected:
        name = f"{affected.name} ({affected.caption})"
        yield breakage, name, ", ".join(affected.columns), ", ".join(affected.owners)
    if not breakage.fully_traced:
        yield breakage, "more than was traced", "", ""
    elif not breakage.affected:
        yield breakage, "nothing in the catalog", "", ""
