"""Trying a recipe's connections and permissions, without writing anything."""

from metadata_assets.pipeline.neighbours import refuse_shared_output
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.steps import StepResult, guarded


def check(pipeline: Pipeline) -> list[StepResult]:
    recipe = pipeline.recipe
    if pipeline.state.record():
        pipeline.record()
    else:
        refuse_shared_output(pipeline.store, recipe)
    with guarded(pipeline, recipe.identity) as source:
        recipe.source.check(source.report)
        for name, urn in recipe.transformers.domains_by_name.items():
            source.report.note(f"Domain {name}", urn)
    if recipe.sink is None or recipe.destination is None:
        return [source]
    with guarded(pipeline, recipe.destination) as sink:
        recipe.sink.check(sink.report)
    return [source, sink]
