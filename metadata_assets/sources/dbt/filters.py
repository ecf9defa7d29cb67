"""Options that choose which nodes, and which kinds of thing, are emitted."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from metadata_assets.common.options import AllowDeny, OneOrMany, Options, Regex


def _directive(value: object) -> str:
    word = str(value).upper()  # YAML reads a bare Yes or No as a boolean
    return {"TRUE": "YES", "FALSE": "NO"}.get(word, word)


Directive = Annotated[Literal["YES", "NO", "ONLY"], BeforeValidator(_directive)]


class EntitiesEnabled(Options):
    """Each is YES, NO, or ONLY to turn the others off."""

    models: Directive = Field("YES", description="Models.")
    sources: Directive = Field("YES", description="Sources.")
    seeds: Directive = Field("YES", description="Seeds.")
    snapshots: Directive = Field("YES", description="Snapshots.")
    test_definitions: Directive = Field("YES", description="Tests and freshness checks.")
    test_results: Directive = Field("YES", description="Their results.")
    model_performance: Directive = Field("YES", description="The timing of each model's runs.")
    exposures: Directive = Field("YES", description="Exposures, as dashboards.")
    semantic_models: Directive = Field("YES", description="Semantic models and metrics.")
    queries: Directive = Field("YES", description="The queries in `meta.queries`.")
    catalog_stats: Directive = Field("YES", description="Row counts and sizes.")

    @model_validator(mode="after")
    def _one_only(self) -> Self:
        if list(self.model_dump().values()).count("ONLY") > 1:
            raise ValueError("only one kind can be ONLY. Use YES and NO instead.")
        return self

    @cached_property
    def kinds(self) -> frozenset[str]:
        directives = self.model_dump()
        wanted = "ONLY" if "ONLY" in directives.values() else "YES"
        return frozenset(kind for kind, directive in directives.items() if directive == wanted)


class MaterializedNodePattern(Options):
    database_pattern: AllowDeny = Field(AllowDeny(), description="Matches `database`.")
    schema_pattern: AllowDeny = Field(AllowDeny(), description="Matches `database.schema`.")
    table_pattern: AllowDeny = Field(AllowDeny(), description="Matches `database.schema.table`.")


class FilterPattern(Options):
    """OpenMetadata's spelling of allow and deny."""

    includes: Annotated[list[Regex], OneOrMany] = Field([], description="Names to include.")
    excludes: Annotated[list[Regex], OneOrMany] = Field([], description="Names to leave out.")

    @cached_property
    def _pattern(self) -> AllowDeny:
        return AllowDeny(allow=self.includes or [".*"], deny=self.excludes)

    def allows(self, name: str | None) -> bool:
        return not (self.includes or self.excludes) or self._pattern.allows(name or "")
