"""`verify` as an asset check."""

import dagster as dg

from metadata_assets.defs.assets import PUBLISHED
from metadata_assets.defs.handle import RecipeHandle
from metadata_assets.defs.presentation import log_findings, plain, table
from metadata_assets.pipeline.verification import verify

DESTINATION = "destination"


def destination_spec(handle: RecipeHandle) -> dg.AssetSpec:
    """The check has an asset of its own, or the UI would run it with every publishing."""
    return dg.AssetSpec(
        handle.key(DESTINATION),
        deps=[handle.key(PUBLISHED)],
        description=f"{plain(handle.recipe.destination)}. Execute its check to verify the copy.",
        group_name=handle.recipe.slug,
    )


def verify_check(handle: RecipeHandle) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        asset=handle.key(DESTINATION),
        name="matches_source",
        description="Reads the source and the destination, and compares them aspect by aspect.",
    )
    def matches_source(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        verification = verify(handle.pipeline())
        for step in verification.steps:
            log_findings(context.log, step)
            if step.error:
                raise dg.Failure(step.error, allow_retries=False)
        counts = [(*key, count) for key, count in sorted(verification.counts.items())]
        examples = [(kind, text) for kind, texts in verification.examples.items() for text in texts]
        return dg.AssetCheckResult(
            passed=verification.matches,
            metadata={
                "aspects compared": verification.compared,
                "differences": table(["Kind", "Entity type", "Aspect", "Count"], counts),
                "examples": table(["Kind", "Aspect"], examples),
                "full list": str(verification.full_list or ""),
            },
        )

    return matches_source
